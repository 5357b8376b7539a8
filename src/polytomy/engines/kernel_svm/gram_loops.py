"""The compiled loops that fill Gram matrices, and that add up their rows."""

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import (
    Function,
    add_kernel,
    evaluate,
    gather,
    multiply,
)


@compiled
def evaluate_rows(products: Array, kernel: Function, out: Array, rows: Array, left: int) -> None:
    """Write a block's kernel values into out[rows, left:]."""
    for k in range(len(products)):
        evaluate(products[k], *kernel, out[rows[k], left : left + products.shape[1]])


@compiled
def gather_rows(matrix: Array, rows: Array, columns: Array, out: Array) -> None:
    for k in range(len(rows)):
        gather(matrix[rows[k]], columns, out[k])


@compiled
def mirror(matrix: Array, rows: slice, left: int, right: int) -> None:
    """Copy matrix[rows, left:right], which lies above the diagonal, across it."""
    for top in range(rows.start, rows.stop, 16):  # few enough rows to stay in cache
        for column in range(left, right):
            target = matrix[column, top : min(top + 16, rows.stop)]
            for k in range(len(target)):
                target[k] = matrix[top + k, column]


@compiled
def move_points(gram: Array, size: int, old: Array, new: Array, n_kept: int) -> None:
    """Move some rows and columns of a Gram matrix to places among its first `n_kept`."""
    for k in range(len(old)):
        source, target = gram[old[k]], gram[new[k]]
        for t in range(size):
            target[t] = source[t]
    for s in range(n_kept):
        row = gram[s]
        for k in range(len(old)):
            row[new[k]] = row[old[k]]


@compiled
def add_weighted(
    products: Array, rows: Array, coefs: Array, kernel: Function, work: Array, out: Array, left: int
) -> None:
    """out += coefs @ kernel(products[rows, left : left + len(out)]).

    Only a few terms at a time are added in the precision of `products`, whose two rows `work` has.
    """
    total, right = work[0], left + len(out)
    for first in range(0, len(rows), 4):
        for t in range(len(total)):
            total[t] = 0
        for k in range(first, min(first + 4, len(rows))):
            add_kernel(products[rows[k], left:right], kernel, coefs[k], work[1], total)
        for t in range(len(total)):
            out[t] += total[t]


@compiled
def add_recomputed(
    queries: Array, coefs: Array, targets: Array, kernel: Function, work: Array, out: Array
) -> None:
    """out += coefs @ kernel(queries @ targets.T), where no product leaves the first-level cache.

    `work` has three rows, and one more for each feature.
    """
    products, total, spare, features = work[0], work[1], work[2], work[3:]
    for left in range(0, len(targets), len(total)):
        sums = out[left : left + len(total)]
        for t in range(len(total)):
            for k in range(len(features)):
                features[k, t] = targets[left + min(t, len(sums) - 1), k]
        for first in range(0, len(queries), 4):
            for t in range(len(total)):
                total[t] = 0
            for k in range(first, min(first + 4, len(queries))):
                multiply(queries[k], features, products)
                add_kernel(products, kernel, coefs[k], spare, total)
            for t in range(len(sums)):
                sums[t] += total[t]
