"""The commands, as a user runs them."""

import json
from argparse import _SubParsersAction
from importlib import import_module
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image

from signing_at_scale import read_pose, write_pose
from signing_at_scale.base.media import read_frames
from signing_at_scale.cli.arguments import build_parser


def handlers_of(parser):
    if parser.get_default("handler"):
        yield parser.get_default("handler")
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for subparser in action.choices.values():
                yield from handlers_of(subparser)


@pytest.mark.parametrize("handler", sorted(set(handlers_of(build_parser()))))
def test_every_command_has_its_handler(handler):
    module, function = handler.split(":")
    assert callable(getattr(import_module(f"signing_at_scale.cli.{module}"), function))


def test_sign_writes_a_labelled_video_that_browsers_play(run, tmp_path):
    result = run("sign", "Morgen regnet es im Süden.", "-o", tmp_path / "out.mp4", "--size", 256, "--json")
    report = json.loads(result.out)
    raw = (tmp_path / "out.mp4").read_bytes()
    with av.open(tmp_path / "out.mp4") as video:
        stream = video.streams.video[0]
        assert stream.codec_context.name == "h264" and stream.codec_context.pix_fmt == "yuv420p"
        assert stream.frames == report["frames"]
        assert video.metadata["comment"].startswith("Synthetic video. ")
    assert raw.index(b"moov") < raw.index(b"mdat")
    assert {"MORGEN", "REGEN", "SUED"} <= {sign["gloss"] for sign in report["signs"]}
    assert all(first["end"] == second["start"] for first, second in pairwise(report["signs"]))
    assert "SUED: from phoenix14t" in result.err and "by the model" in result.err
    frames = np.array(list(read_frames(tmp_path / "out.mp4")), float)
    changes = np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2, 3))
    assert changes.mean() > 0.5 and changes.max() < 10  # it moves, and never jumps
    assert frames[:, 32:128, :32].std(axis=0).mean() < 0.7  # and the background stands still
    assert frames[:, :3, :40].mean() < 60


def test_no_label_keeps_the_mark_in_the_metadata(run, tmp_path):
    run("sign", "--glosses", "BANANE", "-o", tmp_path / "out.mp4", "--size", 256, "--no-label")
    with av.open(tmp_path / "out.mp4") as video:
        assert "Synthetic video: some signs are not DGS" in video.metadata["comment"]
    assert next(read_frames(tmp_path / "out.mp4"))[:3, :40].mean() > 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([""], "empty"),
        (["?! ..."], "nothing to sign"),
        (["東京"], "no sign or spelling exists for 東京"),
        (["--glosses", " "], "nothing to sign"),
        (["--glosses", "REGEN#99"], "no REGEN#99"),
        (["Regen", "--style", "nobody"], "grey-tee"),
        (["Regen", "--lexicon", "nowhere"], "nowhere does not exist"),
        (["Regen", "--device", "abacus"], "no device"),
        (["Regen " * 20_000], "limit is 100,000"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(run, tmp_path, arguments, cause):
    result = run("sign", *arguments, "-o", tmp_path / "out.mp4")
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_missing_gloss_is_reported(run, tmp_path):
    result = run(
        "sign", "-", "--glosses", "-o", tmp_path / "out.pose", "--json", stdin="\ufeffREGEN 東京 ULM\r\n".encode()
    )
    assert [sign["source"] for sign in json.loads(result.out)["signs"]] == ["lexicon", "missing", "fingerspelled"]
    assert "東京: MISSING" in result.err


def test_translate_keeps_lines_in_step(run):
    result = run("translate", stdin="Ich möchte einen Apfel essen\r\n\r\nHallo. Danke!\r\n".encode())
    assert (
        result.out == "ICH MOEGEN APFEL ESSEN\n\nHALLO DANKE\n" and "line 1: word by word, without einen" in result.err
    )


def test_own_lexicon_comes_first_and_needs_no_retraining(run, tmp_path, sign):
    for name in ("Regen", "Blitzeis"):
        write_pose(sign, tmp_path / "mine" / f"{name}.pose")
    text = "Morgen regnet es im Süden, dazu Blitzeis."
    result = run("sign", text, "--lexicon", tmp_path / "mine", "-o", tmp_path / "out.pose", "--json")
    lexicons = {sign["gloss"]: sign["lexicon"] for sign in json.loads(result.out)["signs"]}
    assert (lexicons["REGEN"], lexicons["BLITZEIS"], lexicons["MORGEN"]) == ("mine", "mine", "phoenix14t")


def test_lexicon_build_mirrors_a_left_handed_signer_and_lists_takes(run, tmp_path, pipeline):
    apple = pipeline.dictionary.takes("APFEL")[-1]
    for name in ("Apfel", "Apfel (2)"):
        write_pose(apple[1].pose.mirrored(), tmp_path / "filmed" / f"{name}.pose")
    assert "mirrored" in run("lexicon", "build", tmp_path / "filmed", "-o", tmp_path / "built", "--language", "sgg").err
    listed = json.loads(run("lexicon", "list", tmp_path / "built", "--json").out)
    assert [(row["gloss"], row["take"], row["language"]) for row in listed] == [
        ("APFEL", 1, "sgg"),
        ("APFEL", 2, "sgg"),
    ]
    assert "already holds a lexicon" in run("lexicon", "build", tmp_path / "filmed", "-o", tmp_path / "built").err


def test_render_takes_a_style_image_and_writes_a_gif(run, tmp_path, sign):
    write_pose(sign[:3], tmp_path / "sign.pose")
    Image.new("RGB", (301, 177), (60, 60, 60)).save(tmp_path / "dark.png")
    render = ["render", tmp_path / "sign.pose", "--size", 256]
    assert run(*render, "-o", tmp_path / "plain.gif").status == 0
    assert "cannot add a new face" in run(*render, "-o", tmp_path / "dark.gif", "--style", tmp_path / "dark.png").err
    plain, dark = (next(read_frames(tmp_path / name))[30:60, :30].mean() for name in ("plain.gif", "dark.gif"))
    assert dark == pytest.approx(60, abs=12) and plain > 100


def test_a_failed_render_leaves_the_old_file(run, tmp_path, sign):
    write_pose(sign, tmp_path / "sign.pose")
    (tmp_path / "cut.pose").write_bytes((tmp_path / "sign.pose").read_bytes()[:5000])
    (tmp_path / "out.mp4").write_text("old")
    assert "cut.pose" in run("render", tmp_path / "cut.pose", "-o", tmp_path / "out.mp4").err
    assert (tmp_path / "out.mp4").read_text() == "old"


def test_evaluate_pose_sees_a_slower_copy(run, tmp_path, sign):
    write_pose(sign, tmp_path / "real.pose")
    write_pose(read_pose(tmp_path / "real.pose")[np.arange(2 * len(sign)) // 2], tmp_path / "slow.pose")
    scores = json.loads(run("evaluate", "pose", tmp_path / "slow.pose", tmp_path / "real.pose", "--json").out)
    assert scores["length ratio"]["value"] == 2 and scores["DTW error"]["value"] < 0.02
