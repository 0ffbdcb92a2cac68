"""Videos and pose files as cameras, browsers and older programs write them."""

import io
import os
import signal
import struct
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from signing_at_scale import InputError, read_pose, write_pose
from signing_at_scale.base.media import frame_count, frame_rate, read_frames
from signing_at_scale.cli.lexicons import _targets
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.cleaning import fill_gaps, standardise_pose
from signing_at_scale.pose.extraction import videos_in
from signing_at_scale.pose.formats import to_pose_format
from signing_at_scale.pose.sequence import Pose
from signing_at_scale.pose.skeleton import FACE, HANDS, HIPS, WRISTS


def record(path, times, codec="libx264", rate=25, container=None, options=None, aspect=None, title=""):
    """A 64 by 32 video with a frame at each of `times`, which count 1 / `rate` seconds."""
    with av.open(path, "w", container, options=options) as video:
        video.metadata["title"] = title
        stream = video.add_stream(codec, rate, width=64, height=32)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for number, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(np.full((32, 64, 3), 8 * number, np.uint8))
            frame.pts = time
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def test_a_browsers_recording_is_timed_by_its_time_stamps(tmp_path):
    times = np.arange(21) * 50 + np.arange(21) % 2 * 7
    path = record(tmp_path / "a.webm", times.tolist(), "libvpx", 1000, options={"live": "1"})
    assert (frame_rate(path), frame_count(path), len(list(read_frames(path)))) == (20, 21, 21)


def test_pixels_are_made_square(tmp_path):
    path = record(tmp_path / "a.mp4", range(2), aspect=Fraction(3, 2))
    assert next(read_frames(path)).shape == (32, 96, 3)


def test_a_latin_1_title_is_ignored(tmp_path):
    path = record(tmp_path / "a.avi", range(3), "mpeg4", title="Tuer")
    path.write_bytes(path.read_bytes().replace(b"Tuer", "Türe".encode("latin-1")))
    assert len(list(read_frames(path))) == 3


def test_a_camcorders_joined_files_are_found_and_read_whole(tmp_path):
    path = record(tmp_path / "00001.MTS", range(10), container="mpegts")
    path.write_bytes(path.read_bytes() * 2)
    assert videos_in(tmp_path) == [path] and len(list(read_frames(path))) == 20


def test_folders_of_frames_are_clips(tmp_path):
    clip = tmp_path / "frames" / "dev" / "1.April"
    clip.mkdir(parents=True)
    for number in (1, 2, 3):
        Image.new("RGB", (21, 26), (number, 0, 0)).save(clip / f"images{number:04d}.png")
    for name in ("IMG_0412.jpg", "IMG_0977.jpg"):
        Image.new("RGB", (8, 8)).save(tmp_path / "frames" / name)
    assert _targets(tmp_path / "frames", tmp_path / "poses") == {clip: tmp_path / "poses" / "dev" / "1.April.pose"}
    assert _targets(clip, None) == {clip: clip.with_name("1.April.pose")}
    assert ([frame[0, 0, 0] for frame in read_frames(clip)], frame_rate(clip), frame_count(clip)) == ([1, 2, 3], 25, 3)


def old_pose_file(pose, version, stated_frames=None):
    """The bytes of a pose in version 0.0 or 0.1 of the format."""
    stored = to_pose_format(pose)
    stored.header.write(header := io.BytesIO())
    start = struct.pack("<f", version) + header.getvalue()[4:]
    start += struct.pack("<HH", 25, len(pose) if stated_frames is None else stated_frames)
    points, confidence = stored.body.data.data.astype("<f4"), stored.body.confidence.astype("<f4")
    if version == 0.1:
        return start + struct.pack("<H", 1) + points.tobytes() + confidence.tobytes()
    frames = np.concatenate([points, confidence[..., None]], axis=-1)
    return start + b"".join(struct.pack("<Hh", 1, 0) + frame.tobytes() for frame in frames)


@pytest.mark.parametrize(("version", "stated_frames"), [(0.0, None), (0.1, None), (0.1, 0)])
def test_old_versions_are_read_whole_or_not_at_all(tmp_path, sign, version, stated_frames):
    path, raw = tmp_path / "old.pose", old_pose_file(sign, version, stated_frames)
    path.write_bytes(raw)
    assert np.allclose(read_pose(path).points[..., :2], sign.points[..., :2])
    one_frame = [178 * 16] if stated_frames is None else []
    for lost in (1, len(raw) // 2, *one_frame):
        path.write_bytes(raw[:-lost])
        with pytest.raises(InputError, match="cut short"):
            read_pose(path)


@pytest.mark.parametrize("lost", [[], np.r_[FACE], np.r_[FACE, HIPS]], ids=["whole", "no face", "no face or hips"])
@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_turned_signer_is_stood_upright(tmp_path, sign, quarter_turns, lost):
    turn = np.linalg.matrix_power(np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]), quarter_turns)
    sign.confidence[:, lost] = 0
    write_pose(sign, tmp_path / "upright.pose")
    write_pose(replace(sign, points=(sign.points - [256, 256, 0]) @ turn + [256, 256, 0]), tmp_path / "turned.pose")
    upright, turned = (standardise_pose(read_pose(tmp_path / f"{name}.pose")) for name in ("upright", "turned"))
    assert np.allclose(turned.points, upright.points, atol=1e-3)


@pytest.mark.parametrize("moved", [np.r_[HANDS[0]], np.r_[WRISTS[0], HANDS[0]]], ids=["hand", "hand and wrist"])
def test_a_hand_found_once_at_the_neck_stays_down(moved):
    rest = reference_body().points
    pose = Pose.certain(rest[None].repeat(40, axis=0))
    pose.confidence[np.arange(40) != 20, HANDS[0]] = 0
    pose.points[20, moved, :2] -= rest[WRISTS[0], :2]
    assert np.allclose(fill_gaps(pose).points, rest, atol=1e-3)


def test_a_real_arm_still_carries_a_hand_that_is_never_found(sign):
    sign.confidence[:, HANDS[0]] = 0
    pose = sign.normalised()
    assert np.allclose(fill_gaps(pose).points[:, HANDS[0].start, :2], pose.points[:, WRISTS[0], :2], atol=1e-3)


EXTRACTING = """
import signal, sys
from signing_at_scale.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored
sys.exit(main(["extract", sys.argv[1], "-o", sys.argv[1] + "/poses", "--workers", "1"]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
@pytest.mark.parametrize(("victim", "sent"), [("parent", "SIGKILL"), ("parent", "SIGINT"), ("worker", "SIGKILL")])
def test_no_worker_outlives_a_kill(tmp_path, victim, sent):
    os.mkfifo(tmp_path / "endless.mp4")
    with (
        subprocess.Popen([sys.executable, "-c", EXTRACTING, tmp_path], stderr=subprocess.PIPE, text=True) as parent,
        (tmp_path / "endless.mp4").open("wb"),  # opens once the worker is reading, and keeps it waiting
    ):
        (worker,) = (child for child in psutil.Process(parent.pid).children() if "spawn_main" in str(child.cmdline()))
        {"parent": parent, "worker": worker}[victim].send_signal(getattr(signal, sent))
        _, printed = parent.communicate(timeout=30)  # the worker shares standard error, so this waits for it too
    assert "Traceback" not in printed
    if victim == "worker":
        assert parent.returncode == 2 and "A worker was killed" in printed
