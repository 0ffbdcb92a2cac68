"""The systems that the paper compares itself with."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "PoseBaseline": "pose",
    "train_pose_baseline": "pose",
    "train_video_baseline": "video",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
