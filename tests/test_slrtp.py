"""SLRTP's `.pt` files, against the joint numbers that the challenge's evaluator publishes in its `skeleton_def.py`."""

import numpy as np
import pytest
import torch

from signing_at_scale import read_pose
from signing_at_scale.pose.clips import Placement, write_clips
from signing_at_scale.pose.skeleton import CONTOURS, FACE, HANDS

# The closed contours that the evaluator's edges make. It has none for the eyes.
# fmt: off
THEIR_CONTOURS = {
    "oval": [126, 127, 96, 97, 150, 151, 169, 114, 115, 116, 171, 133, 88, 89, 93, 94, 67, 68,
             132, 117, 118, 177, 145, 134, 135, 137, 75, 76, 139, 98, 99, 136, 109, 110, 154, 174],
    "left brow": [147, 77, 78, 152, 153, 122, 121, 144, 143, 161],
    "right brow": [70, 69, 146, 57, 56, 158, 111, 112, 155, 176],
    "lips": [82, 81, 125, 124, 106, 105, 164, 173, 141, 142, 128, 129, 168, 113, 79, 80, 87, 86, 163, 162],
    "mouth": [95, 130, 55, 54, 84, 51, 50, 62, 61, 167, 166, 172, 175, 140, 58, 59, 123, 165, 91, 92],
}
# fmt: on


def written(pose, path, placement=None):
    write_clips([("clip", pose)], path, placement)
    return torch.load(path, weights_only=True)["clip"].numpy()


def segments(points, contour):
    ends = [tuple(point) for point in points[contour, :2].tolist()]
    return {frozenset(pair) for pair in zip(ends, [*ends[1:], ends[0]])}


def test_the_evaluators_edges_draw_our_contours(sign, tmp_path):
    theirs = written(sign, tmp_path / "ours.pt")[3]
    ours = read_pose(tmp_path / "ours.pt").points[3]
    assert np.allclose(ours[FACE, :2], sign.normalised().points[3, FACE, :2], atol=1e-4)
    for name, contour in THEIR_CONTOURS.items():
        assert segments(theirs.round(4), contour) == segments(ours.round(4), CONTOURS[name]), name
    assert theirs[174, 1] == pytest.approx(theirs[FACE, 1].min(), abs=0.02)  # the top of the forehead
    assert theirs[68, 1] == pytest.approx(theirs[FACE, 1].max(), abs=0.02)  # the chin


def with_face(points, face):
    right_arm, left_arm, hips = points[:, [1, 3, 5]], points[:, [0, 2, 4]], points[:, [7, 6]]
    joints = np.concatenate([right_arm, left_arm, hips, points[:, HANDS[1]], points[:, HANDS[0]], face], axis=1)
    return {"clip": torch.from_numpy(joints)}


def test_a_file_of_version_0_2_keeps_its_face(sign, tmp_path):
    points = sign.normalised().points
    torch.save(with_face(points, points[:, FACE]), tmp_path / "old.pt")
    assert np.allclose(read_pose(tmp_path / "old.pt").points[..., :2], points[..., :2], atol=1e-4)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda face: 0 * face,
        lambda face: 0 * face - 1,
        lambda face: np.nan * face,
        lambda face: face[:, np.random.default_rng(0).permutation(128)],
        lambda face: face - face.mean(axis=1, keepdims=True),  # on the neck
    ],
)
def test_points_that_make_no_face_are_left_out(sign, tmp_path, spoil):
    points = sign.normalised().points
    torch.save(with_face(points, spoil(points[:, FACE])), tmp_path / "theirs.pt")
    pose = read_pose(tmp_path / "theirs.pt")
    assert not pose.found(FACE).any()
    assert np.allclose(pose.points[:, :50, :2], points[:, :50, :2], atol=1e-4)


@pytest.mark.parametrize("name", ["dev.pt", "dev.skels"])
def test_clips_are_written_at_a_placement(sign, tmp_path, name):
    write_clips([("clip", sign)], tmp_path / name, Placement((0.01, 0.2, -0.1), 0.3))
    found = Placement.of(tmp_path / name)
    assert [*found.neck, found.shoulder_width] == pytest.approx([0.01, 0.2, -0.1, 0.3], abs=1e-3)
