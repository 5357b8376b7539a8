"""From column scores to class probabilities: sigmoids, coupling and a second stage."""

from polytomy.probability.calibrator import Calibrator
from polytomy.probability.costs import cost_matrix
from polytomy.probability.coupling import couple, normalize_log_odds
from polytomy.probability.folds import Fold, checked_groups, make_folds
from polytomy.probability.stages import Stages

__all__ = [
    "Calibrator",
    "Fold",
    "Stages",
    "checked_groups",
    "cost_matrix",
    "couple",
    "make_folds",
    "normalize_log_odds",
]
