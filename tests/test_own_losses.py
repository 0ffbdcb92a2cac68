"""Adding a loss to SignGAN, the public hand keypoint loss, and calling a trained SignGAN."""

import json
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torchvision.models.vgg import make_layers

from signing_at_scale import InputError, Pose, SignGAN, train_signgan
from signing_at_scale.base.storage import restore
from signing_at_scale.baselines.video import train_video_baseline
from signing_at_scale.motion.fingerspelling import spell
from signing_at_scale.nn.runs import STATE, stored_run
from signing_at_scale.nn.schedule import Schedule
from signing_at_scale.nn.trainer import Trainer
from signing_at_scale.pose.skeleton import HANDS
from signing_at_scale.video.examples import Examples
from signing_at_scale.video.generator import Generator
from signing_at_scale.video.hands import HandEstimator, load_hand_estimator
from signing_at_scale.video.keypoint_loss import KeypointDiscriminator, crop_hands, hand_keypoint_loss
from signing_at_scale.video.objective import Objective
from signing_at_scale.video.own_losses import AdversarialLoss, Loss
from signing_at_scale.video.perceptual import FIRST_THREE_STAGES, FOURTH_STAGE, PerceptualLoss
from signing_at_scale.video.pixels import from_bytes, from_conditioning
from signing_at_scale.video.presets import LossWeights
from signing_at_scale.video.renderer import Renderer
from signing_at_scale.video.toy import TOY_CONFIG, toy_pack
from signing_at_scale.video.views import views_of

needs_mediapipe = pytest.mark.skipif(not find_spec("mediapipe"), reason="the hand estimator's weights are MediaPipe's")
POSE = Pose.certain(spell("ab")[:3])
SCHEDULE = Schedule(steps=4, warmup=1, device="cpu")
BALANCED = replace(TOY_CONFIG, balance=True)


@pytest.fixture(scope="module")
def pack(opencv):
    return toy_pack(POSE)


def edges(generated, real):
    return functional.l1_loss(generated.diff(dim=-1), real.diff(dim=-1))


def skin():
    return nn.Conv2d(3, 1, 4, stride=4)


class LearnedScale(nn.Module):
    """L1 as the likelihood of a Laplace distribution, whose scale is learned."""

    def __init__(self):
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(()))

    def forward(self, generated, real):
        return functional.l1_loss(generated, real) / self.log_scale.exp() + self.log_scale


class Hinge(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.scores = nn.Conv3d(3, 1, (1, 4, 4))  # five dimensions, which have no channels-last layout

    def forward(self, generated, real):
        return -self.scores(generated[:, :, None]).mean()

    def discriminator_loss(self, generated, real):
        return (1 - self.scores(real[:, :, None])).relu().mean() + (
            1 + self.scores(generated[:, :, None])
        ).relu().mean()


def every_kind():
    return [edges, Loss(LearnedScale(), 0.5, "hands"), Loss(Hinge(), 0.1), AdversarialLoss(skin, 0.1, "face")]


def state_of(folder):
    return restore(folder / STATE, "training state")[1]


@pytest.mark.parametrize("config", [TOY_CONFIG, BALANCED], ids=["weighted", "balanced"])
def test_own_losses_are_logged_trained_and_resumed(pack, tmp_path, monkeypatch, config):
    losses = every_kind()
    train_signgan(pack, tmp_path / "unbroken", config, SCHEDULE, losses=losses)
    logged = json.loads((tmp_path / "unbroken" / "log.jsonl").read_text())
    assert {"frame pixel", "frame matching", "edges", "LearnedScale", "Hinge", "skin"} <= logged.keys()
    assert logged["Hinge discriminator"] == pytest.approx(2, abs=0.5) and "edges discriminator" not in logged
    assert losses[1].function.log_scale < 0  # the errors are smaller than its first scale of 1
    assert not torch.equal(losses[2].function.scores.weight, Hinge().scores.weight)

    advance = Trainer.advance

    def dying(trainer, batch):
        if trainer.step == 1:
            raise KeyboardInterrupt
        return advance(trainer, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "advance", dying)
        train_signgan(pack, tmp_path / "broken", config, replace(SCHEDULE, save_seconds=0), losses=every_kind())
    assert stored_run(tmp_path / "broken")["step"] == 1
    train_signgan(pack, tmp_path / "broken", config, SCHEDULE, losses=every_kind())
    np.testing.assert_equal(state_of(tmp_path / "broken"), state_of(tmp_path / "unbroken"))


def test_an_own_loss_steers_the_generator(pack, tmp_path):
    def darkness(generated, real):
        return generated.mean()

    usual = train_signgan(pack, tmp_path / "usual", TOY_CONFIG, SCHEDULE)
    dark = train_signgan(pack, tmp_path / "dark", TOY_CONFIG, SCHEDULE, losses=[Loss(darkness, weight=100)])
    assert dark.styles["toy"].image.mean() < usual.styles["toy"].image.mean() - 5


@pytest.mark.parametrize(
    ("first", "second"),
    [([], [edges]), ([edges], []), ([edges], [Loss(edges, 2)]), ([edges], [Loss(edges, view="face")])],
)
def test_a_run_is_not_resumed_with_other_losses(pack, tmp_path, first, second):
    train_signgan(pack, tmp_path, TOY_CONFIG, replace(SCHEDULE, steps=1), losses=first)
    with pytest.raises(InputError, match="another configuration"):
        train_signgan(pack, tmp_path, TOY_CONFIG, replace(SCHEDULE, steps=1), losses=second)


@pytest.mark.parametrize(
    ("make_losses", "cause"),
    [
        (lambda: edges, "as a list"),
        (lambda: [(edges, 2)], "is a function"),
        (lambda: [LearnedScale], "is a function"),
        (lambda: [edges, edges], "its own name"),
        (lambda: [Loss(edges, "hands")], "must be a number"),
        (lambda: [Loss(edges, name="a.b")], "full stop"),
        (lambda: [Loss(edges, view="feet")], "frame, face, hands"),
        (lambda: [lambda generated, real: generated - real], "one number"),
        (lambda: [lambda generated, real: real.mean()], "no gradient"),
        (lambda: [AdversarialLoss(skin())], "makes the discriminator"),
        (lambda: [AdversarialLoss(skin, matching=1)], "only scores"),
    ],
)
def test_a_bad_loss_is_named(pack, tmp_path, make_losses, cause):
    with pytest.raises(InputError, match=cause):
        train_signgan(pack, tmp_path, TOY_CONFIG, SCHEDULE, losses=make_losses())


@pytest.mark.parametrize(("weights", "cause"), [({"perceptual": 1}, "VGG"), ({"keypoint": 1}, "hand estimator")])
def test_a_toy_pack_says_what_it_lacks(pack, tmp_path, weights, cause):
    with pytest.raises(InputError, match=cause):
        train_signgan(pack, tmp_path, replace(TOY_CONFIG, views={"hands": LossWeights(**weights)}), SCHEDULE)


def test_a_baseline_takes_own_losses_beside_its_own(pack, tmp_path):
    train_video_baseline("stoll", pack, tmp_path, side=64, batch=1, schedule=replace(SCHEDULE, steps=2), losses=[edges])
    assert {"frame pixel", "frame adversarial", "edges"} <= json.loads((tmp_path / "log.jsonl").read_text()).keys()
    assert stored_run(tmp_path)["settings"]["recipe"] == "Stoll"
    assert not any(".scales.1." in name for name in state_of(tmp_path))  # its discriminator replaced the usual one


def test_a_loss_with_a_built_in_name_takes_its_place():
    own = Loss(edges, name="frame pixel")
    objective = Objective(TOY_CONFIG, Generator(TOY_CONFIG.generator), {}, HandEstimator([], {}), [own])
    assert list(objective.losses) == ["frame pixel", "frame adversarial"] and objective.losses["frame pixel"] is own


@pytest.mark.parametrize("deep", [False, True])
def test_the_perceptual_loss_grows_with_the_difference(deep):
    torch.manual_seed(0)
    layers = make_layers(list(FIRST_THREE_STAGES + FOURTH_STAGE)).state_dict()
    random_weights = {name: 2.5 * weight.numpy() for name, weight in layers.items()}
    random_weights |= {name: np.zeros_like(bias) for name, bias in random_weights.items() if bias.ndim == 1}
    loss = PerceptualLoss(random_weights, deep)
    picture, noise = torch.rand(2, 1, 3, 16, 16)
    assert loss(picture, picture) < 1e-4 < loss(picture + noise / 4, picture) < loss(picture + noise, picture)


@needs_mediapipe
def test_trainings_keypoint_loss_is_the_public_one_and_reaches_only_the_generator(pack):
    torch.manual_seed(0)
    config = replace(TOY_CONFIG, views={"hands": LossWeights(keypoint=1)}, keypoint_distance=5)
    batch = Examples(pack.clips, "sketch", config.sides, batch=1)(0, np.random.default_rng(0))
    generator = Generator(config.generator)
    objective = Objective(config, generator, {}, load_hand_estimator())
    pose = from_conditioning(batch["pose"])
    style, real = torch.rand(2, 1, 3, 64, 64)
    views = views_of(generator(pose, style, batch["centres"]), real, pose, style, batch)
    selected = objective.select(views)

    last_layer = generator.body.head[1].weight
    objective.discriminator_losses(selected)["hands keypoint discriminator"].backward()
    assert last_layer.grad is None
    total, _ = objective.generator_loss(views, selected)
    total.backward()
    assert last_layer.grad.abs().sum() > 0

    hands = views["hands"]
    crops = [crop_hands(pictures, hands.joints, 0.28 * 64) for pictures in (hands.generated, hands.real)]
    public = hand_keypoint_loss(*crops, objective.networks["hands keypoint"], found=batch["hands"], distance_weight=5)
    assert public.item() == pytest.approx(total.item(), rel=1e-4)


@needs_mediapipe
def test_the_keypoint_loss_tells_another_letter_from_a_darker_picture():
    renderer = Renderer.load(device="cpu")
    letters = Pose.certain(np.stack([spell(letter)[0] for letter in "ab"]))
    pictures, shown = renderer.frames(letters, renderer.style(), 256)
    a, b = from_bytes(torch.tensor(np.stack(list(pictures)))).split(1)
    joints = torch.tensor(shown.points[:1, HANDS[1], :2])
    assert hand_keypoint_loss(a, a, joints=joints) == 0
    assert hand_keypoint_loss(b, a, joints=joints) > 5 * hand_keypoint_loss(a - 0.1, a, joints=joints)


def test_a_hand_that_was_not_found_does_not_count():
    generated, real = torch.rand(2, 3, 21, 2)
    discriminator = KeypointDiscriminator()
    masked = hand_keypoint_loss(generated, real, discriminator, found=torch.tensor([1, 1, 0]), distance_weight=1)
    assert torch.isclose(masked, hand_keypoint_loss(generated[:2], real[:2], discriminator, distance_weight=1))


@pytest.mark.parametrize(
    ("pictures", "joints", "cause"),
    [
        (torch.zeros(1, 64, 64, 3), None, "from -1 to 1"),
        (torch.zeros(1, 3, 64, 64, dtype=torch.uint8), None, "from -1 to 1"),
        (torch.zeros(1, 3, 48, 64), torch.zeros(1, 21, 2), "square"),
        (torch.zeros(1, 3, 64, 64), torch.zeros(1, 21, 3), "joints must have"),
    ],
)
def test_bad_hands_are_named(pictures, joints, cause):
    with pytest.raises(InputError, match=cause):
        hand_keypoint_loss(pictures, pictures, joints=joints)


def test_a_signgan_is_called_as_the_renderer_paints():
    signgan = SignGAN.load()
    renderer = Renderer.load(device="cpu")
    expected, _ = renderer.frames(POSE, renderer.style("blue-top"), 256)
    assert np.array_equal(signgan(POSE, style="blue-top", size=256, device="cpu"), np.stack(list(expected)))
    with pytest.raises(InputError, match="paints a Pose"):
        signgan(POSE.points)
