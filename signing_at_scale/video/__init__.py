"""A pose to photo-realistic frames (section 3.3 of the paper)."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "SignGAN": "styles",
    "Renderer": "renderer",
    "Generator": "generator",
    "GeneratorConfig": "generator",
    "UNetConfig": "unet",
    "MultiScaleDiscriminator": "discriminators",
    "hand_keypoint_loss": "keypoint_loss",
    "KeypointDiscriminator": "keypoint_loss",
    "train_signgan": "recipe",
    "VideoConfig": "presets",
    "LossWeights": "presets",
    "Loss": "own_losses",
    "AdversarialLoss": "own_losses",
    "Pack": "pack",
    "toy_pack": "toy",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
