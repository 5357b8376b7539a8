"""Names for columns: the +1 side, "vs", and the -1 side."""

from collections.abc import Sequence

import numpy as np

from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix

_SHOWN = 5  # classes named on one side


def column_names(code: CodeMatrix, classes: Array) -> tuple[str, ...]:
    if code.pairs is not None:
        plus, minus = code.pairs
        words = np.array([str(label) for label in classes], dtype=object)
        return tuple(((words + " vs ")[plus] + words[minus]).tolist())
    return tuple(column_name(code, classes, index) for index in range(code.n_columns))


def column_name(code: CodeMatrix, classes: Array, index: int) -> str:
    start, stop = code.listed.indptr[index : index + 2].tolist()
    if stop - start == 1 and code.defaults[index] and code.n_classes > 2:
        lone = classes[code.listed.indices[start]]
        return f"{lone!s} vs rest" if code.defaults[index] < 0 else f"rest vs {lone!s}"
    signs = code.column(index)
    sides = [classes[signs > 0], classes[signs < 0]]
    smaller, larger = sorted(map(len, sides))
    words = [side_name(side) for side in sides]
    has_rest = smaller + larger == len(classes) and (larger > _SHOWN or smaller == 1 < larger)
    if has_rest:
        words[1 if len(sides[1]) == larger else 0] = "rest"
    name = " vs ".join(words)
    # A shortened name could fit several columns, so its number tells them apart.
    return f"{name} (column {index})" if (smaller if has_rest else larger) > _SHOWN else name


def own_names(
    names: Sequence[str] | None, code: CodeMatrix, classes: Array
) -> tuple[str, ...] | None:
    """A table's header, unless it only counts the columns or repeats the generated names."""
    if names is None or all(name == str(index) for index, name in enumerate(names)):
        return None
    return None if tuple(names) == column_names(code, classes) else tuple(names)


def side_name(classes: Array) -> str:
    if len(classes) <= _SHOWN:
        return ", ".join(map(str, classes))
    return f"{', '.join(map(str, classes[:3]))} and {len(classes) - 3} more"
