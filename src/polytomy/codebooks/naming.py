"""Names for columns: the +1 side, "vs", and the -1 side."""

import numpy as np

from polytomy._types import Array
from polytomy.codebooks.splits import Splits

_SHOWN = 5  # classes named on one side


def column_names(splits: Splits, classes: Array) -> tuple[str, ...]:
    if splits.pairs is not None:
        plus, minus = splits.pairs
        words = np.array([str(label) for label in classes], dtype=object)
        return tuple(((words + " vs ")[plus] + words[minus]).tolist())
    return tuple(column_name(splits, classes, index) for index in range(splits.n_columns))


def column_name(splits: Splits, classes: Array, index: int) -> str:
    start, stop = splits.listed.indptr[index : index + 2].tolist()
    if stop - start == 1 and splits.filler[index] and splits.n_classes > 2:
        lone = classes[splits.listed.indices[start]]
        return f"{lone!s} vs rest" if splits.filler[index] < 0 else f"rest vs {lone!s}"
    signs = splits.column(index)
    sides = [classes[signs > 0], classes[signs < 0]]
    smaller, larger = sorted(map(len, sides))
    words = [_side(side) for side in sides]
    if smaller + larger == len(classes) and (larger > _SHOWN or smaller == 1 < larger):
        words[len(sides[1]) == larger], larger = "rest", 0
    name = " vs ".join(words)
    # A shortened name could fit several columns, so its number tells them apart.
    return f"{name} (column {index})" if max(smaller, larger) > _SHOWN else name


def _side(classes: Array) -> str:
    if len(classes) <= _SHOWN:
        return ", ".join(map(str, classes))
    return f"{', '.join(map(str, classes[:3]))} and {len(classes) - 3} more"
