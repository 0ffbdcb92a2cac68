"""Back translation and the baselines, through the command line, on a tiny invented corpus."""

import json

import numpy as np
import pytest
import torch

from signing_at_scale.base.errors import InputError
from signing_at_scale.baselines.pose import train_pose_baseline
from signing_at_scale.cli.main import main
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.pose.clips import write_clips
from signing_at_scale.pose.layouts import SLRTP, to_layout
from signing_at_scale.pose.sequence import Pose

SENTENCES = {
    f"{day}-{kind}".lower(): (f"am {day} gibt es viel {kind}".lower(), f"{day} {kind}")
    for day in ("MONTAG", "FREITAG")
    for kind in ("REGEN", "SONNE")
}


@pytest.fixture(scope="module")
def poses(pipeline):
    return {name: pipeline.sign_glosses(glosses).pose[12:-12] for name, (_, glosses) in SENTENCES.items()}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, poses):
    """In SLRTP's layout."""
    folder = tmp_path_factory.mktemp("corpus")
    joints = {name: torch.from_numpy(to_layout(pose.normalised().points, SLRTP, 178)) for name, pose in poses.items()}
    for split in ("train", "dev"):
        entries = {
            name: {"text": text, "gloss": gloss, "poses_3d": joints[name]} for name, (text, gloss) in SENTENCES.items()
        }
        torch.save(entries, folder / f"{split}.pt")
    return folder


@pytest.fixture(scope="module")
def evaluator(corpus):
    assert main(["train", "backtranslation", "--corpus", str(corpus), "-o", str(corpus / "run"), "--steps", "100"]) == 0
    return corpus / "run" / "backtranslator.safetensors"


@pytest.fixture
def score(run, corpus, evaluator):
    return lambda path: run("evaluate", "backtranslation", path, "--evaluator", evaluator, "--corpus", corpus, "--json")


def bleu_of(result):
    assert result.status == 0, result.err
    return json.loads(result.out)["BLEU-4"]["value"]


@pytest.mark.parametrize("name", ["ours.pt", "ours.skels", "ours"])
def test_predictions_in_every_format_are_read_back(run, score, corpus, tmp_path, name):
    result = run("predict", "--corpus", corpus, "--lexicon", "bundled", "--from", "gloss", "-o", tmp_path / name)
    assert result.status == 0, result.err
    scored = score(tmp_path / name)
    assert bleu_of(scored) == pytest.approx(100) and "real poses, independent" in scored.err
    assert json.loads(scored.out)["gloss WER"]["value"] == 0


def test_the_wrong_sentences_score_less_and_unnamed_lines_go_in_order(score, poses, tmp_path):
    write_clips(zip(poses, reversed(poses.values())), tmp_path / "ours.skels")
    assert bleu_of(score(tmp_path / "ours.skels")) < 50
    write_clips(zip("abcd", poses.values()), tmp_path / "ours.skels")
    assert "lacks 4 of the split's 4" in score(tmp_path / "ours.skels").err
    (tmp_path / "ours.files").unlink()
    assert bleu_of(score(tmp_path / "ours.skels")) == pytest.approx(100)


def swapped_hands(joints):
    return joints[:, np.r_[0:8, 29:50, 8:29, 50:178]]


def large_hands(joints):
    wrists = joints[:, np.r_[0:8, [8] * 21, [29] * 21, 50:178]]
    return wrists + 10 * (joints - wrists)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda joints: 300 * joints + 40, None),
        (lambda joints: joints[:, :50], "SLRTP's layout"),
        (lambda joints: joints * torch.tensor([1, -1, 1]), "y may point up"),
        (lambda joints: joints[:, np.r_[0, 3, 1, 4, 2, 5, 6:178]], "another layout"),
        (lambda joints: joints * torch.nan, "No person"),
        (swapped_hands, "swapped"),
        (large_hands, "another scale"),
    ],
)
def test_another_scale_is_converted_and_another_layout_refused(score, corpus, tmp_path, change, cause):
    clips = torch.load(corpus / "dev.pt")
    torch.save({name: change(entry["poses_3d"]) for name, entry in clips.items()}, tmp_path / "theirs.pt")
    result = score(tmp_path / "theirs.pt")
    assert bleu_of(result) == pytest.approx(100) if cause is None else (result.status == 2 and cause in result.err)


def test_a_baseline_learns_from_skels_and_never_sees_the_reference(run, score, poses, tmp_path):
    for split, clips in {"train": poses, "dev": {name: pose[:1] for name, pose in poses.items()}}.items():
        write_clips(((f"{split}/{name}", pose) for name, pose in clips.items()), tmp_path / f"{split}.skels")
        for side, suffix in enumerate(("text", "gloss")):
            (tmp_path / f"{split}.{suffix}").write_text("\n".join(pair[side] for pair in SENTENCES.values()))
    trained = run(
        "train", "baseline", "mdn", "--from", "text", "--corpus", tmp_path, "-o", tmp_path / "run", "--steps", 150
    )
    assert "trained on real poses" in trained.err
    options = ["--corpus", tmp_path, "--baseline", tmp_path / "run" / "baseline.safetensors"]
    assert run("predict", *options, "-o", tmp_path / "ours.pt").status == 0
    assert bleu_of(score(tmp_path / "ours.pt")) == pytest.approx(100)
    assert "the corpus's own poses" in run("predict", *options, "-o", tmp_path / "dev.skels").err


def test_the_ceiling_reads_glosses_only(run, corpus, tmp_path):
    assert (
        run(
            "train", "backtranslation", "--protocol", "ceiling", "--corpus", corpus, "-o", tmp_path, "--steps", 100
        ).status
        == 0
    )
    options = ["--evaluator", tmp_path / "backtranslator.safetensors", "--corpus", corpus, "--json"]
    assert bleu_of(run("evaluate", "backtranslation", *options)) == pytest.approx(100)
    assert "name no predictions" in run("evaluate", "backtranslation", corpus / "dev.pt", *options).err


def test_a_motionless_signer_is_scored_and_not_refused(score, poses, tmp_path):
    mean = np.concatenate([pose.normalised().points for pose in poses.values()]).mean(axis=0, keepdims=True)
    write_clips(((name, Pose.certain(mean)) for name in poses), tmp_path / "still.pt")
    assert bleu_of(score(tmp_path / "still.pt")) < 100


@pytest.mark.parametrize(
    ("method", "source", "cause"), [("gan", "gloss", "no pose baseline 'gan'"), ("mdn", "glosses", "not 'glosses'")]
)
def test_an_unknown_method_or_source_is_refused(tmp_path, method, source, cause):
    with pytest.raises(InputError, match=cause):
        train_pose_baseline(method, source, [Sentence("", "regen", ("REGEN",))], [np.zeros((8, 96))], tmp_path)
