"""Whether a difference between cross-validated scores is more than noise."""

from typing import Any

import numpy as np
from scipy import stats

from polytomy._types import Array


def corrected_p_value(gaps: Array, test_share: float) -> float:
    """The two-sided p-value of Nadeau and Bengio's corrected resampled t-test.

    `gaps` holds one paired difference per fold, and `test_share` is test rows over training rows.
    Folds share training rows, so the plain t-test finds differences that aren't there.

    >>> round(corrected_p_value(np.array([0.02, 0.01, 0.03, 0.0, 0.02]), 1 / 4), 3)
    0.105
    """
    variance = gaps.var(ddof=1) * (1 / len(gaps) + test_share)
    return _two_sided(stats.t(len(gaps) - 1), gaps.mean(), variance)


def counting_p_value(gaps: Array, test_share: float, n_test: float) -> float:
    """The same test with the least variance that a gap in accuracy on `n_test` rows can have.

    Folds can agree by chance: without this, winning by one row in each would look certain.
    """
    gap = abs(gaps.mean())
    return _two_sided(stats.norm, gap, gap * (1 - gap) / n_test * (1 / len(gaps) + test_share))


def _two_sided(distribution: Any, mean: float, variance: float) -> float:
    if variance == 0:
        return float(mean == 0)
    return float(2 * distribution.sf(abs(mean) / np.sqrt(variance)))
