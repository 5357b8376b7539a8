"""Whether a difference between cross-validated scores is more than noise."""

import numpy as np
from scipy import stats

from polytomy._types import Array

SIGNIFICANCE = 0.05


def corrected_p_value(gaps: Array, test_share: float, least_variance: float = 0.0) -> float:
    """The two-sided p-value of Nadeau and Bengio's corrected resampled t-test.

    `gaps` holds one paired difference per fold, and `test_share` is test rows over training rows.
    Folds share training rows, so the plain t-test finds differences that aren't there.

    >>> round(corrected_p_value(np.array([0.02, 0.01, 0.03, 0.0, 0.02]), 1 / 4), 3)
    0.105
    """
    if len(gaps) < 2:
        return np.nan
    variance = max(gaps.var(ddof=1), least_variance) * (1 / len(gaps) + test_share)
    if variance == 0:
        return float(gaps.mean() == 0)
    return float(2 * stats.t.sf(abs(gaps.mean()) / np.sqrt(variance), len(gaps) - 1))


def counting_variance(gaps: Array, n_test: float) -> float:
    """The least variance that a difference of two accuracies on `n_test` rows can have.

    Without this floor, winning by exactly one row in each fold would look certain.
    """
    gap = abs(gaps.mean())
    return gap * (1 - gap) / n_test


def verdict(p_value: float) -> str:
    if np.isnan(p_value):
        return "untested"
    return "worse" if p_value < SIGNIFICANCE else "within noise"
