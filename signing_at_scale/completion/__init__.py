"""Whole poses from tracks of the hands alone."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "HandTracks": "tracks",
    "read_hand_tracks": "tracks",
    "complete_tracks": "completion",
    "Completer": "network",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
