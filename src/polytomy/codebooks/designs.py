"""The designs that depend only on the number of classes, g, from three upward."""

import numpy as np
from scipy import linalg, sparse

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.validation import check_size

TWO_CLASSES = CodeMatrix.from_dense(np.array([[-1], [1]]))


def one_vs_rest(g: int) -> CodeMatrix:
    check_size("one_vs_rest", g, 1_000_000, g, "fewer classes")
    return CodeMatrix.against_rest(sparse.eye_array(g, format="csc"))


def one_vs_one(g: int) -> CodeMatrix:
    check_size("one_vs_one", g, 3_000, g * (g - 1) // 2, "'one_vs_rest' or 'tree'")
    pairs = np.column_stack(np.triu_indices(g, 1)).astype(np.int32)
    signs = np.tile(np.array([1, -1], dtype=np.int8), len(pairs))
    listed = sparse.csc_array((signs, pairs.ravel(), 2 * np.arange(len(pairs) + 1, dtype=np.int32)))
    return CodeMatrix(listed, np.zeros(len(pairs), dtype=np.int8))


def ordinal(g: int) -> CodeMatrix:
    check_size("ordinal", g, 5_000, g - 1, "Codebook.tree(classes in order)")
    return CodeMatrix.from_dense(2 * np.tri(g, g - 1, -1, dtype=np.int8) - 1)


def exhaustive(g: int) -> CodeMatrix:
    size = count_columns(g, zeros=False) if g <= 50 else f"2^{g - 1} - 1"
    check_size("exhaustive", g, 20, size, "'dense_random' or 'hadamard'")
    return CodeMatrix.from_dense(all_columns(g, zeros=False))


def ternary_complete(g: int) -> CodeMatrix:
    size = count_columns(g, zeros=True) if g <= 32 else f"about 3^{g} / 2"
    check_size("ternary_complete", g, 13, size, "'sparse_random' or 'one_vs_one'")
    return CodeMatrix.from_dense(all_columns(g, zeros=True))


def hadamard(g: int) -> CodeMatrix:
    """The first g rows of Sylvester's matrix, without its constant column."""
    order = 1 << (g - 1).bit_length()
    check_size("hadamard", g, 4_096, order - 1, "'one_vs_rest' or 'tree'")
    return CodeMatrix.from_dense(linalg.hadamard(order, dtype=np.int8)[:g, 1:])


def count_columns(g: int, *, zeros: bool) -> int:
    """How many two-sided columns exist, counting a column and its mirror image as one."""
    return (3**g - 2 ** (g + 1) + 1) // 2 if zeros else 2 ** (g - 1) - 1


def all_columns(g: int, *, zeros: bool) -> Array:
    """Those columns, each with +1 as its first sign."""
    values = np.array([-1, 0, 1] if zeros else [-1, 1], dtype=np.int8)
    n = len(values)
    words = np.stack([np.tile(np.repeat(values, n ** (g - 1 - i)), n**i) for i in range(g)])
    # The words are sorted, so those whose first sign is +1 make up the second half.
    words = words[:, (n**g + 1) // 2 :]
    return words[:, words.min(axis=0) < 0]
