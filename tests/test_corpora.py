"""Corpora as they really are: odd frame rates, long rows, no timings, their own scale and spelling."""

import json

import numpy as np
import pytest
import torch

from signing_at_scale import InputError, write_pose
from signing_at_scale.data.corpus import read_corpus
from signing_at_scale.data.posed import with_downloaded_timings
from signing_at_scale.motion.batches import WINDOW_FRAMES, SentenceBatches
from signing_at_scale.motion.dictionary import Dictionary
from signing_at_scale.motion.fsnet import FSNet, FSNetConfig
from signing_at_scale.motion.lexicon import Lexicon, bundled_lexicons
from signing_at_scale.nn import transformer
from signing_at_scale.nn.sequences import Buckets
from signing_at_scale.pose.clips import Placement, write_clips


@pytest.mark.parametrize("written", ["29.97", "29,97", "29.970", "30000/1001"])
def test_a_fractional_frame_rate_is_kept(tmp_path, written):
    (tmp_path / "train.csv").write_text(f"text;glosses;fps\nHaus;HAUS/0/29970;{written}\n")
    (sentence,) = read_corpus(tmp_path)["train"]
    assert sentence.span(*sentence.timings * 2) == slice(0, 25_000)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Haus,HAUS,-25", "line 2: fps is '-25'"),
        ("Haus,HAUS,PAL", "line 2: fps is 'PAL'"),
        ("Haus " * 3000 + ",HAUS,", "train-1 has 3,000 words. The limit is 400"),
        ("Haus," + "HAUS " * 401 + ",", "train-1 has 401 glosses. The limit is 400"),
    ],
    ids=["negative rate", "no number", "words", "glosses"],
)
def test_a_row_that_cannot_be_used_is_named(tmp_path, row, cause):
    (tmp_path / "train.csv").write_text(f"text,glosses,fps\n{row}\n")
    with pytest.raises(InputError, match=cause):
        read_corpus(tmp_path)


def test_a_long_row_pads_no_other():
    batches = Buckets(np.array([12] * 100 + [600] + [15] * 100), 1000, seed=0).epoch(0)
    assert sorted(np.concatenate(batches)) == list(range(201))
    assert [rows.tolist() for rows in batches if 100 in rows] == [[100]]


def test_fsnet_sees_a_long_sentence_a_window_at_a_time(tmp_path):
    glosses = " ".join(f"REGEN/{10 * number}/{10 * number + 10}" for number in range(100))
    (tmp_path / "train.csv").write_text(f"text,glosses\nRegen,{glosses}\n")
    model = FSNet(["REGEN"], FSNetConfig())
    batches = SentenceBatches(read_corpus(tmp_path)["train"], {}, Dictionary(bundled_lexicons()), model, 4, 0.1, ())
    batch = batches(np.random.default_rng(0))
    assert batch["keep"].shape == (4, WINDOW_FRAMES) and batch["tokens"].shape == (4, 100)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_is_the_same_on_long_sequences(monkeypatch, causal):
    attention = transformer.Attention(8, 2)
    states = torch.randn(2, 5, 8)
    arguments = states, attention.project_keys_values(states), torch.arange(5) < torch.tensor([[5], [3]]), causal
    written_out = attention(*arguments)
    monkeypatch.setattr(transformer, "MAX_SCORES", 0)
    assert torch.allclose(attention(*arguments), written_out, atol=1e-6)


@pytest.fixture(params=["skels", "pt"])
def untimed(request, tmp_path, sign, monkeypatch):
    """A corpus in its own scale, of which the data folder times three sentences, two of them wrongly."""
    glosses = {"fits": "REGEN REGEN SONNE", "shorter": "WIND", "reworded": "NEBEL", "unknown": "WOLKE"}
    timings = tmp_path / "data/phoenix14t/annotations/timings.csv"
    timings.parent.mkdir(parents=True)
    rows = [f"fits|{len(sign)}|1|REGEN/0/4 SONNE/4/8", "shorter|90|1|WIND/0/8", f"reworded|{len(sign)}|1|FROST/0/8"]
    timings.write_text("\n".join(["name|frames|matches_orth|glosses", *rows]))
    monkeypatch.setenv("SIGNING_AT_SCALE_DATA", str(tmp_path / "data"))
    path = tmp_path / "corpus" / f"train.{request.param}"
    write_clips([(f"train/{name}", sign) for name in glosses], path, Placement((0.5, 0.25, -1), 0.2))
    if request.param == "pt":
        pairs = zip(glosses.items(), torch.load(path).values())
        torch.save({name: {"text": name, "gloss": line, "poses_3d": pose} for (name, line), pose in pairs}, path)
    else:
        path.with_suffix(".text").write_text("\n".join(glosses))
        path.with_suffix(".gloss").write_text("\n".join(glosses.values()))
    return path


def test_fsnet_cuts_its_signs_with_downloaded_timings(run, untimed, tmp_path):
    timed = with_downloaded_timings(read_corpus(untimed.parent)["train"])
    assert [len(sentence.timings) for sentence in timed] == [2, 0, 0, 0]
    assert run("train", "fsnet", "--corpus", untimed.parent, "-o", tmp_path / "run", "--steps", 1).status == 0
    assert list(Lexicon.load(tmp_path / "run/lexicon.safetensors").takes) == ["REGEN", "SONNE"]


def test_without_timings_fsnet_takes_the_bundled_signs(run, untimed, tmp_path):
    (tmp_path / "data").rename(tmp_path / "later")
    command = "train", "fsnet", "--corpus", untimed.parent, "-o", tmp_path / "run", "--steps"
    assert "--lexicon bundled" in run(*command, 1).err and not (tmp_path / "run").exists()
    assert run(*command, 1, "--lexicon", "bundled").status == 0
    (tmp_path / "later").rename(tmp_path / "data")
    assert run(*command, 2, "--lexicon", "bundled").status == 0


def test_predictions_have_the_corpus_scale_and_origin(run, untimed, tmp_path):
    output = tmp_path / f"ours{untimed.suffix}"
    assert run("predict", "--corpus", untimed.parent, "--split", "train", "--from", "gloss", "-o", output).status == 0
    placement = Placement.of(output)
    assert placement.neck == pytest.approx((0.5, 0.25, -1), abs=0.005)
    assert placement.shoulder_width == pytest.approx(0.2, abs=0.005)


def test_a_word_finds_its_meine_dgs_sign_without_the_dots(run, tmp_path, sign):
    (tmp_path / "mDGS_Protocol_Train.csv").write_text(
        "filename|camera|ger_text|gloss|start_time|stop_time\n9000001A-1|A|Früher schon.|FRUHER1/0/8 SCHON1/8/16|0|16",
        encoding="utf-8",
    )
    write_pose(sign, tmp_path / "poses/train/9000001A-1.pose")
    assert run("train", "fsnet", "--corpus", tmp_path, "-o", tmp_path / "mine", "--steps", 1).status == 0
    lexicon = tmp_path / "mine/lexicon.safetensors"
    report = json.loads(run("sign", "früher", "--lexicon", lexicon, "-o", tmp_path / "out.pose", "--json").out)
    assert [(line["gloss"], line["lexicon"]) for line in report["signs"]] == [("FRUHER1", "mine")]
    assert not Lexicon.load(lexicon).find("schön")
