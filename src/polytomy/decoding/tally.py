"""Adding up column scores by class, which is most of what any decoder does.

Inside this package, scores are (columns, rows) and results are (classes, rows).
"""

from collections.abc import Callable

import numpy as np

from polytomy._types import Array
from polytomy.codebooks import CodeMatrix

Rule = Callable[[Array], Array]

# Far beyond any real score, yet its square is finite.
_LARGEST = np.float64(1e100)


def bounded(scores: Array) -> Array:
    """A float64 copy in which infinities are only very large, so that sums never give NaN."""
    return scores.clip(-_LARGEST, _LARGEST, dtype=np.float64)


def signs(scores: Array) -> Array:
    """As `np.sign`, from two vectorised comparisons and in one byte each."""
    return (scores > 0).view(np.int8) - (scores < 0).view(np.int8)


def tally(code: CodeMatrix, term: Rule, *, plus: int = 1, minus: int = -1) -> Rule:
    """For each class, the sum of `term(score)` over its columns, weighted by its side.

    Sums of `signs` are exact.
    """
    dtype = np.float32 if term is signs else np.float64
    matrix, common = code.weighted(plus=plus, minus=minus)
    matrix, common, has_common = matrix.astype(dtype), common.astype(dtype), common.any()

    def total(scores: Array) -> Array:
        terms = term(scores).astype(dtype, copy=False)
        totals = matrix @ terms + common @ terms if has_common else matrix @ terms
        return totals.astype(np.float64, copy=False)

    return total
