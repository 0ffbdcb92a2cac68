"""What the bundled FS-Net does to real dictionary signs, and that the released one still opens."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from signing_at_scale import Pipeline
from signing_at_scale.base.storage import restore, store
from signing_at_scale.data.corpus import Sentence, Timing
from signing_at_scale.evaluation.motion import without_frame_network
from signing_at_scale.motion.dictionary import Sign
from signing_at_scale.motion.fsnet import FSNetConfig
from signing_at_scale.motion.interpolation import Interpolated
from signing_at_scale.motion.lexicon import bundled_lexicons
from signing_at_scale.motion.producer import METHODS, REST_FRAMES, join
from signing_at_scale.motion.recipe import PRESETS, MotionConfig, train_fsnet
from signing_at_scale.motion.timing import SHORTEST, keep_probabilities, select_frames
from signing_at_scale.nn.runs import STATE
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.pose.body import reference_body
from signing_at_scale.pose.sequence import stretched
from signing_at_scale.pose.skeleton import HANDS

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
        replace(unknown(stretched(takes[number % len(takes)], frames)), spelled=spelled)
        for number, (frames, spelled) in enumerate(shapes)
    ]
    joined = join(signs, "fsnet", pipeline.fsnet, speed)
    assert np.diff(joined.bounds).min() >= SHORTEST and np.diff(joined.times).min() >= 0
    assert len(joined.points) == joined.bounds[-1] + REST_FRAMES and np.isfinite(joined.points).all()
    for start, length in zip(joined.sequence.starts, joined.sequence.lengths):
        assert ((joined.times >= start) & (joined.times <= start + length - 1)).sum() >= 2


def test_the_model_of_format_1_opens_whole_and_signs(tmp_path):
    command = ["git", "show", "b41f9c5:signing_at_scale/assets/fsnet.safetensors"]
    shown = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True)
    if shown.returncode:
        pytest.skip("needs the project's git history")
    path = tmp_path / "fsnet.safetensors"
    path.write_bytes(shown.stdout)

    released = Pipeline.load(fsnet=path, device="cpu")
    loaded = released.fsnet.state_dict()
    stored = load_file(path)
    assert loaded.keys() == stored.keys() and all(torch.equal(loaded[name], stored[name].float()) for name in stored)
    order = dict.fromkeys(name.split(".")[0] for name in loaded)  # by which a stored optimiser finds its weights
    assert list(order) == ["embedding", "gloss_encoder", "frame_encoder", "project", "keep", "durations"]
    (joined,) = released.sign_glosses("MORGEN SUED REGEN").production.sentences
    assert 3 * SHORTEST < len(joined.times) < len(keep_probabilities(released.fsnet, joined.sequence.signs))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_run_of_format_1_resumes_with_its_own_network(pipeline, tmp_path, preset):
    sentences = [Sentence("one", "", ("MORGEN", "REGEN"), (Timing("MORGEN", 0, 9), Timing("REGEN", 9, 24)))] * 3
    begun = MotionConfig(FSNetConfig(durations=preset == "default"), batch=4, quantile=0.53)
    train_fsnet(sentences, pipeline.dictionary, tmp_path, begun, Schedule(steps=2, device="cpu"))
    info, arrays = restore(tmp_path / STATE, "training state")
    for name in ("movement", "transitions"):
        del info["settings"]["configuration"]["model"][name]
    store(tmp_path / STATE, "training state", info, {name: array.copy() for name, array in arrays.items()})

    for steps in (4, 6):
        model = train_fsnet(sentences, pipeline.dictionary, tmp_path, PRESETS[preset], Schedule(steps, device="cpu"))
        assert model.config == begun.model and model.record["steps"] == steps
