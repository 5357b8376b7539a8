"""Pictures of a codebook and of the binary problems that it makes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_array, gen_batches

from polytomy._checks import counted
from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.plot import style
from polytomy.plot.models import check_fitted, class_numbers
from polytomy.tensors.steps import unwrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIDES = {"+1": style.PLUS, "\N{MINUS SIGN}1": style.MINUS, "0: left out": style.LEFT_OUT}
GRID_STEPS = 80


def codebook(
    codebook: Any, *, columns: slice | Sequence[int] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """A codebook as a grid, with a row for each class and a column for each binary problem.

    Parameters
    ----------
    codebook : Codebook, matrix or fitted classifier
        The codebook, or a classifier whose `codebook_` to draw. It may be in a search or pipeline.
    columns : slice or sequence of int, optional
        By default the first 300, or one for each class if that is more.
    ax : Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    Axes
        The axes drawn on.

    Raises
    ------
    ValueError
        If `columns` is empty or out of range.
    """
    if hasattr(codebook, "fit"):
        codebook = _codebook_of(codebook)
    book = codebook if isinstance(codebook, Codebook) else Codebook(codebook)
    n_classes, n_columns = book.splits.n_classes, book.splits.n_columns
    shown = _chosen(columns, n_columns, default=max(300, n_classes))
    signs = book.splits.take_columns(shown).dense()
    is_small = n_classes <= 15 and len(shown) <= 30
    names = 0.08 * max(len(style.text(name)) for name in book.classes)
    width = min(3 + (0.35 + names) * len(shown), 10) + names
    ax = style.one_axes(ax, (width, min(2 + 0.3 * n_classes, 8) + names / 2))

    colours = style.matplotlib("colors").ListedColormap([style.MINUS, style.LEFT_OUT, style.PLUS])
    image = ax.imshow(signs, colours, vmin=-1, vmax=1, aspect="auto", interpolation_stage="rgba")
    image.set_interpolation("nearest" if max(signs.shape) <= 300 else "antialiased")
    style.label_ticks(ax, "y", book.classes)
    if is_small:
        style.label_ticks(ax, "x", [book.column_name(column) for column in shown])
        _write_signs(ax, signs)
    else:
        handles = _swatches()[: 2 if signs.all() else 3]
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        step = len(shown) // 12 + 1
        ax.set_xticks(range(0, len(shown), step), map(str, shown[::step]))
        ax.set_xlabel("column")
    ax.set_title(f"{n_classes:,} classes, {_problems_shown(len(shown), n_columns)}", fontsize=11)
    return ax


def _codebook_of(model: Any) -> Codebook:
    check_fitted(model)
    classifier = unwrapped(model)[1]
    if not hasattr(classifier, "codebook_"):
        raise ValueError(
            f"This picture needs one of polytomy's classifiers; got {type(classifier).__name__}."
        )
    return classifier.codebook_


def _swatches() -> list[Any]:
    patch = style.matplotlib("patches").Patch
    return [patch(fc=colour, ec=style.GREY, label=name) for name, colour in SIDES.items()]


def _chosen(columns: slice | Sequence[int] | None, n_columns: int, default: int) -> Array:
    wanted = slice(default) if columns is None else columns
    try:
        chosen = np.arange(n_columns)[wanted,].ravel()  # the comma makes a tuple one index
    except IndexError:
        chosen = np.empty(0, dtype=int)
    if len(chosen) == 0:
        raise ValueError(f"columns must be numbers from 0 to {n_columns - 1}, not {columns!r}.")
    return chosen


def _problems_shown(shown: int, total: int) -> str:
    problems = counted(total, "binary problem")
    return problems if shown == total else f"{shown:,} of {problems}"


def _write_signs(ax: "Axes", signs: Array) -> None:
    marks = {1: ("+1", "white"), -1: ("\N{MINUS SIGN}1", "black"), 0: ("0", style.GREY)}
    for (row, column), sign in np.ndenumerate(signs):
        mark, colour = marks[sign]
        ax.text(column, row, mark, c=colour, size=9, ha="center", va="center")


def binary_problems(
    model: Any, X: Any, y: Any, *, columns: slice | Sequence[int] | None = None, ax: Any = None
) -> Array:
    """For data with two features, each binary problem's two sides and its model's boundary.

    Parameters
    ----------
    model : classifier
        One of polytomy's, or a search or pipeline that ends in one, fitted.
    X : array or DataFrame of shape (n_rows, 2)
        The points to draw.
    y : array of shape (n_rows,)
        Their labels.
    columns : slice or sequence of int, optional
        Columns of the codebook. By default the first 12, or as many as `ax` has axes.
    ax : Axes or array of Axes, optional
        Where to draw the panels. By default a new figure.

    Returns
    -------
    ndarray of Axes
        The panels drawn on.

    Raises
    ------
    ValueError
        If X does not have two features, or `ax` has too few axes.
    """
    classes = class_numbers(model, X, y)
    points = check_array(X)
    if points.shape[1] != 2:
        raise ValueError(f"This picture needs exactly two features, and X has {points.shape[1]}.")
    book = _codebook_of(model)
    shown = _chosen(columns, book.splits.n_columns, default=12 if ax is None else np.size(ax))
    margins = np.where(np.ptp(points, axis=0) > 0, 0.05 * np.ptp(points, axis=0), 1.0)
    mesh = np.meshgrid(*np.linspace(points.min(0) - margins, points.max(0) + margins, GRID_STEPS).T)
    scores = _scores_on_mesh(model, mesh, shown)

    axes = style.panels(ax, len(shown), 4 if len(shown) > 6 else 3, (3.0, 2.9))
    names = [style.text(name) for name in getattr(X, "columns", ("feature 1", "feature 2"))]
    for panel, column, surface in zip(axes, shown, scores, strict=True):
        signs = np.where(classes >= 0, book.splits.column(column)[classes], 0)
        _draw_problem(panel, mesh, surface, points, signs)
        panel.set_title(style.text(book.column_name(column), width=36), fontsize=10)
        panel.set(xlabel=names[0], ylabel=names[1])
    if ax is None:
        figure = axes[0].figure
        figure.suptitle(_problems_shown(len(shown), book.splits.n_columns), fontsize=11)
        figure.legend(handles=_swatches(), loc="outside lower center", ncols=3, frameon=False)
    return axes


def _scores_on_mesh(model: Any, mesh: Sequence[Array], columns: Array) -> Array:
    """Columns x mesh. In blocks, because a model scores all its columns and we keep a few."""
    points = np.column_stack([coordinate.ravel() for coordinate in mesh])
    if hasattr(model, "feature_names_in_"):
        points = style.pandas().DataFrame(points, columns=model.feature_names_in_)
    steps, model = unwrapped(model)
    for step in steps:
        points = step.transform(points)
    blocks = gen_batches(mesh[0].size, 2**24 // model.codebook_.splits.n_columns + 1)
    scores = np.vstack([model.column_scores(points[block])[:, columns] for block in blocks])
    return scores.T.reshape(len(columns), *mesh[0].shape)


def _draw_problem(
    ax: "Axes", mesh: Sequence[Array], surface: Array, points: Array, signs: Array
) -> None:
    reach = np.abs(surface).max() + 1
    ax.contourf(*mesh, surface, [-reach, 0, reach], colors=[style.MINUS, style.PLUS], alpha=0.15)
    if surface.min() < 0 < surface.max():
        ax.contour(*mesh, surface, [0], colors="black", linewidths=1)
    size = np.clip(3000 / len(points), 5, 18)
    for sign, colour, marker in [(0, "#C8C8C8", "."), (-1, style.MINUS, "o"), (1, style.PLUS, "^")]:
        side = points[signs == sign]
        ax.scatter(side[:, 0], side[:, 1], s=size, c=colour, marker=marker, linewidths=0)
