"""Making and analysing the paper's user studies."""

from signing_at_scale import _lazy_exports

_HOMES = {
    "Stimuli": "stimuli",
    "make_study": "questionnaire",
    "read_answers": "answers",
    "analyse": "analysis",
    "exact_share": "statistics",
    "clustered_share": "statistics",
    "sign_flip_test": "statistics",
    "mean_interval": "statistics",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = _lazy_exports(__name__, _HOMES)
