"""Sums over the columns in which each class takes part.

Everything in this package keeps data rows on the last axis, as (columns, rows) or (classes, rows),
so that these sums and the reductions over classes run along contiguous memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix

# Log-odds are held within this, so that a product of two odds is still an ordinary float.
MAX_LOG_ODDS = 300.0


@dataclass(frozen=True, eq=False)
class Sides:
    """A codebook as 0/1 matrices, classes x columns, of who is on each side."""

    code: CodeMatrix

    @cached_property
    def plus(self) -> Any:
        return self._members(1)

    @cached_property
    def minus(self) -> Any:
        return self._members(-1)

    def _members(self, sign: int) -> Any:
        if self.code.defaults.any():
            return (self.code.dense() == sign).astype(np.float64)
        return sparse.csr_array(self.code.listed == sign, dtype=np.float64)

    def total(self, if_plus: Array, if_minus: Array) -> Array:
        """For each class, add `if_plus` over its +1 columns and `if_minus` over its -1 columns."""
        return self.plus @ if_plus + self.minus @ if_minus


def row_blocks(n_rows: int, width: int, at_least: int = 1) -> Iterator[slice]:
    """Slices of rows whose `width` numbers each fit in the cache. There is always one."""
    step = max(at_least, 2**16 // width // at_least * at_least)
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def log_normalize(scores: Array) -> Array:
    """Log-softmax over the classes, without the overhead of SciPy's on a single row."""
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))
