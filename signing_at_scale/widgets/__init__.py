"""The interactive panels of the tour."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "Tour": "tour",
    "Playground": "playback",
    "SideBySide": "playback",
    "DictionaryBrowser": "inspection",
    "AlignmentExplorer": "inspection",
    "HandCrop": "inspection",
    "Explorer": "explorer",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
