"""Back translation, and the comparisons behind the paper's tables."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "BackTranslator": "backtranslator",
    "train_backtranslator": "backtraining",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
