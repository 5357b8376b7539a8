"""From column scores to class probabilities: sigmoids, coupling and a second stage."""

# ruff: noqa: F401
from polytomy.probability.calibrator import Calibrator
from polytomy.probability.costs import cost_matrix
from polytomy.probability.coupling import couple, normalize_log_odds
from polytomy.probability.folds import Fold, checked_groups, make_folds, make_label_folds
from polytomy.probability.label_calibrator import LabelCalibrator
from polytomy.probability.label_scores import LabelScores
from polytomy.probability.label_stages import f1_thresholds, fit_label_calibrator
from polytomy.probability.stages import Stages

__all__ = ["couple"]
