"""Making fair stimuli, and analysing made-up answers without losing a file."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from signing_at_scale.base.errors import InputError
from signing_at_scale.base.outputs import LOCK, UNFINISHED
from signing_at_scale.base.tables import read_table
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.features import features_of
from signing_at_scale.pose.skeleton import FACE, WRISTS
from signing_at_scale.study.analysis import reanalyse_published
from signing_at_scale.study.answers import read_answers
from signing_at_scale.study.designs import coarticulation, comprehension, recognition
from signing_at_scale.study.questionnaire import describe_signs, make_study
from signing_at_scale.study.stimuli import Stimuli


@dataclass(frozen=True)
class Unpainted:
    """In place of a video: what it would have been painted from."""

    pose: object
    label: str

    def __call__(self):
        return iter(np.zeros((2, 64, 64, 3), np.uint8))


class Poses(Stimuli):
    def video(self, pose, label, **options):
        return Unpainted(pose, label)


def visits_to_rest(pose):
    distance = np.abs(pose.points[:, WRISTS, :2] - reference_body().points[WRISTS, :2]).max(axis=(1, 2))
    at_rest = np.r_[False, distance < 0.01]
    assert at_rest[1] and at_rest[-1]
    return np.sum(at_rest[1:] & ~at_rest[:-1])


def test_a_baseline_has_our_face_our_label_and_our_start(pipeline, sign):
    rival = SimpleNamespace(method="momp", source="gloss", produce=lambda sentences: [features_of(sign)])
    stimuli = Poses(pipeline, pose_baselines=[rival, rival], from_glosses=True)
    first, second = comprehension([stimuli.sign("!REGEN BANANE?")], stimuli)
    assert first.condition != second.condition
    for video in first.videos.values():
        assert np.allclose(video.pose.points[:, FACE], reference_body().points[FACE], atol=1e-3)
        assert video.label == "Synthetic video: some signs are not DGS"
        assert visits_to_rest(video.pose) == 2


def test_both_sides_rest_at_the_same_places(pipeline):
    stimuli = Poses(pipeline, from_glosses=True)
    untrimmed, trimmed = coarticulation([stimuli.sign("MORGEN, REGEN 北 . SONNE")], stimuli)
    assert [visits_to_rest(video.pose) for video in trimmed.videos.values()] == [3, 3]
    assert visits_to_rest(untrimmed.videos["other"].pose) == 4


def test_recognition_offers_words_that_are_clearly_right_or_wrong(pipeline):
    stimuli = Poses(pipeline, from_glosses=True)
    lines = ["poss-MEIN IX fs-ESSEN SUED REGEN#2 KUEHL TUER", "SUEDEN ESSEN NORD WIND SONNE ZEIGEN-BILDSCHIRM"]
    first, _ = recognition(list(map(stimuli.sign, lines)), stimuli)
    assert [word for word, signed in first.options.items() if signed] == ["KÜHL", "MEIN", "REGEN", "SÜD", "TÜR"]
    # SÜDEN means the same as SÜD, and ESSEN is spelled.
    assert len(first.options) == 10 and not {"SÜDEN", "ESSEN"} & set(first.options)


def test_what_was_shown_is_recorded(pipeline, tmp_path):
    make_study("ratings", ["!REGEN BANANE ULM 北"], Poses(pipeline, from_glosses=True), tmp_path)
    assert [(row["gloss"], row["source"]) for row in read_table(tmp_path / "stimuli.csv", ["gloss"])] == [
        ("REGEN", "lexicon"),
        ("BANANE", "lexicon"),
        ("ULM", "fingerspelled"),
        ("北", "missing"),
    ]
    assert "1 are signed in DGS, 1 with other signs, 1 fingerspelled and 1 left out" in describe_signs(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_leftovers_are_replaced(pipeline, tmp_path):
    (tmp_path / UNFINISHED / "questionnaire").mkdir(parents=True)
    (tmp_path / UNFINISHED / "questionnaire" / "old.mp4").touch()
    (tmp_path / LOCK).touch()
    make_study("ratings", ["Regen."], Poses(pipeline), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["key.csv", "questionnaire", "stimuli.csv"]
    assert not list(tmp_path.rglob("old.mp4"))
    finished = contents(tmp_path)
    with pytest.raises(InputError, match="holds key.csv"):
        make_study("ratings", ["Sonne."], Poses(pipeline), tmp_path)
    assert contents(tmp_path) == finished


HEADER = "study,participant,item,question,answer\n"


@pytest.fixture
def study(tmp_path):
    """A key of two screens, as version 0.2 wrote it."""
    rows = [
        f"q1,coarticulation,{item},trimmed,smooth,{side},{side},Regen." for item in "ab" for side in ("ours", "other")
    ]
    (tmp_path / "key.csv").write_text("\n".join(["study,design,item,condition,question,answer,meaning,text", *rows]))
    return tmp_path


def answers(participant, *sides):
    return HEADER + "".join(f"q1,{participant},{item},smooth,{side}\n" for item, side in zip("ab", sides))


@pytest.mark.parametrize("name", ["results.csv", "Results.CSV", "results.joined.csv", "returned/key.csv"])
def test_joined_answers_are_counted_and_kept_whatever_their_name(run, study, name):
    (study / "returned").mkdir()
    (study / "one.csv").write_text(answers(1, "ours", "ours"))
    joined = answers(2, "ours", "other").encode("utf-8-sig") + answers(3, "other", "other").encode("utf-8-sig")
    (study / name).write_bytes(joined)
    (row,) = json.loads(run("study", "analyse", study, "--json").out)
    assert (row["participants"], row["answers"], row["ours (%)"][:4]) == (3, 6, "50.0")
    assert (study / name).read_bytes() == joined


def test_results_replace_only_results(run, study):
    (study / "results.md").write_text("my notes")
    (study / "one.csv").write_text(answers(1, "ours", "ours"))
    assert "results-2.csv" in run("study", "analyse", study).err
    (study / "five.csv").write_text(answers(5, "other"))
    result = run("study", "analyse", study, "--json")
    record = json.loads((study / "results-2.json").read_text())
    assert record["results"] == json.loads(result.out) and record["results"][0]["answers"] == 3
    assert (study / "results.md").read_text() == "my notes" and not (study / "results-3.csv").exists()
    for text in (result.err, (study / "results-2.md").read_text()):
        assert "Participant 5 did not finish: they answered 1 of 2" in text and "participant 2 to 4" in text


def test_answers_added_to_our_results_are_not_dropped(study):
    (study / "results.csv").write_text("comparison,participants,answers,p\ntrimmed,1,2,1\nq1,2,a,smooth\n")
    (study / "one.csv").write_text(answers(1, "ours", "ours"))
    with pytest.raises(InputError, match="results.csv needs a header"):
        read_answers(study)


def test_two_people_with_one_number_are_refused_though_they_agree(study):
    for session in ("pa", "pb"):
        (study / f"{session}.csv").write_text(f"{HEADER.strip()},session,revision\nq1,1,a,smooth,ours,{session},1\n")
    with pytest.raises(InputError, match=r"number 1 was used twice.*pa\.csv.*pb\.csv"):
        read_answers(study)


def test_an_unknown_design_is_refused(pipeline, tmp_path):
    with pytest.raises(InputError, match="no study design 'smoothness'"):
        make_study("smoothness", ["Regen."], Poses(pipeline), tmp_path)


def test_one_dissenting_answer_is_not_rounded_away():
    _, by_person = reanalyse_published({"toy": (95, 5)}, participants=10)
    assert float(by_person["p"]) == pytest.approx(2 * 11 / 2**10, rel=0.01)  # nine against one
