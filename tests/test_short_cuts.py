"""The CPU's short cuts paint what the plain generator paints, for any checkpoint and on any x86 instruction set."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from importlib.util import find_spec
from itertools import count

import numpy as np
import pytest
import torch
from torch import nn

from signing_at_scale.base.devices import has_fast_int8
from signing_at_scale.base.files import asset
from signing_at_scale.base.storage import restore
from signing_at_scale.evaluation.letters import read_back
from signing_at_scale.evaluation.timing import AVX2_ALONE
from signing_at_scale.motion.alphabet import build_alphabet
from signing_at_scale.motion.fingerspelling import letters, spell
from signing_at_scale.pose.sequence import Pose
from signing_at_scale.pose.skeleton import HANDS
from signing_at_scale.video.generator import Generator, GeneratorConfig
from signing_at_scale.video.quantisation import Int8Convolution
from signing_at_scale.video.renderer import Renderer
from signing_at_scale.video.styles import SignGAN
from signing_at_scale.video.threads import in_parallel
from signing_at_scale.video.unet import UNetConfig

needs_int8 = pytest.mark.skipif(not has_fast_int8(torch.device("cpu")), reason="needs an x86 CPU with AVX2")
POSE = Pose.certain(spell("b")[:1])


@pytest.fixture(scope="module")
def full():
    return SignGAN.load(asset("signgan.safetensors"))


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def painted(renderer, side, pose=POSE):
    return np.array(list(renderer.frames(pose, renderer.style(), side)[0]), dtype=int)


@pytest.mark.parametrize("side", [256, 512])
def test_the_default_is_close_to_the_plain_generator(full, side):
    difference = np.abs(painted(Renderer.load(device="cpu"), side) - painted(Renderer(full, "cpu", plain=True), side))
    assert difference.mean() < 1.2 and np.percentile(difference, 99) < 12


def test_a_generator_that_never_learned_the_smaller_size_gets_no_windows(full):
    torch.manual_seed(0)
    small = UNetConfig(2, (8, 8), 8, 1)
    generator = Generator(GeneratorConfig("sketch", 128, small, small, small))
    nn.init.constant_(generator.body.fine_head[1].bias, -1)
    own = replace(full, generator=generator)
    assert np.abs(painted(Renderer(own, "cpu"), 256) - painted(Renderer(own, "cpu", plain=True), 256)).max() <= 3


def test_a_cpu_with_bfloat16_uses_it_with_the_other_short_cuts(full, monkeypatch):
    torch.manual_seed(0)
    small = UNetConfig(2, (8, 8), 8, 1)
    generator = Generator(GeneratorConfig("sketch", 128, small, small, small))
    for network in (generator.body, generator.face, generator.hand):
        nn.init.normal_(network.head[1].weight, std=0.02)
        nn.init.normal_(network.fine_head[1].weight, std=0.02)
    own = replace(full, generator=generator)
    pose = Pose.certain(spell("ab"))
    monkeypatch.setattr("signing_at_scale.video.renderer.has_fast_int8", lambda _: False)
    monkeypatch.setattr("signing_at_scale.video.renderer.has_fast_bfloat16", lambda _: False)
    in_float32 = painted(Renderer(own, "cpu"), 256, pose)
    monkeypatch.setattr("signing_at_scale.video.renderer.has_fast_int8", lambda _: True)
    monkeypatch.setattr("signing_at_scale.video.renderer.has_fast_bfloat16", lambda _: True)
    renderer = Renderer(own, "cpu")
    assert renderer.short_cuts and renderer.dtype == torch.bfloat16 and not renderer.quantised
    assert 0 < np.abs(painted(renderer, 256, pose) - in_float32).mean() < 1


def test_a_resting_hand_is_painted_once_and_looks_the_same(monkeypatch):
    renderer = Renderer.load(device="cpu")
    pose = Pose.certain(spell("ab"))
    squares = []
    renderer.generator.hand.register_forward_pre_hook(lambda _, inputs: squares.append(len(inputs[0])))
    remembered = painted(renderer, 256, pose)
    assert sum(squares) <= len(pose) + 2
    monkeypatch.setattr("signing_at_scale.video.resting.resting_frame", lambda _: None)
    assert np.percentile(np.abs(painted(renderer, 256, pose) - remembered), 99.9) <= 8


def test_hands_outside_the_picture_are_no_error():
    points = Pose.certain(spell("b")[:1]).framed().points.copy()
    points[:, HANDS[1], 0] -= 900
    renderer = Renderer.load(device="cpu")
    frames, _ = renderer.frames(replace(POSE, points=points, size=(512, 512)), renderer.style(), retarget=False)
    assert next(frames).shape == (512, 512, 3)


def test_frames_do_not_depend_on_the_number_of_threads(two_threads):
    renderer = Renderer.load(device="cpu")
    pose = Pose.certain(spell("ab"))
    with_two = painted(renderer, 256, pose)
    torch.set_num_threads(1)
    assert np.array_equal(painted(renderer, 256, pose), with_two)


@needs_int8
@pytest.mark.parametrize("level", [0.0, 3.0, -3.0])
def test_constant_features_keep_their_value(level):
    torch.manual_seed(0)
    layer = nn.Conv2d(8, 8, 3, padding=1).requires_grad_(False)
    features = torch.full((1, 8, 6, 6), level)
    assert torch.allclose(Int8Convolution(layer)(features), layer(features), atol=0.05)


LARGEST_SUMS = """
import torch
from signing_at_scale.video.quantisation import Int8Convolution
layer = torch.nn.Conv2d(32, 16, 3, bias=False)
torch.nn.init.ones_(layer.weight)
print(float(Int8Convolution(layer)(torch.ones(1, 32, 8, 8)).min()))
"""


@needs_int8
def test_the_largest_sums_do_not_saturate_without_vnni():
    command = [sys.executable, "-c", LARGEST_SUMS]
    result = subprocess.run(command, env=os.environ | AVX2_ALONE, capture_output=True, text=True, check=True)
    assert float(result.stdout) == pytest.approx(32 * 9, rel=1e-3)


def test_workers_stay_few_jobs_ahead_and_end_with_their_reader(two_threads):
    before = threading.active_count()
    done = []
    results = in_parallel(done.append, count())
    next(results)
    results.close()
    assert len(done) <= 3 and threading.active_count() == before and torch.get_num_threads() == 2


def test_a_workers_error_reaches_the_reader(two_threads):
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda number: 1 / number, [2, 1, 0, 3]))


@pytest.mark.parametrize(("letter", "hanging"), [("m", [1, 2, 3]), ("n", [1, 2]), ("q", [1])])
def test_the_right_fingers_hang_down(letter, hanging):
    hand = letters()[letter][0, 2:]
    drops = {finger: hand[4 + 4 * finger, 1] - hand[1 + 4 * finger, 1] for finger in range(1, 5)}
    assert [finger for finger, drop in drops.items() if drop > 0.25] == hanging


def test_the_bundled_alphabet_is_what_its_command_builds(data, tmp_path):
    build_alphabet(data / "gebaerdenlernen" / "poses", tmp_path / "alphabet.safetensors")
    built = restore(tmp_path / "alphabet.safetensors", "alphabet")[1]
    assert built.keys() == letters().keys()
    assert all(np.allclose(built[letter], points, atol=1e-4) for letter, points in letters().items())


@pytest.mark.skipif(not find_spec("mediapipe"), reason="MediaPipe reads the letters back")
def test_letters_that_look_alike_are_told_apart_after_rendering(opencv):
    renderer = Renderer.load(device="cpu")
    assert read_back("mnuv", renderer, renderer.style(), 512) == "mnuv"
