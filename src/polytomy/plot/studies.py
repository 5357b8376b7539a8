"""Pictures of `compare` and `scaling_study`."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.plot import style
from polytomy.studies.measures import MEASURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

VERDICT_COLOURS = {
    "best": style.PALETTE[0],
    "within noise": style.PALETTE[5],
    "worse": style.PALETTE[1],
    "untested": style.GREY,
}


def scaling(study: "DataFrame", *, log: bool = False, ax: "Axes | None" = None) -> "Axes":
    """Training time (solid, left axis) and learners (dashed, right axis) against classes.

    Parameters
    ----------
    study : DataFrame
        From `scaling_study`, or some of its rows.
    log : bool, default=False
        Logarithmic axes, on which a growth exponent is a slope.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    Axes
        The axes of the times.
    """
    ax = style.one_axes(ax, (7.5, 5.2))
    right = ax.twinx()
    times, counts = [], []
    for (name, design), colour in zip(study.groupby("codebook", sort=False), cycle(style.PALETTE)):
        for engine, curve in design.groupby("engine", sort=False):
            label = f"{style.text(name)}: time, {engine} engine"
            marker, face = ("o", colour) if engine == "generic" else ("s", "white")
            points = curve["n_classes"], curve["fit_time"]
            times += ax.plot(*points, c=colour, label=label, marker=marker, mfc=face, ms=5)
        learners = design.groupby("n_classes")["learners"].first()
        label = f"{style.text(name)}: learners"
        counts += right.plot(learners.index, learners, c=colour, ls="--", label=label)
    if log:
        ax.set(xscale="log", yscale="log")
        right.set_yscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(style.matplotlib("ticker").LogFormatter())
    else:
        ax.set_ylim(bottom=0)
        right.set_ylim(0, 1.2 * right.get_ylim()[1])  # or the top two lines would end in one point
        ax.locator_params("x", integer=True)
    ax.grid(alpha=0.25)
    ax.set(xlabel="number of classes", ylabel="training time in seconds (solid)")
    right.set_ylabel("number of learners (dashed)")
    ax.legend(handles=times + counts, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def comparison(
    table: "DataFrame", measures: str | Sequence[str] | None = None, *, ax: Any = None
) -> Array:
    """Each design's mean and standard deviation over the folds, with one panel per measure.

    Parameters
    ----------
    table : DataFrame
        From `compare`. The panel of the score that it ranked by shows the verdicts.
    measures : str or sequence of str, optional
        Columns of the table. By default all its scores and times, or as many as `ax` has axes.
    ax : Axes or array of Axes, optional
        Where to draw the panels. By default a new figure.

    Returns
    -------
    ndarray of Axes
        The panels drawn on.

    Raises
    ------
    ValueError
        If the table lacks a measure, or `ax` has too few axes.
    """
    available = [measure for measure in MEASURES if measure in table]
    if measures is None:
        measures = available if ax is None else available[: np.size(ax)]
    measures = [measures] if isinstance(measures, str) else list(measures)
    if not measures or not set(measures) <= set(available):
        raise ValueError(f"measures must be among {listing(available)}, not {measures!r}.")
    size = (2.2 + 1.6 / len(measures), 1.3 + 0.4 * len(table))
    axes = style.panels(ax, len(measures), len(measures), size)
    for panel, measure in zip(axes, measures, strict=True):
        _draw_measure(panel, table, measure)
        if ax is None and panel is not axes[0]:
            panel.tick_params(labelleft=False)
    return axes


def _draw_measure(ax: "Axes", table: "DataFrame", measure: str) -> None:
    is_ranked = measure == table.attrs.get("rank_by", "accuracy")
    for place, (_, row) in enumerate(table.iterrows()):
        colour = VERDICT_COLOURS[row["verdict"]] if is_ranked else style.GREY
        ax.errorbar(row[measure], place, xerr=row[f"{measure}_std"], fmt="o", c=colour, capsize=3)
        value = "none" if np.isnan(row[measure]) else f"{row[measure]:#.3g}"
        note = f"{value}, {row['verdict']}" if is_ranked else value
        ax.text(0.03, place - 0.14, note, transform=ax.get_yaxis_transform(), fontsize=8)
    ax.set_yticks(range(len(table)), [style.text(name) for name in table.index])
    ax.set(xlabel=MEASURES[measure], ylim=(len(table) - 0.6, -0.6))
    if measure.endswith("_time"):
        ax.set_xlim(left=0)
    ax.locator_params("x", nbins=3)
    ax.grid(axis="y", alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
