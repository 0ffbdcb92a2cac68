"""Pose files in every format, and poses from other bodies and cameras."""

import json
import pickle
from dataclasses import replace

import av
import numpy as np
import pose_format
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from signing_at_scale import InputError, Pose, read_pose, write_pose
from signing_at_scale.base.media import read_frames
from signing_at_scale.pose.cleaning import standardise_pose
from signing_at_scale.pose.formats import to_pose_format
from signing_at_scale.pose.skeleton import FACE, HANDS, MANUAL, SHOULDERS

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)


@reusing_fixtures
@given(st.floats(0.001, 20), st.floats(-500, 500))
def test_scale_and_place_do_not_matter(sign, tmp_path, scale, shift):
    write_pose(
        replace(sign, points=((sign.points + [shift, -shift, 0]) * scale).astype(np.float32)), tmp_path / "moved.pose"
    )
    assert np.allclose(
        standardise_pose(read_pose(tmp_path / "moved.pose")).points, standardise_pose(sign).points, atol=2e-3
    )


def test_mirroring_twice_changes_nothing(sign):
    assert np.allclose(sign.mirrored().mirrored().points, sign.points, atol=1e-3)


def test_a_hand_is_normalised_from_the_neck_and_mirrored_within_its_picture():
    points = np.zeros((3, 178, 3), np.float32)
    points[:, SHOULDERS] = [[300, 200, 0], [200, 200, 0]]
    points[:, HANDS[1]] = [200, 250, 0]
    pose = Pose(points, np.ones((3, 178)), size=(640, 480))
    assert pose.normalised().points[0, HANDS[1].start].tolist() == [-0.5, 0.5, 0]
    assert pose.mirrored().points[0, HANDS[0].start].tolist() == [440, 250, 0]


def test_joints_are_found_by_name(sign, tmp_path):
    stored = to_pose_format(sign)
    names = [component.name for component in stored.header.components][::-1]
    with (tmp_path / "shuffled.pose").open("wb") as file:
        stored.get_components(names, {"POSE_LANDMARKS": stored.header.components[0].points[::-1]}).write(file)
    assert np.allclose(read_pose(tmp_path / "shuffled.pose").points[..., :2], sign.points[..., :2])


def test_pose_format_draws_our_file(sign, tmp_path, opencv):
    from pose_format.pose_visualizer import PoseVisualizer

    write_pose(sign[:1], tmp_path / "sign.pose")
    picture = next(PoseVisualizer(pose_format.Pose.read((tmp_path / "sign.pose").read_bytes())).draw())
    x, y = sign.points[0, HANDS[1].start + 9, :2].round().astype(int)
    assert picture.shape == (512, 512, 3) and picture[y - 1 : y + 2, x - 1 : x + 2].min() < 200


def test_nan_is_a_lost_joint(sign, tmp_path):
    points = sign.points.copy()
    points[3, HANDS[0]] = np.nan
    write_pose(replace(sign, points=points), tmp_path / "sign.pose")
    pose = read_pose(tmp_path / "sign.pose")
    assert np.flatnonzero(~pose.found(HANDS[0])).tolist() == [3] and np.isfinite(standardise_pose(pose).points).all()


def test_no_person_is_an_error_that_names_the_file(sign, tmp_path):
    write_pose(replace(sign, confidence=0 * sign.confidence), tmp_path / "empty.pose")
    with pytest.raises(InputError, match="empty.pose: No person"):
        read_pose(tmp_path / "empty.pose")


def test_openpose_takes_the_nearer_person_and_keeps_empty_frames(sign, tmp_path):
    def person(points):
        body = np.zeros((25, 3))
        body[[5, 2, 6, 3, 7, 4, 12, 9]] = np.c_[points[:8, :2], np.ones(8)]
        left, right = (np.c_[points[hand, :2], np.ones(21)].ravel().tolist() for hand in HANDS)
        return {
            "pose_keypoints_2d": body.ravel().tolist(),
            "hand_left_keypoints_2d": left,
            "hand_right_keypoints_2d": right,
            "face_keypoints_2d": [],
        }

    for frame, points in enumerate(sign.points):
        people = [] if frame == 2 else [person(points / 3), person(points)]
        (tmp_path / f"clip_{frame:012d}_keypoints.json").write_text(json.dumps({"people": people}))
    pose, seen = read_pose(tmp_path), np.arange(len(sign)) != 2
    assert not pose.confidence[2].any() and not pose.found(FACE).any()
    assert np.allclose(pose.points[seen, MANUAL, :2], sign[seen].normalised().points[:, MANUAL, :2], atol=1e-3)


def test_skels_and_slrtp_put_each_hand_on_its_arm(sign, tmp_path):
    points = sign.normalised().points
    left_arm, right_arm, left, right = (
        points[:, [0, 2, 4]],
        points[:, [1, 3, 5]],
        points[:, HANDS[0]],
        points[:, HANDS[1]],
    )
    skels = (
        np.concatenate([0 * points[:, :2], left_arm, right_arm, right, left], axis=1).reshape(len(points), -1) * 0.334
    )
    (tmp_path / "dev.skels").write_text(
        "0 " * 151 + "\n" + " ".join(map(str, np.c_[skels, np.linspace(0, 1, len(points))].ravel())) + "\n"
    )
    slrtp = np.concatenate([right_arm, left_arm, points[:, [7, 6]], right, left, points[:, FACE]], axis=1)
    torch.save({"clip": {"name": "clip", "poses_3d": torch.from_numpy(slrtp)}}, tmp_path / "dev.pt")
    joints = np.r_[0:6, 8:50]
    for pose in (read_pose(tmp_path / "dev.skels", clip=1), read_pose(tmp_path / "dev.pt")):
        assert np.allclose(pose.points[:, joints, :2], points[:, joints, :2], atol=1e-3)
    with pytest.raises(InputError, match="holds 2 clips"):
        read_pose(tmp_path / "dev.skels")


def test_a_pickle_cannot_run_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    (tmp_path / "clips.pt").write_bytes(pickle.dumps({"clip": Toucher()}, protocol=2))
    with pytest.raises(InputError, match="more than tensors"):
        read_pose(tmp_path / "clips.pt")
    assert not (tmp_path / "touched").exists()


def test_phone_video_is_turned_upright_and_evenly_timed(tmp_path):
    with av.open(tmp_path / "phone.mp4", "w") as video:
        stream = video.add_stream("libx264", 10, width=64, height=32)
        stream.set_display_rotation(90)
        for time, level in zip((0, 1, 2, 3, 8, 9), range(40, 256, 40)):
            picture = np.full((32, 64, 3), level, np.uint8)
            picture[:, 48:] = 0
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts = time
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    frames = list(read_frames(tmp_path / "phone.mp4"))
    levels = [round(frame[-1, 0, 0] / 40) for frame in frames]
    assert frames[0].shape == (64, 32, 3) and frames[0][0].max() < 10
    assert levels.count(4) >= 3 and levels[-1] == 6  # the frame before the gap is held
