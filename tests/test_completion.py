"""A user's own hand tracks become the sign that was filmed, or get a low score, or a clear error."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from signing_at_scale import HandTracks, InputError, Pipeline, complete_tracks, read_hand_tracks, write_pose
from signing_at_scale.completion.damage import LEFT, RIGHT, pose_to_tracks
from signing_at_scale.completion.network import MLP
from signing_at_scale.completion.quality import MIN_QUALITY
from signing_at_scale.completion.signdict import matches_truth
from signing_at_scale.completion.tracks import hand_shapes
from signing_at_scale.metrics.pose import dtw_error
from signing_at_scale.motion.lexicon import MAX_SIGN_FRAMES, bundled_lexicon
from signing_at_scale.motion.trimming import active_hands

HEADER = ["face_x", "face_y", *(f"landmark_{axis}_{joint}" for joint in range(1, 43) for axis in "xy")]


def true_sign(word="Bruder"):
    """A whole pose that the completer's networks did not learn from."""
    return bundled_lexicon("gebaerdenlernen").find(word)[0].pose


def filmed(word="Bruder", size=(640, 480)):
    return pose_to_tracks(true_sign(word).placed((size[0] / 2, 220), 180, size))


def with_hands(tracks, change):
    hands = tracks.hands.copy()
    change(hands)
    return replace(tracks, hands=hands)


def same(first, second):
    return first.pose.points.shape == second.pose.points.shape and np.allclose(
        first.pose.points, second.pose.points, atol=1e-3
    )


def swap_slots(hands):
    hands[::3] = hands[::3, ::-1].copy()


def lose_the_left_hand_for_a_while(hands):
    hands[len(hands) // 3 : len(hands) // 2, LEFT] = np.nan


def find_the_right_hand_twice(hands):
    hands[8:11, LEFT] = hands[8:11, RIGHT] + 0.002


def collapse_the_right_hand(hands):
    hands[8:10, RIGHT] -= 0.9 * hand_shapes(hands[8:10, RIGHT])


@pytest.mark.parametrize(
    "change", [swap_slots, lose_the_left_hand_for_a_while, find_the_right_hand_twice, collapse_the_right_hand]
)
def test_damage_is_repaired(change):
    clean = complete_tracks(filmed())
    completed = complete_tracks(with_hands(filmed(), change))
    assert matches_truth(completed.pose, true_sign()) and completed.quality >= MIN_QUALITY
    assert dtw_error(completed.pose.points, clean.pose.points) < 0.03


def test_a_hand_that_is_never_seen_rests():
    completed = complete_tracks(with_hands(filmed("Papa"), lambda hands: hands[:, LEFT].fill(np.nan)))
    assert active_hands(completed.pose.points) == (False, True)


def test_what_is_no_sign_does_not_pass():
    tracks = filmed()
    noise = np.random.default_rng(0).random(tracks.hands.shape)
    upside_down = (1 - tracks.eye, 1 - tracks.hands)
    for eye, hands in [(tracks.eye, noise), upside_down, (tracks.eye[:1], tracks.hands[:1])]:
        completed = complete_tracks(HandTracks(eye, hands, aspect=4 / 3))
        assert completed.quality < MIN_QUALITY and np.isfinite(completed.pose.points).all()


def test_lists_zeros_and_frame_rates_do_not_matter():
    tracks = with_hands(filmed(), lose_the_left_hand_for_a_while)
    expected = complete_tracks(tracks)
    eye = tracks.eye.copy()
    eye[np.arange(len(eye)) % 3 > 0] = 0
    assert same(complete_tracks(HandTracks(tracks.eye.tolist(), tracks.hands.tolist())), expected)
    assert same(complete_tracks(replace(tracks, hands=np.nan_to_num(tracks.hands))), expected)
    assert same(complete_tracks(HandTracks(tracks.eye.repeat(2, 0), tracks.hands.repeat(2, 0), fps=50)), expected)
    assert dtw_error(complete_tracks(replace(tracks, eye=eye)).pose.points, expected.pose.points) < 0.02
    assert not np.isnan(eye).any(), "the caller's array was changed"


def test_a_wide_picture_is_recognised_and_an_upright_one_needs_its_aspect():
    assert matches_truth(complete_tracks(filmed(size=(854, 480))).pose, true_sign())
    upright = filmed(size=(480, 854))
    with pytest.raises(InputError, match="Give aspect"):
        complete_tracks(upright)
    assert same(complete_tracks(replace(upright, aspect=480 / 854)), complete_tracks(filmed()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda tracks: {"hands": tracks.hands[:, 0]}, "need a"),
        (lambda tracks: {"hands": tracks.hands[1:]}, "need a"),
        (lambda tracks: {"eye": None}, "need a"),
        (lambda tracks: {"hands": [[[0.1]], []]}, "array of numbers"),
        (lambda tracks: {"hands": 480 * tracks.hands}, "in pixels"),
        (lambda tracks: {"hands": np.inf * tracks.hands}, "infinite"),
        (lambda tracks: {"hands": 0 * tracks.hands}, "has a hand"),
        (lambda tracks: {"eye": 0 * tracks.eye}, "has an eye"),
        (lambda tracks: {"fps": 0}, "frames a second"),
        (lambda tracks: {"aspect": 640}, "aspect is a ratio"),
        (lambda tracks: {"shoulder_width": 180}, "shoulder_width is a ratio"),
    ],
)
def test_bad_tracks_are_refused_by_their_cause(changes, message):
    tracks = filmed()
    with pytest.raises(InputError, match=message):
        replace(tracks, **changes(tracks))


def lasting(frames):
    tracks = filmed()
    looped = np.arange(frames) % len(tracks.eye)
    return HandTracks(tracks.eye[looped], tracks.hands[looped])


def test_the_longest_sign_is_completed_in_little_memory():
    with pytest.raises(InputError, match="The limit is 30"):
        lasting(MAX_SIGN_FRAMES + 1)
    tracemalloc.start()
    completed = complete_tracks(lasting(MAX_SIGN_FRAMES))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(completed.pose) > 0.9 * MAX_SIGN_FRAMES and peak < 100e6


def test_the_networks_work_grows_with_the_length(monkeypatch):
    rows = []
    predict = MLP.predict
    monkeypatch.setattr(MLP, "predict", lambda self, x: rows.append(x.size) or predict(self, x))
    work = []
    for frames in (100, 400):
        rows.clear()
        complete_tracks(lasting(frames))
        work.append(sum(rows))
    assert work[1] == 4 * work[0]


def table(tracks, separator=";", missing=""):
    values = np.c_[tracks.eye, tracks.hands.reshape(len(tracks.eye), -1)]
    rows = [[missing if np.isnan(value) else f"{value:.6f}" for value in row] for row in values]
    return "".join(separator.join(row) + "\n" for row in [HEADER, *rows])


@pytest.mark.parametrize(
    "saved",
    [
        table,
        lambda tracks: table(tracks, ",", "nan"),
        lambda tracks: table(tracks, "\t", "NA"),
        lambda tracks: table(tracks, ",", "0"),
        lambda tracks: "\ufeffBruder\r\n\r\n" + table(tracks).upper().replace("\n", "\r\n"),
        lambda tracks: "".join(f"{number};{line}" for number, line in enumerate(table(tracks).splitlines(True))),
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, saved):
    tracks = with_hands(filmed(), lose_the_left_hand_for_a_while)
    (tmp_path / "Bruder.csv").write_bytes(saved(tracks).encode())
    assert same(complete_tracks(read_hand_tracks(tmp_path / "Bruder.csv")), complete_tracks(tracks))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "", "needs a header"),
        (lambda text: text.partition("\n")[2], "needs a header"),
        (lambda text: text.partition("\n")[0], "Bruder.csv: No frame"),
        (lambda text: text[:-100], r"line \d+: landmark_._\d+ is empty"),
        (lambda text: text.replace(".", ","), "line 2: face_x is '0,"),
    ],
)
def test_a_bad_table_is_refused_by_its_line(tmp_path, spoil, message):
    with pytest.raises(InputError, match="not a file"):
        read_hand_tracks(tmp_path / "Bruder.csv")
    (tmp_path / "Bruder.csv").write_text(spoil(table(filmed())))
    with pytest.raises(InputError, match=message):
        read_hand_tracks(tmp_path / "Bruder.csv")


def test_a_completed_sign_serves_in_a_users_lexicon(tmp_path):
    write_pose(complete_tracks(filmed()).pose, tmp_path / "Bruder.pose")
    (sign,) = Pipeline.load(lexicon=tmp_path).dictionary.resolve("BRUDER")
    assert sign.lexicon == tmp_path.name and sign.mouthing != "own"
    assert dtw_error(sign.points, true_sign().points) < 0.1


@pytest.mark.parametrize("word", ["Bruder", "Euro", "stolz", "Auto", "Baum"])
def test_real_tracks_pass_if_they_give_the_true_sign(data, word):
    completed = complete_tracks(read_hand_tracks(data / "signdict" / "landmarks" / f"{word}.csv"))
    is_good = word not in ("Auto", "Baum")
    assert (completed.quality >= MIN_QUALITY) == matches_truth(completed.pose, true_sign(word)) == is_good
