"""The designs that depend only on the number of classes, g."""

from collections.abc import Callable
from functools import lru_cache, wraps

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.validation import check_size

TWO_CLASSES = CodeMatrix.from_dense(np.array([[-1], [1]]))


def _design(
    cache_up_to: int,
) -> Callable[[Callable[[int], CodeMatrix]], Callable[[int], CodeMatrix]]:
    """Give a design its two-class form, and keep small results, as every fit asks again."""

    def decorate(build: Callable[[int], CodeMatrix]) -> Callable[[int], CodeMatrix]:
        cached = lru_cache(maxsize=16)(build)

        @wraps(build)
        def design(g: int) -> CodeMatrix:
            if g == 2:
                return TWO_CLASSES
            return cached(g) if g <= cache_up_to else build(g)

        return design

    return decorate


@_design(cache_up_to=256)
def one_vs_rest(g: int) -> CodeMatrix:
    check_size("one_vs_rest", g, 1_000_000, g, "fewer classes")
    return CodeMatrix.against_rest(sparse.eye_array(g, format="csc"))


@_design(cache_up_to=256)
def one_vs_one(g: int) -> CodeMatrix:
    check_size("one_vs_one", g, 3_000, g * (g - 1) // 2, "'one_vs_rest' or 'tree'")
    earlier, later = np.triu_indices(g, 1)
    return CodeMatrix.from_pairs(earlier, later, g)


@_design(cache_up_to=256)
def ordinal(g: int) -> CodeMatrix:
    check_size("ordinal", g, 5_000, g - 1, "Codebook.tree(classes in order)")
    return CodeMatrix.from_dense(2 * np.tri(g, g - 1, -1, dtype=np.int8) - 1)


@_design(cache_up_to=12)
def exhaustive(g: int) -> CodeMatrix:
    size = count_splits(g, zeros=False) if g <= 50 else f"2^{g - 1} - 1"
    check_size("exhaustive", g, 20, size, "'dense_random' or 'hadamard'")
    return CodeMatrix.from_dense(all_splits(g, zeros=False))


@_design(cache_up_to=8)
def ternary_complete(g: int) -> CodeMatrix:
    size = count_splits(g, zeros=True) if g <= 32 else f"about 3^{g} / 2"
    check_size("ternary_complete", g, 13, size, "'sparse_random' or 'one_vs_one'")
    return CodeMatrix.from_dense(all_splits(g, zeros=True))


@_design(cache_up_to=256)
def hadamard(g: int) -> CodeMatrix:
    """The first g rows of Sylvester's matrix, without its constant column."""
    order = 1 << (g - 1).bit_length()
    check_size("hadamard", g, 4_096, order - 1, "'one_vs_rest' or 'tree'")
    numbers = np.arange(order, dtype=np.uint16)
    is_odd = np.bitwise_count(numbers[:g, None] & numbers[1:]) & 1
    return CodeMatrix.from_dense(1 - 2 * is_odd.astype(np.int8))


def count_splits(g: int, *, zeros: bool) -> int:
    """How many two-sided columns exist, counting a column and its mirror image as one."""
    return (3**g - 2 ** (g + 1) + 1) // 2 if zeros else 2 ** (g - 1) - 1


def all_splits(g: int, *, zeros: bool) -> Array:
    """Those columns, each with +1 as its first sign."""
    values = np.array([-1, 0, 1] if zeros else [-1, 1], dtype=np.int8)
    n = len(values)
    words = np.stack([np.tile(np.repeat(values, n ** (g - 1 - i)), n**i) for i in range(g)])
    # The words are sorted, so those whose first sign is +1 make up the second half.
    words = words[:, (n**g + 1) // 2 :]
    return words[:, words.min(axis=0) < 0]
