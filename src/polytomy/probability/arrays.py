"""Blocks of rows, and the range of log-odds.

Everything in this package keeps data rows on the last axis, as (columns, rows) or (classes, rows),
so that sums over columns and over classes run along contiguous memory.
"""

from collections.abc import Iterator

import numpy as np

from polytomy._types import Array

# Log-odds are held within this, so that a product of two odds is still an ordinary float.
MAX_LOG_ODDS = 300.0


def row_blocks(n_rows: int, width: int, at_least: int = 1) -> Iterator[slice]:
    """Slices of rows whose `width` numbers each fit in the cache. There is always one."""
    step = max(at_least, 2**16 // width // at_least * at_least)
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def bounded(log_odds: Array) -> Array:
    """Hold log-odds, in place, within the range that couplers take."""
    return log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS, out=log_odds)


def log_normalize(scores: Array) -> Array:
    """Log-softmax over the classes, without the overhead of SciPy's on a single row."""
    scores = scores - scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))
