"""A student's own stages and language, and the examples of docs/extending.md."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import av
import nbformat
import numpy as np
import pytest

from signing_at_scale import FSNet, InputError, Pipeline, Pose, interpolate, pose_scores, write_pose
from signing_at_scale.motion.nonmanuals import Marker
from signing_at_scale.motion.producer import HOLD_FRAMES, REST_FRAMES
from signing_at_scale.pose.sequence import stretch_to

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
SUBTITLES = "1\n00:00:01,000 --> 00:00:04,000\nMorgen regnet es.\n\n2\n00:00:06,000 --> 00:00:09,000\nEs schneit.\n"


@pytest.fixture
def home(tmp_path, monkeypatch, sign):
    """A working folder with an English lexicon and a tiny corpus."""
    monkeypatch.chdir(tmp_path)
    for word in ("see", "thank you", "was", "nie", "11", "B", "O"):
        write_pose(sign, Path("asl", f"{word}.pose"))
    Path("mine").mkdir()
    Path("mine/train.csv").write_text("text,glosses\n" + "Morgen Regen,MORGEN/0/9 REGEN/9/24\n" * 3)


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=lambda code: len(code))
def test_the_examples_run(home, example):
    assert "assert " in example
    exec(example, {})


def test_a_translator_gets_each_sentence_as_typed_and_may_use_the_notation():
    seen = []

    def translator(sentence):
        seen.append(sentence)
        return "DU, !REGEN fs-SONNE?"

    signed = Pipeline.load(translator=translator).sign("Es regnet z. B. nicht! Und du?")
    assert seen == ["Es regnet z. B. nicht!", "Und du?"]
    assert [line["source"] for line in signed.report["signs"]] == ["lexicon", "lexicon", "fingerspelled"] * 2
    assert signed.report["sentences"][1]["method"] == "function" and signed.sentences[1].text == "Und du?"


@pytest.mark.parametrize(("result", "cause"), [(None, "as strings"), ([1], "as strings"), ([], "nothing to sign")])
def test_a_translators_bad_result_is_named(result, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline.load(translator=lambda sentence: result).sign("Morgen regnet es.")


def test_interpolate_as_a_producer_is_the_method_of_that_name(pipeline):
    plugged = Pipeline.load(producer=interpolate).sign_glosses("MORGEN SUED REGEN")
    built_in = pipeline.sign_glosses("MORGEN SUED REGEN", "interpolate")
    assert np.abs(plugged.production.pose.points - built_in.production.pose.points)[..., :2].mean() < 0.02


def test_a_producer_may_use_pixels_and_its_own_frame_rate_and_give_the_starts():
    def producer(signs):
        for sign in signs:
            sign.points[..., 0] += 0.5  # its own copy
        points = np.concatenate([stretch_to(sign.points, 40) for sign in signs])
        return Pose.certain(points, fps=50).placed((900, 400), 300, (1920, 1080)), [0, 40]

    pipeline = Pipeline.load(producer=producer)
    take = pipeline.dictionary.resolve("MORGEN")[0].points.copy()
    signed = pipeline.sign_glosses("MORGEN, REGEN")
    frames = [(line["start"] - REST_FRAMES, line["end"] - REST_FRAMES) for line in signed.report["signs"]]
    assert frames == [(0, 20 + HOLD_FRAMES), (20 + HOLD_FRAMES, 40 + HOLD_FRAMES)]
    assert (
        "frames_estimated" not in signed.report["signs"][0] and np.abs(signed.production.pose.points[..., :2]).max() < 3
    )
    assert np.array_equal(pipeline.dictionary.resolve("MORGEN")[0].points, take)


def test_own_stages_sign_subtitles_at_their_times():
    signed = Pipeline.load(translator=lambda sentence: ["REGEN", "WIND"], producer=interpolate).sign(SUBTITLES)
    assert [line["start"] for line in signed.report["signs"]][::2] == [25, 150]
    assert len(signed.pose) == signed.report["frames"] == 225


@pytest.mark.parametrize(
    ("producer", "cause"),
    [
        ("fsnet.safetensors", "must be a function"),
        (lambda signs: signs[0].points, "not ndarray"),
        (lambda signs: signs[0][:1], "1 frame"),
        (lambda signs: replace(signs[0], points=signs[0].points * np.nan), "NaN"),
        (lambda signs: (interpolate(signs), [0]), "2 rising"),
        (lambda signs: (interpolate(signs), [5, 5]), "2 rising"),
        (lambda signs: (interpolate(signs), [0, 9999]), "2 rising"),
    ],
)
def test_a_producers_bad_result_is_named(producer, cause):
    with pytest.raises(InputError, match=cause):
        Pipeline.load(producer=producer).sign_glosses("MORGEN REGEN")


def test_a_model_of_a_class_from_a_notebook_plugs_in(pipeline):
    class Edited:
        def __getattr__(self, name):
            return getattr(pipeline.fsnet, name)

        def __call__(self, batch):
            return -pipeline.fsnet(batch)

    edited, usual = (Pipeline.load(fsnet=model).sign_glosses("SONNTAG") for model in (Edited(), FSNet.load()))
    assert edited.production.sentences[0].times.mean() != usual.production.sentences[0].times.mean()


def test_nothing_german_gets_into_another_language(home, pipeline):
    english = Pipeline.load("asl", bundled=False)
    signed = english.sign("See 11 elf Regen, Bob was nie?")
    sources = {line["gloss"]: (line["source"], line["lexicon"]) for line in signed.report["signs"]}
    assert sources["SEE"] == sources["11"] == ("lexicon", "asl") and sources["BOB"] == ("fingerspelled", "asl")
    assert sources["ELF"] == sources["REGEN"] == ("missing", None)
    assert [sign.marks for sign in signed.sentences[0].signs if sign.marks] == [("spelled",)]

    (joined,) = english.sign_glosses("NIE WAS?").production.sentences
    assert [span.marker for span in joined.markers] == [Marker.BROWS_UP]
    assert np.array_equal(joined.sequence.signs[0].points, english.own_lexicons[0].find("nie")[0].points)
    assert not english.fsnet.index and pipeline.fsnet.index


def test_the_command_signs_another_language(home, run):
    options = ["-o", "out.mp4", "--no-bundled", "--skeleton", "--size", 256]
    result = run("sign", "See Anna.", "--lexicon", "asl", "--json", *options)
    assert [line["source"] for line in json.loads(result.out)["signs"]] == ["lexicon", "missing"]
    assert "ANNA: MISSING" in result.err and "DGS" not in result.err
    with av.open("out.mp4") as video:
        assert "DGS" not in video.metadata["comment"] and video.streams.subtitles[0].language != "deu"
    assert "give a lexicon" in run("sign", "See", *options).err


def test_pose_scores_ignore_scale_and_refuse_arrays(pipeline, sign):
    other = pipeline.sign_glosses("SONNTAG").pose
    larger = other.normalised().placed((700, 300), 400, (1920, 1080))
    assert pose_scores(larger, sign) == pytest.approx(pose_scores(other, sign), rel=1e-3)
    assert pose_scores(sign, sign)["DTW error"] == 0 and 0.1 < pose_scores(other, sign)["DTW error"] < 1
    with pytest.raises(InputError, match="needs a Pose"):
        pose_scores(other.points, sign.points)


def run_exported_cells(notebook, monkeypatch):
    """The classes of a notebook as a reader has them: not those of the package."""
    module = ModuleType("reader")
    monkeypatch.setitem(sys.modules, "reader", module)
    for cell in nbformat.read(Path(__file__).parents[1] / "nbs" / notebook, 4).cells:
        if cell.source.startswith("#| export"):
            exec(cell.source, vars(module))
    return module


def test_the_classes_of_a_running_chapter_plug_in(pipeline, monkeypatch):
    ours = pipeline.sign_glosses("SONNTAG SCHNEE").pose
    fsnet = run_exported_cells("chapters/05_fsnet.ipynb", monkeypatch).FSNet.load()
    assert np.array_equal(Pipeline.load(fsnet=fsnet).sign_glosses("SONNTAG SCHNEE").pose.points, ours.points)

    ReadersPose = run_exported_cells("chapters/01_poses.ipynb", monkeypatch).Pose
    assert pose_scores(ReadersPose.certain(ours.points), ours)["DTW error"] == 0
    plugged = Pipeline.load(producer=lambda signs: ReadersPose.certain(interpolate(signs).points))
    assert len(plugged.sign_glosses("SONNTAG SCHNEE").pose) > len(ours)


def test_a_model_in_the_wrong_place_is_named():
    with pytest.raises(InputError, match="Give it as `fsnet`"):
        Pipeline.load(producer=FSNet.load())
    with pytest.raises(InputError, match="must be an FSNet or its file, not a function"):
        Pipeline.load(fsnet=interpolate)
