"""What the pictures share: figures, colours and labels."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from polytomy._extras import require
from polytomy._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct with any kind of colour vision.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
PLUS, MINUS, LEFT_OUT, GREY = PALETTE[0], PALETTE[4], "#EEEEEE", "#777777"


def matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", extra="plot", purpose="Plotting")


def pandas() -> Any:
    return require("pandas", extra="plot", purpose="Plotting")


def one_axes(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    return panels(ax, 1, 1, size)[0]


def panels(ax: Any, count: int, per_row: int, size: tuple[float, float]) -> Array:
    """The first `count` of the given axes, or a new grid with panels of that size."""
    if ax is not None:
        if np.size(ax) < count:
            raise ValueError(f"This picture needs {count} axes, and ax has {np.size(ax)}.")
        return np.ravel(ax)[:count]
    rows, columns = math.ceil(count / per_row), min(count, per_row)
    inches = size[0] * columns, size[1] * rows
    figure = matplotlib("pyplot").figure(figsize=inches, layout="constrained")
    return np.array([figure.add_subplot(rows, columns, place + 1) for place in range(count)])


def text(label: Any, width: int = 28) -> str:
    """A user's label on one short line, which matplotlib won't take for mathematics or hide.

    >>> print(text("$5 to $10"), text("a very long name", width=8))
    \\$5 to \\$10 a ve…ame
    """
    line = " ".join(str(label).split())
    if len(line) > width:  # long labels tend to differ at one end or the other
        line = f"{line[: width // 2]}…{line[-((width - 1) // 2) :]}"
    if line.startswith("_"):  # legends skip such labels
        line = f" {line}"
    return line.replace("$", r"\$")


def label_ticks(ax: "Axes", side: str, labels: Sequence[Any] | Array) -> None:
    """Name the rows ("y") or columns ("x") of a grid: all of them, or as many as have room."""
    box = ax.get_window_extent()
    inches = (box.width if side == "x" else box.height) / ax.figure.dpi
    step = math.ceil(len(labels) / max(inches * 7, 2))
    places = range(0, len(labels), step)
    names = [text(labels[place]) for place in places]
    is_crowded = side == "x" and (max(map(len, names)) + 2) * len(names) > inches * 14
    axis = ax.xaxis if side == "x" else ax.yaxis
    axis.set_ticks(places, names, fontsize=9 if len(labels) <= 15 else 8, rotation=90 * is_crowded)
    axis.set_tick_params(length=2 if step > 1 else 0)
