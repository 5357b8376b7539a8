"""A label tree that the user gives."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.label_tree import LabelTree

_DEEPEST = 100


def from_taxonomy(taxonomy: Any, labels: Array) -> LabelTree:
    """The tree of `labels` in some nested groups. It may have others, as a fold lacks some.

    >>> import numpy as np
    >>> animals = {"pets": ["cat", "dog"], "wild": ["fox", "elk"]}
    >>> from_taxonomy(animals, np.array(["cat", "dog", "fox"]))
    LabelTree(starts=array([0, 2, 4]), labels=array([-1,  2,  0,  1], dtype=int32))
    """
    if not _is_group(taxonomy):
        raise ValueError(f"taxonomy must be nested lists or dicts of labels; got {taxonomy!r:.80}.")
    counts = Counter(_leaves(taxonomy))
    if repeated := [label for label, count in counts.items() if count > 1]:
        raise ValueError(f"The taxonomy must have each label once. Repeated: {listing(repeated)}.")
    numbers = {label: number for number, label in enumerate(labels.tolist())}
    if missing := [label for label in numbers if label not in counts]:
        raise ValueError(
            f"These labels of y are not in the taxonomy: {listing(missing)}. Its labels are the "
            "innermost items; a dict's keys only name groups."
        )
    return LabelTree.grow([_numbered(taxonomy, numbers, is_root=True)], list)


def _is_group(node: Any) -> bool:
    kinds = Mapping | list | tuple | range | set | frozenset
    return isinstance(node, kinds) or getattr(node, "ndim", 0) > 0


def _children(group: Any) -> list[Any]:
    if isinstance(group, set | frozenset):
        return sorted(group, key=repr)  # their own order differs from one process to the next
    return list(group.values() if isinstance(group, Mapping) else group)


def _leaves(group: Any, depth: int = 0) -> Iterator[Any]:
    if depth > _DEEPEST:
        raise ValueError(f"A taxonomy can be at most {_DEEPEST} levels deep.")
    for child in _children(group):
        yield from _leaves(child, depth + 1) if _is_group(child) else [child]


def _numbered(node: Any, numbers: dict[Any, int], is_root: bool = False) -> Any:
    """Nested lists of numbers, or None if there are none. A group of one is just its member."""
    if not _is_group(node):
        return numbers.get(node)
    children = (_numbered(child, numbers) for child in _children(node))
    kept = [child for child in children if child is not None]
    if len(kept) == 1 and not (is_root and isinstance(kept[0], int)):
        return kept[0]
    return kept or None
