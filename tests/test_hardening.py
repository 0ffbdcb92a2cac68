"""Other people's files, machines and mistakes."""

import csv
import json
import os
import signal
import tracemalloc
from dataclasses import replace
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from signing_at_scale import InputError, Pose, read_pose, write_pose
from signing_at_scale.base import media
from signing_at_scale.base.storage import restore
from signing_at_scale.base.tables import read_table, write_table
from signing_at_scale.baselines.pose import train_pose_baseline
from signing_at_scale.baselines.regression import RegressionConfig
from signing_at_scale.data.corpus import Sentence
from signing_at_scale.evaluation.backtraining import BackConfig, train_backtranslator
from signing_at_scale.motion.lexicon import bundled_lexicons
from signing_at_scale.nn.runs import stored_run
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.transformer import TransformerConfig
from signing_at_scale.pose import extraction
from signing_at_scale.pose.body import Body, reference_body, retarget
from signing_at_scale.pose.formats import to_pose_format
from signing_at_scale.pose.layouts import OPENPOSE_BODY
from signing_at_scale.pose.skeleton import FACE, HANDS, MANUAL, WRISTS

TAKES = st.sampled_from([entry for lexicon in bundled_lexicons() for entry in lexicon.entries])
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@with_fixtures
@given(TAKES, st.sampled_from([".pose", ".skels", ".pt"]), st.floats(20, 400))
def test_every_written_format_reads_back(tmp_path, entry, suffix, scale):
    pose = Pose.certain(entry.pose.points)
    joints = np.r_[0:6, 8:50]  # arms and hands, which every format holds
    write_pose(pose.placed((500, 400), scale, (1000, 1000)), tmp_path / f"clip{suffix}")
    again = read_pose(tmp_path / f"clip{suffix}").normalised()
    assert np.allclose(again.points[:, joints, :2], pose.normalised().points[:, joints, :2], atol=1e-3)


@given(TAKES, st.floats(0.8, 1.25), st.floats(0.85, 1.15), st.floats(-0.15, 0.15))
def test_retargeting_gives_the_new_body_and_keeps_hand_shapes(entry, hand_size, face_size, neck):
    pose = Pose.certain(entry.pose.points)
    points = reference_body().points.copy()
    points[FACE] = points[FACE].mean(axis=0) + face_size * (points[FACE] - points[FACE].mean(axis=0)) + [0, neck, 0]
    body = Body(points, hand_size * reference_body().hand_size)
    moved = retarget(pose, body)
    assert Body.of(moved).hand_size == pytest.approx(body.hand_size, rel=0.01)
    assert Body.of(moved).points[FACE, 1].mean() == pytest.approx(points[FACE, 1].mean(), abs=0.02)
    for hand, wrist in zip(HANDS, WRISTS):
        before, after = (each.points[:, hand] - each.points[:, [hand.start]] for each in (pose, moved))
        sizes = [np.linalg.norm(shape, axis=(1, 2), keepdims=True) for shape in (before, after)]
        assert np.allclose(before / sizes[0], after / sizes[1], atol=1e-3)
        assert np.allclose(moved.points[:, wrist, :2], moved.points[:, hand.start, :2])


@with_fixtures
@given(st.text(st.sampled_from("=+-@'\",;|\t ab1"), min_size=1).filter(str.strip))
def test_text_in_a_table_is_never_a_formula_and_reads_back(tmp_path, text):
    write_table(tmp_path / "table.csv", ["gloss", "word"], [[text, "x"]])
    assert read_table(tmp_path / "table.csv", ["gloss", "word"])[0]["gloss"] == text.strip()
    _, (written, _) = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert written.lstrip()[0] not in "=+-@" or text.lstrip("+-").isdecimal()


def shown(pipeline, path):
    return pipeline.frames(read_pose(path), size=256)[1].points[..., :2]


@pytest.mark.parametrize("fault", ["confidence as depth", "tiny", "huge", "50 frames a second"])
def test_odd_poses_are_shown_like_the_clean_one(pipeline, sign, tmp_path, fault):
    confidence = np.random.default_rng(0).uniform(0.3, 1, sign.confidence.shape)
    odd = {
        "confidence as depth": replace(sign, points=np.dstack([sign.points[..., :2], confidence])),
        "tiny": replace(sign, points=sign.points / 512),
        "huge": replace(sign, points=sign.points * 40),
        "50 frames a second": replace(sign[np.arange(2 * len(sign)) // 2], fps=50),
    }[fault]
    write_pose(sign, tmp_path / "clean.pose")
    write_pose(odd, tmp_path / "odd.pose")
    distances = np.linalg.norm(
        shown(pipeline, tmp_path / "odd.pose") - shown(pipeline, tmp_path / "clean.pose"), axis=-1
    )
    assert distances.mean() < 1 and distances.max() < 4  # pixels of 256


def test_of_two_people_of_like_size_one_is_followed(sign, tmp_path):
    rng = np.random.default_rng(0)
    for number, points in enumerate(sign.points[:, MANUAL]):
        people = []
        for shift in rng.permutation([0, 600]):
            body = np.zeros((25, 3))
            body[OPENPOSE_BODY] = np.c_[points[:8, :2] * rng.uniform(0.98, 1.02) + [shift, 0], np.ones(8)]
            people.append({"pose_keypoints_2d": body.ravel().tolist()})
        (tmp_path / f"clip_{number:012d}_keypoints.json").write_text(json.dumps({"people": people}))
    assert np.ptp(read_pose(tmp_path).points[:, 0, 0]) < 0.5  # shoulder widths; the other person is four away


def test_a_minute_without_anybody_is_still_rendered(pipeline, sign):
    pose = sign[np.arange(1700) % len(sign)]
    pose.confidence[20:1690] = 0
    assert np.isfinite(pipeline.frames(pose, size=256)[1].points).all()


@pytest.mark.parametrize("suffix", [".pose", ".skels", ".pt"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_truncated_pose_is_named_and_damages_nothing(run, sign, tmp_path, suffix, kept):
    write_pose(sign, path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    (tmp_path / "old.mp4").write_text("old")
    result = run("render", path, "-o", tmp_path / "old.mp4")
    assert result.status == 2 and result.err.count("\n") == 1 and path.name in result.err
    assert (tmp_path / "old.mp4").read_text() == "old"


def test_written_files_have_their_formats_conventions(sign, tmp_path):
    write_pose(sign, tmp_path / "ours.skels")
    write_pose(sign, tmp_path / "ours.pt")
    frames = np.loadtxt(tmp_path / "ours.skels").reshape(-1, 151)
    joints = frames[:, :150].reshape(-1, 50, 3)
    (theirs,) = torch.load(tmp_path / "ours.pt", weights_only=True).values()
    assert np.allclose(frames[:, 150], np.arange(len(sign)) / len(sign), atol=1e-4)
    assert np.median(np.linalg.norm(joints[:, 2, :2] - joints[:, 5, :2], axis=1)) == pytest.approx(0.334, abs=1e-3)
    assert joints[:, 0, 1].max() < 0 < joints[:, 2, 0].min()  # the head is up, and the left arm is on the right
    assert np.allclose(joints[:, [8, 29]], joints[:, [7, 4]], atol=0.02)
    assert theirs.shape == (len(sign), 178, 3) and np.allclose(theirs[:, [8, 29]], theirs[:, [2, 5]], atol=0.05)
    assert theirs[:, 0, 0].max() < 0 and len(to_pose_format(sign).body.data) == len(sign)


def test_a_long_text_is_written_in_flat_memory(pipeline, tmp_path):
    sentence = "Anna und Jonas backen heute zusammen einen Kuchen für Oma. "

    def peak(sentences):
        tracemalloc.start()
        signed = pipeline.sign(sentence * sentences)
        signed.save(tmp_path / "long.pose")
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used, signed

    pipeline.sign(sentence)  # loads the models, which tracemalloc would slow down and count
    short, _ = peak(30)
    long, signed = peak(120)
    assert long < short + 5e6 and (tmp_path / "long.pose").stat().st_size > 40e6
    assert len(read_pose(tmp_path / "long.pose")) == signed.report["frames"] == signed.report["signs"][-1]["end"] + 12


def test_limits_are_checked_before_the_work(pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline.dictionary, "resolve", None)
    with pytest.raises(InputError, match="90,000 frames"):
        pipeline.sign_glosses(["REGEN"] * 20_000)
    media.write_video(tmp_path / "film.mp4", [np.zeros((32, 32, 3), np.uint8)] * 6, 25)
    monkeypatch.setattr(extraction, "MAX_FRAMES", 5)
    with pytest.raises(InputError, match="film.mp4 has 6 frames"):
        extraction.extract(tmp_path / "film.mp4")
    monkeypatch.setattr(media, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="film.mp4 has 32 by 32 pixels"):
        media.frame_rate(tmp_path / "film.mp4")


def train_two_models(folder):
    size = TransformerConfig(layers=1, heads=2, width=16, hidden=32, dropout=0.1)
    schedule = Schedule(steps=5, save_seconds=0, device="cpu")
    sentences = [Sentence("", word, (word.upper(),)) for word in ("regen", "sonne", "wind")]
    clips = list(np.random.default_rng(0).normal(size=(3, 12, 96)))
    train_pose_baseline("adversarial", "text", sentences, clips, folder / "baseline", schedule, RegressionConfig(size))
    train_backtranslator(sentences, clips, "real", folder / "evaluator", schedule, BackConfig(size))


def train_until_killed(folder, writes):
    """After so many `writes`, this process is killed between writing the next file and giving it its name."""
    counter = count()
    rename = Path.replace

    def rename_or_die(path, target):
        if next(counter) == writes:
            os.kill(os.getpid(), signal.SIGKILL)
        return rename(path, target)

    Path.replace = rename_or_die
    train_two_models(folder)


def test_a_killed_run_reaches_the_same_weights(tmp_path):
    for writes, interrupted in [(2, "baseline"), (12, "evaluator")]:
        process = get_context("spawn").Process(target=train_until_killed, args=(tmp_path / "killed", writes))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert 0 < stored_run(tmp_path / "killed" / interrupted)["step"] < 5
    train_two_models(tmp_path / "killed")
    train_two_models(tmp_path / "unbroken")
    for path, kind in {"baseline/baseline": "pose baseline", "evaluator/backtranslator": "back translator"}.items():
        _, unbroken = restore(tmp_path / "unbroken" / f"{path}.safetensors", kind)
        _, killed = restore(tmp_path / "killed" / f"{path}.safetensors", kind)
        assert all(np.array_equal(unbroken[name], killed[name]) for name in unbroken)
