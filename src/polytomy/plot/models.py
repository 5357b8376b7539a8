"""Pictures of how a fitted classifier does on held-out rows."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats
from sklearn.utils import check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, column_or_1d

from polytomy._checks import listing
from polytomy._sklearn import is_search
from polytomy._types import Array
from polytomy.plot import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def check_fitted(model: Any) -> None:
    check_is_fitted(model)
    if is_search(model) and not hasattr(model, "best_estimator_"):
        raise ValueError("This search has no model to draw. Fit it with refit=True.")


def class_numbers(model: Any, X: Any, y: Any) -> Array:
    """Each row's place in `classes_`, or -1 for a label that the model never saw."""
    check_fitted(model)
    check_consistent_length(X, y)
    numbers = style.pandas().Index(model.classes_).get_indexer(column_or_1d(np.asarray(y)))
    if np.all(numbers < 0):
        raise ValueError(f"y has none of the model's classes, which are {listing(model.classes_)}.")
    return numbers


def reliability(
    model: Any,
    X: Any,
    y: Any,
    *,
    n_bins: int = 10,
    label: str = "model",
    ax: "Axes | None" = None,
) -> "Axes":
    """How often the most probable class is right, against the probability that it was given.

    Bins hold equal numbers of rows, and bars are exact 95% intervals. The legend gives the expected
    calibration error (ECE): the mean distance of the points from the diagonal.

    Parameters
    ----------
    model : classifier
        Fitted, with `predict_proba`.
    X, y : array-like
        Rows that the model was not trained on, and their labels.
    n_bins : int, default=10
        The most points to draw.
    label : str, default="model"
        The model's name in the legend. Several models can share one `ax`.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Raises
    ------
    ValueError
        If the model has no probabilities, or y has none of its classes.
    """
    check_scalar(n_bins, "n_bins", Integral, min_val=1)
    truth = class_numbers(model, X, y)
    if not hasattr(model, "predict_proba"):
        raise ValueError("A reliability diagram needs a model fitted with probability=True.")
    chances = model.predict_proba(X)
    confidence, right, rows = _binned(chances.max(axis=1), chances.argmax(axis=1) == truth, n_bins)
    accuracy = right / rows
    error = np.average(np.abs(accuracy - confidence), weights=rows)

    ax = style.one_axes(ax, (5, 5))
    if not ax.containers:
        ax.plot([0, 1], [0, 1], c=style.GREY, ls=":", label="calibrated")
    colour = style.PALETTE[len(ax.containers) % len(style.PALETTE)]
    name = f"{style.text(label)} (ECE {error:.3f})"
    intervals = [stats.binomtest(k, n).proportion_ci() for k, n in zip(right, rows, strict=True)]
    bars = np.abs(np.transpose(intervals) - accuracy)
    ax.errorbar(confidence, accuracy, bars, fmt="o-", c=colour, ms=4, elinewidth=0.8, label=name)
    ax.set(xlabel="probability of the top class", ylabel="share of rows where it is right")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    ax.grid(alpha=0.25)
    ax.legend(loc="best", fontsize=9)
    return ax


def _binned(confidence: Array, is_right: Array, n_bins: int) -> tuple[Array, Array, Array]:
    """Each bin's mean confidence, right rows and rows. Equal confidences share a bin."""
    edges = np.quantile(confidence, np.linspace(0, 1, n_bins + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]
    rows = np.bincount(bins)
    return np.bincount(bins, confidence) / rows, np.bincount(bins, is_right).astype(int), rows


def pair_difficulty(
    model: Any, X: Any, y: Any, *, max_classes: int | None = 20, ax: "Axes | None" = None
) -> "Axes":
    """For each pair of classes, how often the model ranks the wrong one of the two higher.

    The two classes count equally, so 50% is a coin toss. This works for every design.

    Parameters
    ----------
    model : classifier
        Fitted, with `decision_function` or `predict_proba`.
    X, y : array-like
        Rows that the model was not trained on, and their labels.
    max_classes : int or None, default=20
        With more classes than this, show those of the hardest pairs. None shows all.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Raises
    ------
    ValueError
        If y has none of the model's classes.
    """
    if max_classes is not None:
        check_scalar(max_classes, "max_classes", Integral, min_val=2)
    truth = class_numbers(model, X, y)
    errors = _pair_errors(_class_scores(model, X), truth)
    is_part = max_classes is not None and len(errors) > max_classes
    shown = _hardest_classes(errors)[:max_classes] if is_part else np.arange(len(errors))
    names = np.asarray(model.classes_)[shown]
    side = min(3.6 + 0.14 * len(shown), 9) + 0.06 * max(len(style.text(name)) for name in names)
    ax = style.one_axes(ax, (side + 1, side))
    _draw_percentages(ax, 100 * errors[np.ix_(shown, shown)], names)
    which = f": the hardest {len(shown)} of {len(errors)} classes" if is_part else ""
    ax.set_title(f"Difficulty of pairs{which}", fontsize=11)
    return ax


def _class_scores(model: Any, X: Any) -> Array:
    if not hasattr(model, "decision_function"):
        return model.predict_proba(X)
    scores = model.decision_function(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _pair_errors(scores: Array, truth: Array) -> Array:
    """Classes x classes. NaN on the diagonal, and for pairs with a class that has no rows."""
    losses = np.full((scores.shape[1],) * 2, np.nan)
    for number in np.unique(truth[truth >= 0]):
        rows = scores[truth == number]
        own = rows[:, [number]]
        losses[number] = (rows > own).mean(axis=0) + (rows == own).mean(axis=0) / 2
    np.fill_diagonal(losses, np.nan)
    return (losses + losses.T) / 2


def _hardest_classes(errors: Array) -> Array:
    """Classes in the order in which the hardest pairs bring them up, so partners sit together."""
    first, second = np.triu_indices(len(errors), 1)
    hardest = np.argsort(-errors[first, second], kind="stable")
    return style.pandas().unique(np.column_stack([first, second])[hardest].ravel())


def _draw_percentages(ax: "Axes", cells: Array, names: Array) -> None:
    top = max(np.nan_to_num(cells).max(), 1.0)
    image = ax.imshow(cells, cmap="Oranges", vmin=0, vmax=top, interpolation="nearest")
    image.set_cmap(image.get_cmap().with_extremes(bad="#DDDDDD"))
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="% of the pair's rows ranked wrongly")
    style.label_ticks(ax, "x", names)
    style.label_ticks(ax, "y", names)
    if len(cells) <= 20:
        digits, size = (1, 10) if len(cells) <= 10 else (0, 7)
        for row, column in np.argwhere(cells >= (0 if digits else 0.5)):
            value = cells[row, column]
            colour = "white" if value > 0.6 * top else "black"
            shown = f"{value:.{digits}f}"
            ax.text(column, row, shown, c=colour, size=size, ha="center", va="center")
