"""Nested dichotomies: each column divides one group of classes in two."""

from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.designs import TWO_CLASSES
from polytomy.codebooks.labels import require_two_classes
from polytomy.codebooks.validation import check_size

_MAX_CLASSES = 20_000
_MAX_ENTRIES = 50_000_000


def nested_tree(nested: Any) -> tuple[CodeMatrix, list[Any]]:
    """The code matrix of a nested list, root first, and its classes from left to right."""
    if not _is_group(nested):
        raise ValueError(f"A tree is a nested list of classes, not {nested!r:.80}.")
    _check_tree_size(len(nested))
    leaves, spans = _flatten(nested)
    require_two_classes(len(leaves))
    _check_tree_size(len(leaves))
    return TWO_CLASSES if len(leaves) == 2 else _from_spans(np.array(spans)), leaves


def _check_tree_size(g: int) -> None:
    check_size("tree", g, _MAX_CLASSES, g - 1, "'one_vs_rest'")


def _is_group(node: Any) -> bool:
    return isinstance(node, list | tuple | range) or getattr(node, "ndim", 0) > 0


def _flatten(nested: Any) -> tuple[list[Any], list[list[int]]]:
    """The leaves, and for each column where its left side starts, its right starts, and it ends.

    A stack stands in for recursion, as a tree can be as deep as it has classes. It holds nodes,
    and spans that wait for their next position.
    """
    leaves: list[Any] = []
    spans: list[list[int]] = []
    stack: list[tuple[Any, list[int] | None]] = [(nested, None)]
    while stack:
        node, waiting = stack.pop()
        if waiting is not None:
            waiting.append(len(leaves))
        elif not _is_group(node):
            leaves.append(node)
        elif len(members := list(node)) == 1:
            stack.append((members[0], None))
        elif members:
            span, half = [len(leaves)], len(members) // 2
            spans.append(span)
            stack += [(None, span), (members[half:], None), (None, span), (members[:half], None)]
        else:
            raise ValueError("A tree can't hold an empty group of classes.")
    return leaves, spans


def _from_spans(spans: Array) -> CodeMatrix:
    """Give -1 to the left side of each span and +1 to the right."""
    (_, root_middle, g), (start, middle, stop) = spans[0], spans[1:].T
    sizes = stop - start
    if sizes.sum() > _MAX_ENTRIES:
        raise ValueError(
            f"This tree is so deep that its codebook would have {sizes.sum():,} signs; it is "
            f"limited to {_MAX_ENTRIES:,}. Use a more balanced tree instead."
        )
    starts = np.concatenate([[0], sizes.cumsum()])
    classes = np.arange(starts[-1]) + np.repeat(start - starts[:-1], sizes)
    signs = np.where(classes < np.repeat(middle, sizes), np.int8(-1), np.int8(1))
    below = sparse.csc_array((signs, classes, starts), shape=(g, g - 2))
    root = CodeMatrix.from_dense(np.where(np.arange(g) < root_middle, -1, 1)[:, None])
    return CodeMatrix.side_by_side([root, CodeMatrix(below, np.zeros(g - 2, dtype=np.int8))])
