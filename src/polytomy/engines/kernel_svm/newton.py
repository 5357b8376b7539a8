"""An active-set method, for where SMO crawls: a large C, or a kernel of low rank.

It takes Newton steps on a *basis* of free points. A point that reaches its bound leaves the basis,
and after a full step the worst violator joins it. Unlike SMO's, the number of steps doesn't grow
with the condition number.
"""

from typing import Any, NamedTuple

import numpy as np

from polytomy._compiled import compiled
from polytomy._types import Array
from polytomy.engines.kernel_svm.smo import Dual, Stop
from polytomy.engines.kernel_svm.working_set import count

_LARGEST_BASIS = 512


class Basis(NamedTuple):
    """`factor` is the Cholesky factor of K + shift + ridge * diag(K + shift) among `points`.

    As steps sum to zero, the shift changes none. It keeps the matrix regular while the points are
    affinely independent, and the ridge does so when they are not.
    """

    points: Array
    factor: Array
    ridge: float


def make_basis(n_points: int, dtype: Any) -> Basis:
    size = min(n_points, _LARGEST_BASIS)
    return Basis(np.empty(size, np.intp), np.empty((size, size)), 4 * float(np.finfo(dtype).eps))


def is_affordable(dual: Dual, work: int) -> bool:
    """Whether `work` is well over the cost of taking all the free points into the basis."""
    n_free = count(dual)[0]
    return n_free**2 * (len(dual.beta) + 4 * n_free) < work


def newton(gram: Array, dual: Dual, stop: Stop, work: int) -> int:
    """Improve `dual`, with at most about `work` multiplications. Returns the steps taken."""
    n = len(dual.beta)
    return iterate(gram, dual, stop, work, make_basis(n, gram.dtype), np.empty((3, n)))


@compiled
def iterate(gram: Array, dual: Dual, stop: Stop, work: int, basis: Basis, vectors: Array) -> int:
    """The same, in given memory. `vectors` is 3 x points."""
    size, steps, is_blocked, n, shift = 0, 0, False, len(dual.beta), 0.0
    for t in range(n):  # a geometric mean, which an outlier hardly moves
        shift += np.log(max(abs(np.float64(gram[t, t])), 1e-30)) / n
    shift, step, ones, change = np.exp(shift), vectors[0, :n], vectors[1, :n], vectors[2, :n]
    while work > 0 and steps < stop.max_steps:
        if not is_blocked:
            point, gap = _worst_violator(dual, basis.points[:size], step)
            if not gap >= stop.tol or (point >= 0 and size == len(basis.points)):
                break
            if point >= 0:
                _append(gram, basis, shift, size, point)
                size += 1
        work -= (size + 4) * (len(dual.beta) + 4 * size)
        is_blocked = False
        if size > 1:
            _direction(dual, basis, step[:size], ones[:size])
            blocker = _move(gram, dual, basis.points[:size], step[:size], change)
            steps += 1
            if blocker >= 0:
                _remove(basis, size, blocker)
                size, is_blocked = size - 1, True
    return steps


@compiled
def _worst_violator(dual: Dual, members: Array, excess: Array) -> tuple[int, float]:
    """The point outside the basis that most wants to move, or -1; and the KKT violation."""
    top, bottom = -np.inf, np.inf
    level = dual.gradient[members[0]] if len(members) else 0.0
    for t in range(len(excess)):
        rising = dual.gradient[t] if dual.beta[t] < dual.upper[t] else -np.inf
        falling = dual.gradient[t] if dual.beta[t] > dual.lower[t] else np.inf
        top, bottom = max(top, rising), min(bottom, falling)
        excess[t] = max(rising - level, level - falling)
    for t in members:
        excess[t] = 0
    worst, most = -1, 0.0
    for t in range(len(excess)):
        if excess[t] > most:
            worst, most = t, excess[t]
    return worst, top - bottom


@compiled
def _forward(factor: Array, x: Array) -> None:
    for k in range(len(x)):
        row, total = factor[k], 0.0
        for j in range(k):
            total += row[j] * x[j]
        x[k] = (x[k] - total) / row[k]


@compiled
def _append(gram: Array, basis: Basis, shift: float, size: int, point: int) -> None:
    """Add a point to the factor. A negative pivot is flipped, so that steps still lead uphill."""
    row, own = basis.factor[size], gram[point, point] + shift
    for k in range(size):
        row[k] = gram[point, basis.points[k]] + shift
    _forward(basis.factor, row[:size])
    pivot = own
    for k in range(size):
        pivot -= row[k] * row[k]
    basis.points[size], row[size] = point, np.sqrt(abs(pivot) + basis.ridge * own)


@compiled
def _remove(basis: Basis, size: int, place: int) -> None:
    """Drop a row of the factor, and make it triangular again by Givens rotations."""
    factor = basis.factor
    for k in range(place, size - 1):
        basis.points[k] = basis.points[k + 1]
        for j in range(k + 2):
            factor[k, j] = factor[k + 1, j]
    for k in range(place, size - 1):
        radius = np.hypot(factor[k, k], factor[k, k + 1])
        cos, sin = factor[k, k] / radius, factor[k, k + 1] / radius
        for j in range(k, size - 1):
            left, right = factor[j, k], factor[j, k + 1]
            factor[j, k], factor[j, k + 1] = cos * left + sin * right, cos * right - sin * left


@compiled
def _direction(dual: Dual, basis: Basis, step: Array, ones: Array) -> None:
    """The step that sums to zero and makes the basis's gradients equal."""
    for k in range(len(step)):
        step[k], ones[k] = dual.gradient[basis.points[k]] - dual.gradient[basis.points[0]], 1.0
    _forward(basis.factor, step)
    _forward(basis.factor, ones)
    along, length = 0.0, 0.0
    for k in range(len(step)):
        along, length = along + step[k] * ones[k], length + ones[k] * ones[k]
    for k in range(len(step)):
        step[k] -= along / length * ones[k]
    total, largest = 0.0, len(step) - 1
    for k in range(len(step) - 1, -1, -1):
        row = basis.factor[k]
        step[k] = value = step[k] / row[k]
        for j in range(k):
            step[j] -= value * row[j]
        total, largest = total + value, k if abs(value) > abs(step[largest]) else largest
    step[largest] -= total


@compiled
def _move(gram: Array, dual: Dual, members: Array, step: Array, change: Array) -> int:
    """Go along `step` while the objective rises. Returns which member stopped it, or -1."""
    for t in range(len(change)):
        change[t] = 0
    for k in range(len(members)):
        row, coef = gram[members[k]], step[k]
        for t in range(len(change)):
            change[t] += coef * row[t]
    slope, curvature = 0.0, 0.0
    for k, t in enumerate(members):
        slope += step[k] * (dual.gradient[t] - dual.gradient[members[0]])
        curvature += step[k] * change[t]
    if not (slope > 0 and np.isfinite(curvature)):
        return -1
    length, blocker = 1.0 if curvature < 1.5 * slope else slope / curvature, -1
    for k, t in enumerate(members):
        room = (dual.upper[t] if step[k] > 0 else dual.lower[t]) - dual.beta[t]
        if step[k] != 0 and room / step[k] <= length:
            length, blocker = room / step[k], k
    for k, t in enumerate(members):
        moved = dual.beta[t] + length * step[k] if k != blocker else step[k] * np.inf
        dual.beta[t] = min(max(moved, dual.lower[t]), dual.upper[t])
    for t in range(len(change)):
        dual.gradient[t] -= length * change[t]
    return blocker
