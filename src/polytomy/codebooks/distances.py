"""How far apart the rows of a codebook are."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix

_BLOCK_CELLS = 1 << 22


def min_distance(code: CodeMatrix) -> float:
    """The smallest (L - u.v) / 2 over all pairs of rows u, v of length L."""
    if code.is_one_vs_rest:
        return 2.0
    if code.is_one_vs_one:
        return (code.n_columns + 1) / 2
    nearest = max(block[_above_diagonal(block)].max() for block in _products(code, minus=-1))
    return (code.n_columns - float(nearest)) / 2


def inseparable_pairs(code: CodeMatrix) -> Array:
    """Pairs of classes that no column puts on opposite sides: the first few, or none if none is."""
    if not (code.is_one_vs_rest or code.is_one_vs_one):
        for signed, shared in zip(_products(code, -1), _products(code, 1), strict=True):
            pairs = np.argwhere((signed == shared) & _above_diagonal(signed))
            if len(pairs):
                return pairs + code.n_classes - signed.shape[1]
    return np.empty((0, 2), dtype=np.intp)


def _above_diagonal(block: Array) -> Array:
    return np.arange(len(block))[:, None] < np.arange(block.shape[1])


def _products(code: CodeMatrix, minus: int) -> Iterator[Array]:
    """The dot products of each block of rows with all rows from its first onwards."""
    matrix, common = code.weighted(plus=1, minus=minus)
    matrix, common = matrix.astype(np.float64), common.astype(np.float64)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
    offsets = matrix @ common + common @ common / 2
    step = max(1, _BLOCK_CELLS // code.n_classes)
    for start in range(0, code.n_classes - 1, step):
        rows = slice(start, start + step)
        yield matrix[rows] @ matrix[start:].T + (offsets[rows, None] + offsets[start:])
