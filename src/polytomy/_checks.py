"""Small pieces for checking input and wording errors."""

from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse


def listing(items: Collection[Any], limit: int = 6) -> str:
    """The first few items, for a message.

    >>> listing(np.array(["a", "b", "c"]), limit=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(
        repr(item.item() if isinstance(item, np.generic) else item) for item in islice(items, limit)
    )
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row"), counted(2, "class")
    ('1 row', '1,200 rows', '2 classes')
    """
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def has_finite_sum(matrix: Any) -> bool:
    """A quick sign that a dense or CSR matrix is finite. Huge values can fail it too."""
    values = matrix.data[None] if sparse.issparse(matrix) else matrix
    return bool(np.isfinite(np.einsum("ij->", values)))


def expect(condition: Any, what: str) -> None:
    """State one invariant of a fitted part, for parts that come from outside, such as a file."""
    if not condition:
        raise ValueError(f"inconsistent {what}")


def expect_array(array: Any, what: str, shape: tuple[int | None, ...], kinds: str) -> None:
    """Expect a finite array, dense or sparse, of a shape (None is any length) and dtype kind."""
    expect(isinstance(array, np.ndarray) or sparse.issparse(array), what)
    expect(array.dtype.kind in kinds and array.ndim == len(shape), what)
    expect(all(want in (None, have) for want, have in zip(shape, array.shape, strict=True)), what)
    if sparse.issparse(array):
        array.check_format(full_check=True)
        expect(np.all(np.diff(array.indptr) >= 0), what)  # SciPy skips this for an empty matrix
        array = array.data
    expect(array.dtype.kind != "f" or np.isfinite(array).all(), what)


def expect_strings(values: Any, what: str) -> None:
    """Expect a tuple of distinct strings."""
    expect(isinstance(values, tuple) and all(isinstance(value, str) for value in values), what)
    expect(len(set(values)) == len(values), what)
