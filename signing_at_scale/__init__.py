"""German text to sign language video: an open companion to Signing at Scale (CVPR 2022).

The names of this package and of its subpackages load on first use, so importing them loads neither torch nor NumPy.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

__version__ = "0.4.0"


def _lazy_exports(package: str, homes: dict[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a package whose public names live in the modules that `homes` gives."""

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    def names() -> list[str]:
        return sorted({*vars(sys.modules[package]), *homes})

    return get, names


_HOMES = {
    "Pipeline": "pipeline",
    "Signed": "signed",
    "InputError": "base",
    "Pose": "pose",
    "read_pose": "pose",
    "write_pose": "pose",
    "Translator": "gloss",
    "Lexicon": "motion",
    "interpolate": "motion",
    "FSNet": "motion",
    "SignGAN": "video",
    "hand_keypoint_loss": "video",
    "train_translator": "gloss",
    "train_fsnet": "motion",
    "train_signgan": "video",
    "bleu": "metrics",
    "rouge_l": "metrics",
    "dtw_path": "metrics",
    "pose_scores": "metrics",
    "HandTracks": "completion",
    "read_hand_tracks": "completion",
    "complete_tracks": "completion",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
