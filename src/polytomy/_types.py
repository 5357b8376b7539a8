"""Type names used across the package."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]

# What a binary model's score is. All three are centred: 0 is undecided and positive favours the
# +1 side. A label is -1 or +1, and a probability p is given as 2p - 1.
ScoreKind = Literal["label", "margin", "probability"]

# Takes a list of (column, row numbers), and returns the scores of each.
Ask = Callable[[list[tuple[int, Array]]], Sequence[Array]]
