"""Corpora of glossed sentences, and videos of signers."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "read_corpus": "corpus",
    "Sentence": "corpus",
    "Timing": "corpus",
    "read_corpus_poses": "posed",
    "signer_clips": "signers",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
