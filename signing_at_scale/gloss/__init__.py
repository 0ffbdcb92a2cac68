"""German text to glosses (section 3.1 of the paper)."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "Translator": "translator",
    "Translation": "translator",
    "Decoding": "translator",
    "TranslatorFunction": "plugging",
    "TextToGloss": "model",
    "train_translator": "recipe",
    "TextPreset": "recipe",
    "TextConfig": "recipe",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
