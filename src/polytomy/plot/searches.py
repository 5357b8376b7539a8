"""The picture of a search's scores."""

from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.plot import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


def search(
    search: Any, params: Any = None, *, metric: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Mean test scores: a curve over one parameter, or a heat map over two.

    The chosen candidate is ringed. Candidates that dropped out of a race, whose scores come from
    fewer splits or rows, are faint. Over parameters that aren't drawn, the best rank is shown.

    Parameters
    ----------
    search : GridSearchCV or RaceSearchCV
        Fitted. scikit-learn's own searches work too.
    params : str or list of one or two str, optional
        The parameters to draw. By default, the two that have the most values.
    metric : str, optional
        Which of several scorers. By default the one that `refit` names.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Raises
    ------
    ValueError
        If the search has no such parameter or metric.
    """
    check_is_fitted(search, "cv_results_")
    results = search.cv_results_
    metric, names = _metric(search, metric), _names(results["params"], params)
    if not np.isfinite(results[f"mean_test_{metric}"]).any():
        raise ValueError(f"There is nothing to draw: no candidate has a finite mean test {metric}.")
    table = _table(results, metric, names, getattr(search, "best_index_", -1))
    ax = style.one_axes(ax, (7, 5))
    label = f"mean test {style.text(metric)}"
    (_draw_curve if len(names) == 1 else _draw_map)(ax, table, label)
    ax.set_xlabel(style.text(names[0], 60))
    ax.set_ylabel(label if len(names) == 1 else style.text(names[1], 60))
    return ax


def _metric(search: Any, metric: str | None) -> str:
    prefix = "mean_test_"
    known = [key.removeprefix(prefix) for key in search.cv_results_ if key.startswith(prefix)]
    metric = metric or (known[0] if len(known) == 1 else search.refit)
    if metric not in known:
        raise ValueError(f"metric must be one of the search's, {listing(known)}.")
    return str(metric)


def _names(candidates: list[dict[str, Any]], params: Any) -> list[str]:
    known = sorted({name for candidate in candidates for name in candidate})
    if not known:
        raise ValueError("There is nothing to draw: the search has no parameters.")
    counts = {name: len({repr(c[name]) for c in candidates if name in c}) for name in known}
    if params is None:
        most = sorted(known, key=lambda name: -counts[name])[:2]
        params = sorted(name for name in most if counts[name] > 1) or most[:1]
    names = [params] if isinstance(params, str) else list(params)
    if not (1 <= len(set(names)) == len(names) <= 2 and set(names) <= set(known)):
        raise ValueError(f"params must be one or two of the search's parameters, {listing(known)}.")
    return names


def _table(results: dict[str, Any], metric: str, names: list[str], best: int) -> "DataFrame":
    """One row for each cell. Its place on axis k is the category in column k."""
    pandas, candidates = style.pandas(), results["params"]
    effort = np.ones(len(candidates)) * results.get("n_rows", 1) * results.get("n_splits", 1)
    table = pandas.DataFrame(
        {
            "score": results[f"mean_test_{metric}"],
            "spread": results[f"std_test_{metric}"],
            "rank": results[f"rank_test_{metric}"],
            "is_best": np.arange(len(candidates)) == best,
            "lasted": effort == effort.max(),
        }
    )
    for axis, name in enumerate(names):
        values = [candidate.get(name, "default") for candidate in candidates]
        order = sorted(values, key=lambda value: value if isinstance(value, Real) else np.inf)
        shown = partial(_shown, digits=_enough_digits(values))
        labels = list(dict.fromkeys(map(shown, order)))
        table[axis] = pandas.Categorical(list(map(shown, values)), labels)
    ordered = table.sort_values(["is_best", "rank"], ascending=[False, True])
    return ordered.drop_duplicates(list(range(len(names)))).sort_values(0)


def _shown(value: Any, digits: int) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _enough_digits(values: list[Any]) -> int:
    """To tell them apart, since values with one label would share a cell."""
    numbers = {value for value in values if isinstance(value, float)}
    return max(range(4, 13), key=lambda digits: len({_shown(value, digits) for value in numbers}))


def _places(ax: "Axes", side: str, values: Any) -> Array:
    style.label_ticks(ax, side, values.cat.categories)
    return values.cat.codes.to_numpy()


def _draw_curve(ax: "Axes", table: "DataFrame", label: str) -> None:
    x, score, colour = _places(ax, "x", table[0]), table["score"], style.PALETTE[0]
    ax.fill_between(
        x, score - table["spread"], score + table["spread"], color=colour, alpha=0.15, lw=0
    )
    ax.plot(x, score, c=colour, lw=1)
    opacity: Any = np.where(table["lasted"], 1, 0.3)
    ax.scatter(x, score, c=colour, s=25, alpha=opacity)
    _ring(ax, x[table["is_best"]], score[table["is_best"]])
    ax.set_xlim(-0.5, len(x) - 0.5)  # with those that have no score
    ax.grid(alpha=0.25)


def _draw_map(ax: "Axes", table: "DataFrame", label: str) -> None:
    cells = np.full([len(table[axis].cat.categories) for axis in (1, 0)], np.nan)
    at = table[1].cat.codes.to_numpy(), table[0].cat.codes.to_numpy()
    cells[at], opacity = table["score"], np.ones(cells.shape)
    opacity[at] = np.where(table["lasted"], 1, 0.55)
    # The worst scores are far below the rest, and would leave all the good ones in one colour.
    low, high = np.quantile(cells[np.isfinite(cells)], [0.4, 1])
    image = ax.imshow(cells, alpha=opacity, vmin=low, vmax=high, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=label, extend="min")
    x, y = _places(ax, "x", table[0]), _places(ax, "y", table[1])
    if max(cells.shape) <= 12:
        for column, row, score, lasted in zip(x, y, table["score"], table["lasted"], strict=True):
            colour = "white" if lasted and score < (low + high) / 2 else "black"
            ax.text(column, row, f"{score:.3f}", c=colour, size=7, ha="center", va="center")
    _ring(ax, x[table["is_best"]], y[table["is_best"]])


def _ring(ax: "Axes", x: Any, y: Any) -> None:
    ax.scatter(x, y, s=700, facecolors="none", edgecolors=style.PALETTE[1], linewidths=2, zorder=3)
