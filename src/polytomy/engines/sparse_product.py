"""The product of two sparse matrices where the result is mostly non-zero."""

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled
from polytomy._types import Array

Compressed = tuple[Array, Array, Array]


def compressed(matrix: sparse.csr_array) -> Compressed:
    """Row starts, column numbers and values. Unsigned numbers spare Numba its negative indexing."""
    indices = matrix.indices
    indices = indices.view(np.uint32) if indices.itemsize == 4 else indices.astype(np.uint32)
    return matrix.indptr.astype(np.uint64), indices, matrix.data


def dense_product(left: sparse.csr_array, right: sparse.csr_array, out: Array) -> None:
    """`out = left @ right`. SciPy would build a sparse result first, at several times the cost."""
    # No copy of `right`, which may have millions of rows where `left` reads a few.
    starts, columns = (part.view(f"u{part.itemsize}") for part in (right.indptr, right.indices))
    _multiply(*compressed(left), starts, columns, right.data, out)


@compiled
def _multiply(
    left_starts: Array,
    left_columns: Array,
    left_values: Array,
    right_starts: Array,
    right_columns: Array,
    right_values: Array,
    out: Array,
) -> None:
    for row in range(len(out)):
        result = out[row]
        for column in range(len(result)):
            result[column] = 0
        for entry in range(left_starts[row], left_starts[row + 1]):
            middle, value = left_columns[entry], left_values[entry]
            for other in range(right_starts[middle], right_starts[middle + 1]):
                result[right_columns[other]] += value * right_values[other]
