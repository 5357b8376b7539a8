"""Random designs: a draw of balanced columns, improved by local search.

The usual method keeps the best of 10,000 draws. That one is only about ten close pairs of rows
better than a typical draw (ln 10,000 is 9.2), whatever the size, so it is far cheaper to draw once
and push the closest rows apart.
"""

import math
from numbers import Integral
from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.designs import all_columns, count_columns
from polytomy.codebooks.distances import inseparable_pairs
from polytomy.codebooks.tabu_search import TabuSearch
from polytomy.codebooks.validation import check_size

_MAX_CLASSES = 10_000
_MAX_ENTRIES = 50_000_000


def random_code(g: int, length: int | None, random_state: Any, *, zeros: bool) -> CodeMatrix:
    """A code of +1 and -1, or with `zeros` one in which about half the entries are 0."""
    length = _checked_length(g, length, zeros)
    if g <= 20 and length == count_columns(g, zeros=zeros):
        return CodeMatrix.from_dense(all_columns(g, zeros=zeros))
    rng = np.random.default_rng(_seed(random_state))
    columns = _draw_columns(g, length, zeros, rng)
    if len(inseparable_pairs(CodeMatrix.from_dense(columns.T))):
        columns = _distinct(np.vstack([_numbering(g, rng), columns]))[:length]
    signs = rng.choice(np.array([-1, 1], dtype=np.int8), length)
    return CodeMatrix.from_dense(TabuSearch(columns.T * signs, zeros=zeros).run(rng))


def _checked_length(g: int, length: int | None, zeros: bool) -> int:
    if length is None:
        length = math.ceil((15 if zeros else 10) * math.log2(g))
    if not isinstance(length, Integral) or isinstance(length, bool):
        raise TypeError(f"length must be a whole number or None, not {length!r}.")
    design, shortest = "sparse_random" if zeros else "dense_random", (g - 1).bit_length()
    if length < shortest:
        raise ValueError(
            f"A code of length {length} is too short to tell {g:,} classes apart: they need at "
            f"least {shortest} columns."
        )
    check_size(design, g, _MAX_CLASSES, int(length), "'one_vs_rest' or Codebook.tree(classes)")
    length = min(int(length), count_columns(g, zeros=zeros))
    if g * length > _MAX_ENTRIES:
        raise ValueError(
            f"The {design} design for {g:,} classes with {length:,} columns would have "
            f"{g * length:,} entries; it is limited to {_MAX_ENTRIES:,}. Use a length of at most "
            f"{_MAX_ENTRIES // g:,} instead."
        )
    return length


def _seed(random_state: Any) -> Any:
    """Read `random_state` as scikit-learn does, where None means NumPy's global state."""
    if isinstance(random_state, Integral | np.random.Generator):
        return random_state
    from sklearn.utils import check_random_state

    return check_random_state(random_state).randint(2**31 - 1)


def _draw_columns(g: int, length: int, zeros: bool, rng: np.random.Generator) -> Array:
    """The most even of some distinct candidates, as (length, g)."""
    columns = _candidates(g, length, zeros, rng)
    unevenness = np.abs(columns.sum(axis=1))
    if zeros:
        unevenness = unevenness + np.abs(np.count_nonzero(columns, axis=1) - g / 2)
    return columns[np.argsort(unevenness, kind="stable")[:length]]


def _candidates(g: int, length: int, zeros: bool, rng: np.random.Generator) -> Array:
    """At least `length` distinct two-sided columns, in random order."""
    if count_columns(g, zeros=zeros) <= 8 * length:
        return rng.permutation(all_columns(g, zeros=zeros).T)
    n_draws = length + min(3 * length, 1000)
    columns = np.empty((0, g), dtype=np.int8)
    while len(columns) < length:
        drawn = 2 * rng.integers(2, size=(n_draws, g), dtype=np.int8) - 1
        if zeros:
            drawn *= rng.integers(2, size=drawn.shape, dtype=np.int8)
        two_sided = (drawn.min(axis=1) < 0) & (drawn.max(axis=1) > 0)
        columns = _distinct(np.vstack([columns, drawn[two_sided]]))
    return columns


def _distinct(columns: Array) -> Array:
    """Drop the columns that repeat or mirror an earlier one."""
    first_signs = columns[np.arange(len(columns)), (columns != 0).argmax(axis=1)]
    upright = np.ascontiguousarray(columns * first_signs[:, None])
    _, first = np.unique(upright.view(f"V{columns.shape[1]}").ravel(), return_index=True)
    return columns[np.sort(first)]


def _numbering(g: int, rng: np.random.Generator) -> Array:
    """The fewest columns that separate all classes: the binary digits of g distinct numbers."""
    n_digits = (g - 1).bit_length()
    digits = rng.choice(1 << n_digits, g, replace=False) >> np.arange(n_digits)[:, None] & 1
    return (2 * digits - 1).astype(np.int8)
