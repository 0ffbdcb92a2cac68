"""Glosses to one continuous pose (section 3.2 of the paper)."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "Lexicon": "lexicon",
    "Entry": "lexicon",
    "bundled_lexicon": "lexicon",
    "build_lexicon": "building",
    "search_glosses": "searching",
    "Dictionary": "dictionary",
    "Sign": "dictionary",
    "interpolate": "interpolation",
    "Interpolated": "interpolation",
    "FSNet": "fsnet",
    "FSNetConfig": "fsnet",
    "train_fsnet": "recipe",
    "MotionConfig": "recipe",
    "Producer": "plugging",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
