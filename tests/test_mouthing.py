"""Which mouthing a sign gets, what a made one looks like, and blinks beside the grammar of the face."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signing_at_scale.motion.lexicon import DGS, Entry
from signing_at_scale.motion.lips import LIPS, extract_lips, mouth_opening, mouth_widening, replace_lips
from signing_at_scale.motion.liveliness import BLINK, MIN_BLINK_INTERVAL, blink_starts
from signing_at_scale.motion.mouth_fitting import fit_mouth_shapes, real_mouthings
from signing_at_scale.motion.mouthing import (
    BORROWED,
    MADE,
    OWN,
    add_mouthing,
    bundled_mouth_shapes,
    lip_correlation,
    make_mouthing,
    mouth_across_signs,
)
from signing_at_scale.motion.nonmanuals import SHAKE_ANGLE, Marker, Span, add_markers
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.sequence import Pose
from signing_at_scale.pose.skeleton import CONTOURS, FACE, MANUAL
from signing_at_scale.video.renderer import prepare_pose


def still(frames=30):
    return reference_body().points[None].repeat(frames, axis=0)


def take(gloss, says=None, language=DGS, words=(), face=True, frames=30):
    """A synthetic take, whose mouth is livelier than a made one."""
    points = replace_lips(still(frames), 1.5 * bundled_mouth_shapes().say(says, frames)) if says else still(frames)
    pose = Pose.certain(points)
    pose.confidence[:, FACE] = face
    return Entry(gloss, words, language, "", lambda: pose)


@pytest.mark.parametrize(
    ("entry", "word", "others", "source"),
    [
        (take("AUTO", "Auto"), "AUTO", [], OWN),
        (take("ZEHN", "zehn"), "10", [], OWN),
        (take("SIGN_7", "Auto", words=("Auto",)), "SIGN_7", [], OWN),
        (take("AUTO"), "AUTO", [], MADE),
        (take("AUTO", face=False), "AUTO", [take("AUTO"), take("AUTO", "Auto", frames=44)], BORROWED),
        (take("AUTO", face=False), "AUTO", [take("AUTO", "Opa")], MADE),
        (take("AUTO", face=False), "AUTO", [take("AUTO", "Auto", "ase")], MADE),
        (take("BRUDER", "Bruder", words=("Bruder", "Schwester")), "SCHWESTER", [], MADE),
        (take("CAR", language="ase"), "CAR", [take("CAR", "Kar", "ase")], OWN),
        (take("CAR", language="ase", face=False), "CAR", [take("CAR", "Kar")], OWN),
        (take("CAR", language="ase", face=False), "CAR", [take("CAR", "Kar", "ase")], BORROWED),
        (take("IX", face=False), "IX", [], OWN),
    ],
)
def test_the_mouthing_that_a_take_gets(entry, word, others, source):
    before = entry.points.copy()
    points, chosen = add_mouthing(entry, word, others)
    assert chosen == source and np.array_equal(entry.points, before)
    assert np.array_equal(np.delete(points, LIPS, axis=1), np.delete(before, LIPS, axis=1))
    assert np.array_equal(points, before) == (source == OWN)
    if source != OWN:
        liveliness = 1.5 if source == BORROWED else 1
        assert np.abs(extract_lips(points) - liveliness * bundled_mouth_shapes().say(word, 30)).mean() < 3e-4


def test_made_mouths_do_what_the_sounds_demand():
    say = bundled_mouth_shapes().say
    papa = mouth_opening(say("Papa", 30))
    assert papa[14:22].min() < 0.3 * min(papa[:14].max(), papa[22:].max())
    assert mouth_widening(say("Kuh", 30))[:20].max() < mouth_widening(say("Kino", 30))[:10].min() - 0.008


def test_a_number_is_said_across_its_signs():
    parts = mouth_across_signs([still(20), still(26)], "21")
    assert list(map(len, parts)) == [20, 26]
    assert np.array_equal(np.concatenate(parts), make_mouthing(still(46), "einundzwanzig"))


@given(st.text(max_size=30) | st.text("0123456789aeh-+", max_size=30), st.integers(1, 60))
def test_any_text_gives_a_possible_mouth(word, frames):
    lips = extract_lips(make_mouthing(still(frames), word))
    assert len(lips) == frames and np.abs(lips).max() < 0.05 and mouth_opening(lips).min() > -1e-3


def test_the_mouth_follows_a_turning_head_and_survives_retargeting(pipeline):
    shaken = add_markers(still(), [Span(Marker.HEAD_SHAKE, 0, 30)])
    made = bundled_mouth_shapes().say("Schokolade", 30)
    pose = Pose.certain(make_mouthing(shaken, "Schokolade")).framed()
    for style in pipeline.renderer.styles.values():
        shown = extract_lips(Pose.concatenated(prepare_pose(pose, style, 512)).normalised().points)
        assert lip_correlation(shown, made) > 0.95
        assert np.ptp(mouth_opening(shown)) == pytest.approx(np.ptp(mouth_opening(made)), rel=0.25)


@given(st.integers(1, 600), st.integers(0, 600), st.integers(1, 200))
def test_blinks_fit_the_sentence_and_avoid_a_question(frames, start, length):
    question = range(start, start + length)
    starts = blink_starts(frames, [question])
    blinking = {first + step for first in starts for step in range(len(BLINK))}
    assert blinking <= set(range(frames)) - set(question)
    assert np.all(np.diff(starts) >= MIN_BLINK_INTERVAL)
    assert abs(len(blink_starts(frames)) - frames / 75) <= 1


def test_a_sentence_blinks_and_sways_without_changing_its_hands_or_its_head_shake():
    points = add_markers(still(150), [Span(Marker.HEAD_SHAKE, 50, 100)])
    assert np.array_equal(points, add_markers(still(150), [Span(Marker.HEAD_SHAKE, 50, 100)]))
    assert np.array_equal(points[:, MANUAL], still(150)[:, MANUAL])
    eye = CONTOURS["left eye"]
    lids = np.linalg.norm(points[:, eye[4]] - points[:, eye[12]], axis=-1)
    assert np.flatnonzero(lids < 0.5 * lids[0]).tolist() == [69, 70, 139, 140]
    across = points[:, eye[0]] - points[:, CONTOURS["right eye"][0]]
    turn = np.arctan2(across[:, 2], across[:, 0])
    assert [turn[54:96].min(), turn[54:96].max()] == pytest.approx([-SHAKE_ANGLE, SHAKE_ANGLE], rel=0.02)
    assert np.radians(1) < np.abs(turn[:50]).max() < np.radians(2.5)


def test_the_bundled_shapes_are_those_of_the_data(data):
    assert np.allclose(fit_mouth_shapes(real_mouthings()).offsets, bundled_mouth_shapes().offsets, atol=0.004)


def test_the_lexicon_can_be_searched(run):
    def found(text):
        return list(
            dict.fromkeys(row["gloss"] for row in json.loads(run("lexicon", "list", "--search", text, "--json").out))
        )

    assert found("tag")[0] == "TAG" and "MONTAG" in found("tag")
    assert found("Möhre")[0] == found("mo\u0308hre")[0] == "MOEHRE"
    assert "ARZT" in found("doktor")
    assert found("d*stag") == ["DIENSTAG", "DONNERSTAG"]
    assert found("[a-z]") == []
    result = run("lexicon", "list", "--search", "xyzzy")
    assert (result.status, result.out) == (0, "") and "No gloss or word matches 'xyzzy'" in result.err
