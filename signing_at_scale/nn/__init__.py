"""The transformer blocks and the training loop that all models share."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "Schedule": "schedule",
    "Recipe": "recipe",
    "train": "training",
    "TransformerConfig": "transformer",
    "TransformerStack": "transformer",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
