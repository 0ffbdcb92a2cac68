"""Skeleton poses: the one type that every stage passes on, with its files, cleaning and pictures."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "Pose": "sequence",
    "read_pose": "formats",
    "write_pose": "formats",
    "standardise_pose": "cleaning",
    "fill_gaps": "cleaning",
    "resample_pose": "cleaning",
    "reference_body": "body",
    "retarget": "body",
    "draw_skeleton": "drawing",
    "plot_frames": "plotting",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
