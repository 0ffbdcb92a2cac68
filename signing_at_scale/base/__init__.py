"""Errors, files, media and the gloss notation, which every other package builds on."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "InputError": "errors",
    "Gloss": "notation",
    "read_notation": "notation",
    "fold": "spelling",
    "read_frames": "media",
    "write_video": "media",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
