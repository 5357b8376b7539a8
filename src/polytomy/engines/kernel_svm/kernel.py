"""An SVC's kernel: its form, and its gamma in each problem."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from polytomy._checks import expect
from polytomy._parts import Record
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import IDENTITY, POLY, RBF, SIGMOID, Form
from polytomy.engines.problems import Problems

_KINDS = {
    "linear": IDENTITY,
    "precomputed": IDENTITY,
    "poly": POLY,
    "rbf": RBF,
    "sigmoid": SIGMOID,
}


@dataclass(frozen=True)
class Kernel(Record):
    name: str
    degree: int
    coef0: float

    @classmethod
    def of(cls, svc: Any) -> Self:
        if _KINDS[svc.kernel] == IDENTITY:
            return cls(svc.kernel, 1, 0.0)
        return cls(svc.kernel, int(svc.degree), float(svc.coef0))

    @cached_property
    def form(self) -> Form:
        return _KINDS[self.name], self.degree, self.coef0

    @property
    def ignores_shifts(self) -> bool:
        """Whether centring X changes nothing; for the linear kernel, because sum(beta) is 0."""
        return self.name in ("rbf", "linear")

    def validate(self) -> None:
        expect(self.name in _KINDS and isinstance(self.coef0, float), "kernel")
        expect(isinstance(self.degree, int) and 0 <= self.degree < 2**16, "kernel")


def gammas(problems: Problems) -> Array:
    """Variants x columns: the gamma that the learner would use on each problem's rows."""
    X, values = problems.X, np.ones((len(problems.subsets), problems.targets.code.n_columns))
    if _KINDS[problems.learner.kernel] == IDENTITY:
        return values
    moments = cache(lambda: _row_moments(X))
    for line, rows, svc in zip(values, problems.subsets, problems.learners, strict=True):
        if svc.gamma != "scale":
            line[:] = 1 / X.shape[1] if svc.gamma == "auto" else float(svc.gamma)
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            variances = _variances(problems, rows, *moments())
        check_squares(variances)
        np.divide(1, X.shape[1] * variances, out=line, where=variances > 0)
    return values


def check_squares(squares: Array) -> None:
    if not squares.max() < 1e300:
        raise ValueError(
            "X has values that are too large to compute with: their squares overflow. Scale the "
            "features, for example with StandardScaler."
        )


def _row_moments(X: Any) -> tuple[Array, Array]:
    """The mean and the variance of each row's values."""
    n_rows, n_features = X.shape
    if sparse.issparse(X):
        counts = np.diff(X.indptr)
        rows = np.repeat(np.arange(n_rows), counts)
        means = np.bincount(rows, X.data, n_rows) / n_features
        stored = np.bincount(rows, (X.data - means[rows]) ** 2, n_rows)
        return means, (stored + (n_features - counts) * means**2) / n_features
    means, spreads = np.empty(n_rows), np.empty(n_rows)
    for span in spans(n_rows, 2**15 // n_features):
        block = X[span].astype(np.float64)
        means[span] = np.einsum("ij->i", block) / n_features
        block -= means[span, None]
        spreads[span] = np.einsum("ij,ij->i", block, block) / n_features
    return means, spreads


def _variances(problems: Problems, subset: Array, means: Array, spreads: Array) -> Array:
    """The variance of all the values in each column's rows, pooled from rows, then from classes."""
    targets, code = problems.targets, problems.targets.code
    rows = np.flatnonzero(subset & (targets.labels >= 0))
    moments = _pool(targets.labels[rows], code.n_classes, 1, means[rows], spreads[rows])
    columns = np.repeat(np.arange(code.n_columns), np.diff(code.listed.indptr))
    listed = _pool(columns, code.n_columns, *(part[code.listed.indices] for part in moments))
    everything = _pool(np.zeros(code.n_classes, dtype=np.intp), 1, *moments)
    return np.where(code.defaults != 0, everything[2], listed[2])


def _pool(
    groups: Array, n_groups: int, counts: Any, means: Array, variances: Array
) -> tuple[Array, Array, Array]:
    """The count, mean and variance of each group's union, in two passes, as one would cancel."""
    counts = np.broadcast_to(counts, means.shape)
    totals = np.bincount(groups, counts, n_groups)
    shares = counts / np.maximum(totals, 1)[groups]
    anchors = np.zeros(n_groups)
    anchors[groups] = means  # measured from one of its own, a constant group has no variance at all
    pooled = anchors + np.bincount(groups, shares * (means - anchors[groups]), n_groups)
    spread = np.bincount(groups, shares * (variances + (means - pooled[groups]) ** 2), n_groups)
    return totals, pooled, spread
