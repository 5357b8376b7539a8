"""Adding up column scores by class, which is most of what any decoder does.

Inside this package, scores are (columns, rows) and results are (classes, rows).
"""

from collections.abc import Callable

import numpy as np

from polytomy._types import Array
from polytomy.codebooks import CodeMatrix

# Columns are taken this many at a time, so that temporaries stay small and a count fits in int16.
_PIECE = 8192
# Far beyond any real score, yet its square is finite.
_LARGEST = np.float64(1e100)


def bounded(scores: Array) -> Array:
    """A float64 copy in which infinities are only very large, so that sums never give NaN."""
    return scores.clip(-_LARGEST, _LARGEST, dtype=np.float64)


def signs(scores: Array) -> Array:
    """As `np.sign`, from two vectorised comparisons and in one byte each."""
    return (scores > 0).view(np.int8) - (scores < 0).view(np.int8)


class Tally:
    """For each class, the sum of `term(score)` over its columns, weighted by its side.

    Sums of `signs` are exact.
    """

    def __init__(
        self, code: CodeMatrix, term: Callable[[Array], Array], *, plus: int = 1, minus: int = -1
    ) -> None:
        matrix, common = code.weighted(plus=plus, minus=minus)
        counting = np.float32 if isinstance(matrix, np.ndarray) else np.int16
        self._dtype = counting if term is signs else np.float64
        self._term = term
        self._pieces = []
        for start in range(0, max(code.n_columns, 1), _PIECE):
            columns = slice(start, start + _PIECE)
            shared = common[columns].astype(self._dtype) if common[columns].any() else None
            self._pieces.append((columns, matrix[:, columns].astype(self._dtype), shared))

    def __call__(self, scores: Array) -> Array:
        totals = self._piece(scores, *self._pieces[0]).astype(np.float64, copy=False)
        for piece in self._pieces[1:]:
            totals += self._piece(scores, *piece)
        return totals

    def _piece(self, scores: Array, columns: slice, matrix: Array, shared: Array | None) -> Array:
        terms = self._term(scores[columns]).astype(self._dtype, copy=False)
        totals = matrix @ terms
        if shared is not None:
            totals += shared @ terms
        return totals
