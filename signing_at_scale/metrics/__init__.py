"""Scores for glosses, poses and pictures."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "bleu": "text",
    "rouge_l": "text",
    "text_scores": "text",
    "dtw_path": "dtw",
    "keep_mask": "dtw",
    "pose_scores": "pose",
    "ssim": "image",
    "hand_ssim": "image",
    "Estimate": "bootstrap",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
