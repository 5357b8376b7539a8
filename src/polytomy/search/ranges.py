"""The values that a race may try, and where they start when they come from the data."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from polytomy._checks import listing
from polytomy._rows import as_numbers, finite
from polytomy._sklearn import logistic_penalty_name
from polytomy._types import Array
from polytomy.engines.pipeline.split import last_step
from polytomy.estimators.reduction import Reduction
from polytomy.search.candidates import Candidate, earlier_steps, last_prefix
from polytomy.search.routing import obstacle

_STEP = 4.0  # between neighbouring values
_WIDENING = 6  # steps by which a range may grow at either end
# In which direction a model fits its rows more closely.
_ROUGHER = {"C": 1, "gamma": 1, "alpha": -1}


class Axis(NamedTuple):
    name: str
    values: list[Any]  # the smoothest first, if they have an order
    first: range  # the places of those that the race starts with
    is_ordered: bool


class Point(NamedTuple):
    """A candidate: one of the grids, and a place on each of its axes."""

    grid: int
    places: tuple[int, ...]


class Space(NamedTuple):
    grids: list[list[Axis]]

    def start(self) -> list[Point]:
        """The smoothest first."""
        points = (
            Point(number, places)
            for number, axes in enumerate(self.grids)
            for places in product(*(axis.first for axis in axes))
        )
        return sorted(points, key=self.roughness)

    def params(self, point: Point) -> Candidate:
        return {axis.name: axis.values[place] for axis, place in self._along(point)}

    def roughness(self, point: Point) -> int:
        return sum(place - axis.first[0] for axis, place in self._along(point) if axis.is_ordered)

    def kind(self, point: Point) -> tuple[int, ...]:
        """Its choices that have no order, such as a kernel. Across those, none is smoother."""
        return point.grid, *(place for axis, place in self._along(point) if not axis.is_ordered)

    def around(self, point: Point) -> list[Point]:
        """The point and its neighbours, along the axes that have an order."""
        near = [
            range(max(place - 1, 0), min(place + 2, len(axis.values)))
            if axis.is_ordered
            else [place]
            for axis, place in self._along(point)
        ]
        return sorted((Point(point.grid, places) for places in product(*near)), key=self.roughness)

    def _along(self, point: Point) -> Iterator[tuple[Axis, int]]:
        return zip(self.grids[point.grid], point.places, strict=True)


def make_space(estimator: Any, param_grid: Any, X: Any, y: Any) -> Space:
    """X and y are a sample, from which the ranges that are "auto" are chosen."""
    if isinstance(param_grid, str):
        if param_grid != "auto":
            raise ValueError(f"param_grid must be 'auto', a dict or a list; got {param_grid!r}.")
        return Space([list(_chosen_axes(estimator, X, y).values())])
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not len(grids) or not all(isinstance(grid, Mapping) for grid in grids):
        raise ValueError(
            f"param_grid must be 'auto', a dict or a list of dicts; got {param_grid!r}."
        )
    return Space([axes for grid in grids for axes in _grids(estimator, grid, X, y)])


def _grids(estimator: Any, grid: Mapping[str, Any], X: Any, y: Any) -> list[list[Axis]]:
    """A range depends on the kernel and on the earlier steps, so each choice gets its own."""
    given = {name: v for name, v in grid.items() if not (isinstance(v, str) and v == "auto")}
    ParameterGrid(given)  # which checks them
    listed = [_given_axis(name, list(values)) for name, values in given.items()]
    if not (wanted := [name for name in grid if name not in given]):
        return [listed]
    grids = []
    known: dict[str, Axis] = {}
    for axes in product(*map(_choices, listed)):
        first = clone({axis.name: axis.values[0] for axis in axes}, safe=False)
        known |= (chosen := _chosen_axes(clone(estimator).set_params(**first), X, y))
        grids.append([*axes, *(chosen[name] for name in wanted if name in chosen)])
    if unknown := [name for name in wanted if name not in known]:
        raise ValueError(
            f"There is no automatic range for {listing(unknown)}, only for "
            f"{listing(list(known))}. List the values to try."
        )
    return grids


def _choices(axis: Axis) -> list[Axis]:
    if axis.is_ordered:
        return [axis]
    return [axis._replace(values=[value], first=range(1)) for value in axis.values]


def _given_axis(name: str, values: list[Any]) -> Axis:
    direction = _ROUGHER.get(name.rpartition("__")[2])
    if direction and all(isinstance(value, Real) for value in values):
        values = sorted(set(values), reverse=direction < 0)
        return Axis(name, values, range(len(values)), is_ordered=True)
    return Axis(name, values, range(len(values)), is_ordered=False)


def tunable(learner: Any) -> list[str]:
    """The parameters of a binary learner that have an automatic range."""
    return list(_first_values(learner, 1.0)) if _is_tunable(learner) else []


def _is_tunable(learner: Any) -> bool:
    return type(learner).__name__ in ("SVC", "LinearSVC", "LogisticRegression", "RidgeClassifier")


def _chosen_axes(estimator: Any, X: Any, y: Any) -> dict[str, Axis]:
    prefix, learner, steps = _descend(estimator)
    if not _is_tunable(learner):
        raise ValueError(
            f"There are no automatic ranges for a {type(learner).__name__}, only for SVC, "
            "LinearSVC, LogisticRegression and RidgeClassifier. List the values to try."
        )
    for step in steps:
        X = clone(step).fit_transform(X, y)
    is_given = getattr(learner, "kernel", None) == "precomputed"
    X = finite(as_numbers(X, learner), learner)
    spread = _spread(_kernel_gaps(X) if is_given else _gaps(X).sum(axis=1))
    extra = _extra_steps(estimator, learner, X)
    axes = {}
    for name, (smoothest, usual) in _first_values(learner, spread).items():
        count = usual + extra
        steps_taken = _ROUGHER[name] * np.arange(-_WIDENING, count + _WIDENING)
        values = (2.0 ** np.round(np.log2(smoothest)) * _STEP**steps_taken).tolist()
        axes[prefix + name] = Axis(prefix + name, values, range(_WIDENING, _WIDENING + count), True)
    return axes


def _extra_steps(estimator: Any, learner: Any, X: Any) -> int:
    """Weaker penalties than usual, for a linear model of features that differ in scale."""
    if getattr(learner, "kernel", "linear") != "linear":
        return 0
    steps = _steps_to_typical_feature(X)
    is_ours = isinstance(last_step(estimator), Reduction) and not obstacle(estimator, {})
    if is_ours or not hasattr(learner, "kernel"):
        return steps
    if steps > _WIDENING:
        warnings.warn(
            "A few large features outweigh the rest, and LIBSVM, which fits this SVC, is too slow "
            "at the values of C where the others count. The race leaves those out. Scale the "
            "features, or race OneVsOneClassifier(SVC(kernel='linear')).",
            stacklevel=2,
        )
    return 0


def _descend(model: Any) -> tuple[str, Any, list[Any]]:
    """The binary learner's prefix, the learner, and the steps in front of it."""
    prefix, last = last_prefix(model), last_step(model)
    steps = [step for step in earlier_steps(model) if hasattr(step, "fit")]
    if not isinstance(last, Reduction):
        return prefix, last, steps
    inner, learner, inner_steps = _descend(last._learner)
    return f"{prefix}estimator__{inner}", learner, steps + inner_steps


def _first_values(learner: Any, spread: float) -> dict[str, tuple[float, int]]:
    """For each parameter, the smoothest value to start with, and how many."""
    name, kernel = type(learner).__name__, getattr(learner, "kernel", "linear")
    if kernel == "rbf":
        return {"C": (1, 4), "gamma": (1 / (8 * spread), 4)}
    if kernel not in ("linear", "precomputed"):
        return {"C": (1 / 4, 4)}
    if name == "RidgeClassifier":
        return {"alpha": (16 * spread, 5)}
    if name != "LogisticRegression":
        return {"C": (1 / (4 * spread), 4)}
    is_inverse = logistic_penalty_name(learner) == "alpha"
    return {"alpha": (spread / 2, 4)} if is_inverse else {"C": (2 / spread, 4)}


def _spread(squares: Array) -> float:
    """Half the typical squared distance between two rows that differ, whatever the outliers."""
    squares = squares[squares > 0]
    return float(np.clip(np.median(squares) / 2, 1e-100, 1e100)) if len(squares) else 1.0


def _gaps(X: Any) -> Any:
    """The squared differences between each row and a random one."""
    X = X.astype(np.float64)
    gaps = X - X[np.random.default_rng(0).permutation(X.shape[0])]
    with np.errstate(over="ignore"):
        return gaps.multiply(gaps) if sparse.issparse(gaps) else gaps**2


def _steps_to_typical_feature(X: Any) -> int:
    """A few large features set the spread, and the score stays flat until the others count too."""
    if sparse.issparse(X):  # whose typical feature is rare, not small
        return 0
    scales = _gaps(X).mean(axis=0).clip(max=1e100)
    scales = scales[scales > 0]
    ratio = scales.mean() / np.quantile(scales, 0.5, method="lower") if len(scales) else 1
    return int(np.clip(np.log(ratio) / np.log(_STEP), 0, 4 * _WIDENING))


def _kernel_gaps(kernel: Any) -> Array:
    """The squared distance from each row to a random one, in the kernel's own space."""
    rows = np.arange(min(kernel.shape))
    others, norms = np.random.default_rng(0).permutation(rows), kernel.diagonal()
    return norms + norms[others] - 2 * kernel[rows, others]
