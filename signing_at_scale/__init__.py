"""German text to sign language video: an open companion to Signing at Scale (CVPR 2022).

The names below load on first use, so importing the package loads neither torch nor NumPy.
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

_HOMES = {
    "FSNet": "motion.fsnet",
    "HandTracks": "completion.tracks",
    "InputError": "base.errors",
    "Lexicon": "motion.lexicon",
    "Pipeline": "pipeline",
    "Pose": "pose.sequence",
    "SignGAN": "video.styles",
    "Translator": "gloss.translator",
    "bleu": "metrics.text",
    "complete_tracks": "completion.completion",
    "dtw_path": "metrics.dtw",
    "interpolate": "motion.plugging",
    "pose_scores": "metrics.pose",
    "read_hand_tracks": "completion.tracks",
    "read_pose": "pose.formats",
    "rouge_l": "metrics.text",
    "train_fsnet": "motion.recipe",
    "train_signgan": "video.recipe",
    "train_translator": "gloss.recipe",
    "write_pose": "pose.formats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
