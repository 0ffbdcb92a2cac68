"""What FS-Net does to real dictionary signs, calling it directly, and that the released one still opens."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from signing_at_scale import FSNet, InputError, Pipeline, Pose
from signing_at_scale.base.migration import migrate
from signing_at_scale.base.storage import restore, store
from signing_at_scale.data.corpus import Sentence, Timing
from signing_at_scale.evaluation.motion import without_frame_network
from signing_at_scale.motion.dictionary import Sign
from signing_at_scale.motion.fsnet import COUNTER_WIDTH, SKELETON_WIDTH, FSNetConfig
from signing_at_scale.motion.interpolation import Interpolated
from signing_at_scale.motion.lexicon import bundled_lexicons
from signing_at_scale.motion.producer import METHODS, REST_FRAMES, join
from signing_at_scale.motion.recipe import PRESETS, MotionConfig, train_fsnet
from signing_at_scale.motion.timing import MIN_SIGN_FRAMES, keep_probabilities, select_frames
from signing_at_scale.nn.runs import STATE
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.sequence import stretch_to
from signing_at_scale.pose.skeleton import HANDS, MANUAL

(SIGNDICT,) = (lexicon for lexicon in bundled_lexicons() if lexicon.name == "signdict")
HOLD = 20


def unknown(points):
    return Sign("XYLOFON", points, "mine", "und")


@pytest.fixture(scope="module")
def takes():
    return [entry.points for entry in SIGNDICT.entries[::70]]


def test_an_added_hold_is_dropped_and_not_sped_up(pipeline, takes):
    def share_in_hold(model, points):
        held = np.concatenate([points, points[-1:].repeat(HOLD, axis=0)])
        return np.mean(join([unknown(held)], "fsnet", model).times >= len(points))

    ours = np.mean([share_in_hold(pipeline.fsnet, points) for points in takes])
    even = np.mean([share_in_hold(without_frame_network(pipeline.fsnet), points) for points in takes])
    assert ours < 0.8 * even


def test_a_new_compound_gets_more_frames_than_its_first_part(pipeline, takes):
    def frames(*parts):
        signs = [
            *pipeline.dictionary.resolve("MORGEN"),
            unknown(np.concatenate(parts)),
            *pipeline.dictionary.resolve("REGEN"),
        ]
        return np.diff(join(signs, "fsnet", pipeline.fsnet).bounds)[1]

    pairs = list(zip(takes, takes[1:]))
    assert np.mean([frames(first, second) / frames(first) for first, second in pairs]) > 1.25


def test_a_transition_lasts_longer_over_a_longer_way(pipeline):
    def transition_frames(distance):
        here = reference_body().points[None].repeat(30, axis=0)
        there = here.copy()
        there[:, HANDS[1], 0] += distance
        sequence = Interpolated([unknown(here), unknown(there)])
        times = select_frames(pipeline.fsnet, sequence, counts=np.array([24, 24])).times
        return ((times > 29) & (times < sequence.starts[1])).sum()

    assert transition_frames(0) < transition_frames(0.5) < transition_frames(1)


def test_every_method_rests_alike(pipeline):
    for method in METHODS:
        signed = pipeline.sign_glosses("MORGEN REGEN", method)
        first, last = signed.report["signs"]
        assert first["start"] == signed.report["frames"] - last["end"] == REST_FRAMES
        assert np.allclose(signed.production.pose.points[[0, -1]], reference_body().points, atol=0.02)


@given(st.lists(st.tuples(st.integers(1, 90), st.booleans()), min_size=1, max_size=45), st.floats(0.5, 2))
def test_takes_of_any_length_are_shown_in_order(pipeline, takes, shapes, speed):
    signs = [
        replace(unknown(stretch_to(takes[number % len(takes)], frames)), spelled=spelled)
        for number, (frames, spelled) in enumerate(shapes)
    ]
    joined = join(signs, "fsnet", pipeline.fsnet, speed)
    assert np.diff(joined.bounds).min() >= MIN_SIGN_FRAMES and np.diff(joined.times).min() >= 0
    assert len(joined.points) == joined.bounds[-1] + REST_FRAMES and np.isfinite(joined.points).all()
    for start, length in zip(joined.sequence.starts, joined.sequence.lengths):
        assert ((joined.times >= start) & (joined.times <= start + length - 1)).sum() >= 2


def untrained(**settings):
    """The paper's network, with scores that differ between frames."""
    torch.manual_seed(0)
    model = FSNet(["MORGEN", "SCHNEE"], FSNetConfig(**settings)).eval()
    torch.nn.init.normal_(model.keep.weight, std=0.1)
    return model


@pytest.mark.parametrize("make_model", [FSNet.load, untrained])
@pytest.mark.parametrize("speed", [1, 1.5])
def test_a_direct_call_gives_what_the_pipeline_gives(pipeline, make_model, speed):
    model = make_model()
    glosses = ["MORGEN", "ABEND", "SCHNEE"]
    signs = [pipeline.dictionary.resolve(gloss)[0] for gloss in glosses]
    continuous = [sign.gloss for sign in signs if sign.continuous]
    assert 0 < len(continuous) < len(signs)
    pose = model.coarticulate(glosses, [Pose.certain(sign.points) for sign in signs], speed, continuous)

    (joined,) = Pipeline.load(fsnet=model).sign_glosses(glosses, speed=speed).production.sentences
    assert np.array_equal(pose.points[:, MANUAL], joined.points[REST_FRAMES:-REST_FRAMES, MANUAL])


def test_a_direct_call_takes_pixels_at_another_frame_rate(pipeline):
    take = Pose.certain(SIGNDICT.find("SCHNEE")[0].points)
    filmed = Pose.certain(take.points.repeat(2, axis=0), fps=50).framed()
    expected, pose = (pipeline.fsnet.coarticulate(["SCHNEE"], [sign]) for sign in (take, filmed))
    assert len(pose) == len(expected) and np.abs(pose.points - expected.points)[..., :2].mean() < 0.02


STILL = Pose.certain(reference_body().points[None].repeat(10, axis=0))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (([], []), "one gloss or more"),
        (("A", [STILL]), "a list"),
        ((["A", "B"], [STILL]), "got 1 for 2"),
        ((["A"], [STILL.points]), "must be a Pose"),
        ((["A"], [STILL[:0]]), "no frames"),
        ((["A"], [Pose.certain(STILL.points * np.nan)]), "NaN"),
        ((["A"], [STILL], 0), "speed"),
    ],
)
def test_a_direct_call_names_bad_input(pipeline, arguments, cause):
    with pytest.raises(InputError, match=cause):
        pipeline.fsnet.coarticulate(*arguments)


@pytest.mark.parametrize("part", ["counters", "gloss_embedding", "cross_attention"])
def test_a_part_that_is_switched_off_has_no_effect(pipeline, part):
    def changes_scores(model):
        batch = model.make_batch([Interpolated(pipeline.dictionary.resolve("SCHNEE"))])
        before = model(batch)
        if part == "counters":
            batch["counters"] += 1
        elif part == "gloss_embedding":
            model.project.weight.data[:, SKELETON_WIDTH:-COUNTER_WIDTH] += 1
        else:
            model.gloss_encoder.norm.bias.data += 1
        return not torch.equal(before, model(batch))

    assert changes_scores(untrained()) and not changes_scores(untrained(**{part: False}))


def test_the_model_of_format_1_opens_whole_and_signs(tmp_path):
    command = ["git", "show", "b41f9c5:signing_at_scale/assets/fsnet.safetensors"]
    shown = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True)
    if shown.returncode:
        pytest.skip("needs the project's git history")
    path = tmp_path / "fsnet.safetensors"
    path.write_bytes(shown.stdout)

    released = Pipeline.load(fsnet=path, device="cpu")
    loaded = released.fsnet.state_dict()
    stored = migrate(load_file(path), version=1)
    assert loaded.keys() == stored.keys() and all(np.array_equal(loaded[name], stored[name]) for name in stored)
    order = dict.fromkeys(name.split(".")[0] for name in loaded)  # by which a stored optimiser finds its weights
    assert list(order) == ["embedding", "gloss_encoder", "frame_encoder", "project", "keep", "durations"]
    (joined,) = released.sign_glosses("MORGEN SUED REGEN").production.sentences
    assert 3 * MIN_SIGN_FRAMES < len(joined.times) < len(keep_probabilities(released.fsnet, joined.sequence.signs))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_run_of_format_1_resumes_with_its_own_network(pipeline, tmp_path, preset):
    sentences = [Sentence("one", "", ("MORGEN", "REGEN"), (Timing("MORGEN", 0, 9), Timing("REGEN", 9, 24)))] * 3
    batch = {"paper": 8, "default": 4}[preset]
    begun = MotionConfig(FSNetConfig(durations=preset == "default"), batch=batch, quantile=0.53)
    train_fsnet(sentences, pipeline.dictionary, tmp_path, begun, Schedule(steps=2, device="cpu"))
    info, arrays = restore(tmp_path / STATE, "training state")
    for name in ("movement", "transitions"):
        del info["settings"]["configuration"]["model"][name]
    info["settings"]["corpus"] -= 1  # it left out the signs of sentences without timings
    store(tmp_path / STATE, "training state", info, {name: array.copy() for name, array in arrays.items()})

    for steps in (4, 6):
        model = train_fsnet(sentences, pipeline.dictionary, tmp_path, PRESETS[preset], Schedule(steps, device="cpu"))
        assert model.config == begun.model and model.record["steps"] == steps
