"""Solving one dual of any size, by working sets.

Each round takes the free points and the worst violators, solves them well, and then updates the
others' gradients. A set too large for its Gram matrix is solved by rounds of its own, while the
points outside it wait: this is shrinking.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from polytomy._types import Array
from polytomy.engines.kernel_svm.gram import KernelCache, WorkingGram
from polytomy.engines.kernel_svm.kernel_loops import AS_GIVEN, Form, fill_noise
from polytomy.engines.kernel_svm.newton import is_affordable, newton
from polytomy.engines.kernel_svm.paths import rescale
from polytomy.engines.kernel_svm.smo import Dual, Gram, Stop, make_buffers, smo
from polytomy.engines.kernel_svm.solutions import OUTCOME, Solutions, describe, violation_ends
from polytomy.engines.kernel_svm.working_set import Violation, active_set, count, working_set

WORK_PER_CALL = 4 * 10**8  # steps x points, a fraction of a second: Ctrl-C waits for a call
_REDUCTION = 0.03  # of the violation, that a working set is solved to
_SMO_RUNS = 8  # calls on one working set, before its points are chosen anew
_PATIENCE = 50  # rounds in which a solver must show progress
_EPS64 = float(np.finfo(np.float64).eps)


def smo_steps(n_points: int) -> int:
    """More steps than an easy problem of this size takes."""
    return 1000 + 5 * n_points


class Problem(NamedTuple):
    bounds: Array  # each point's C, with its sign; 0 leaves the point out
    gamma: float
    start: Array  # any feasible beta
    steps: int = 0  # already taken


class Resources(NamedTuple):
    cache: KernelCache  # in float32 or float64
    exact: Callable[[], KernelCache]  # in float64, with nothing cached
    memory: Array  # for the working set's Gram matrix


class Solver:
    """Gradients are updated in the cache's precision, and `errors` tracks what that may cost."""

    def __init__(self, problem: Problem, form: Form, stop: Stop, resources: Resources):
        bounds, self.gamma, start, self.steps = problem
        self.cache, self.exact, memory = resources
        self.stop, self.points = stop, np.flatnonzero(bounds != 0)
        bounds, n = bounds[self.points], len(self.points)
        self.signs = np.sign(bounds)
        self.dual = Dual(
            self.signs.copy(), start[self.points], np.minimum(bounds, 0), np.maximum(bounds, 0)
        )
        self.gram = WorkingGram(self.cache, self.gamma, memory, n)
        self.as_vector, self.as_target = np.empty((2, len(self.cache.rows)))
        norms = self.cache.data.norms[self.cache.rows]
        fill_noise(norms, form, self.gamma, self.as_vector, self.as_target)
        self.as_target = self.as_target[self.points]
        self.eps = float(np.finfo(memory.dtype).eps)
        self.errors, self.drift = np.zeros(n), 0.0  # until the last refresh, and since
        if start.any():
            self._refresh(np.arange(n))
            if not self._objective() > 0:  # worse than no start at all
                self.dual.gradient[:], self.dual.beta[:], self.errors[:] = self.signs, 0, 0

    def widen(self, bounds: Array) -> None:
        """Turn to the same problem with a larger C, keeping the kernel values and the gradients."""
        bounds = bounds[self.points]
        self.dual = self.dual._replace(lower=np.minimum(bounds, 0), upper=np.maximum(bounds, 0))
        scale = rescale(self.signs, self.dual)
        self.errors, self.drift, self.steps = scale * self.errors, scale * self.drift, 0

    def solve(self, report: Callable[[float], None]) -> Solutions:
        """Run until the KKT conditions hold or nothing helps. `report` is told the share done."""
        progress, refreshed_at, setbacks = _Progress(), np.inf, 0
        while True:
            errors = self.errors + self.drift * self.as_target
            gap, level = violation = _violation(self.dual)
            bound = _violation(self.dual, errors).gap
            if not self.stop.tol <= bound < np.inf or self.steps >= self.stop.max_steps:
                break
            if bound > 2 * gap:  # more steps would chase rounding errors
                setbacks += gap > refreshed_at / 2
                if not self.drift or setbacks > 2:
                    break
                refreshed_at = min(gap, refreshed_at)
                slack = np.abs(self.dual.gradient - level)
                self.errors = errors
                self._refresh(np.flatnonzero(slack < 4 * (errors + abs(gap))))
            elif progress.has_stalled(gap, self._objective()):
                break
            else:
                report(math.log(max(2 / bound, 1)) / math.log(max(2 / self.stop.tol, 2)))
                self._round(self.points, self.dual, violation)
        outcomes = np.zeros(1, OUTCOME)
        describe(self.dual, self.as_vector[self.points], self.as_target, outcomes[0])
        outcomes["steps"], outcomes["violation"] = self.steps, bound
        support = np.flatnonzero(self.dual.beta != 0)
        points = self.points[support].astype(np.uint32)
        return Solutions(outcomes, points, self.dual.beta[support])

    def _objective(self) -> float:
        return float(self.dual.beta @ (self.signs + self.dual.gradient)) / 2

    def _refresh(self, places: Array) -> None:
        """Compute some gradients anew, in float64."""
        support = np.flatnonzero(self.dual.beta != 0)
        vectors, coefs = self.points[support], self.dual.beta[support]
        margins = self.exact().weighted_sum(
            vectors, coefs, self.points[places], self.gamma, keep=False
        )
        self.dual.gradient[places] = self.signs[places] - margins
        error = _EPS64 * np.linalg.norm(coefs * self.as_vector[vectors])
        self.errors[places], self.drift = error * self.as_target[places], 0.0

    def _round(self, points: Array, dual: Dual, violation: Violation) -> None:
        """Improve `dual`, which is the problem on `points` with all other betas held fixed."""
        self.cache.threads.check()
        # While the cache has room for the free points' rows, updating all gradients is cheap.
        shrinks = len(points) > self.gram.capacity and count(dual)[0] > self.cache.capacity
        is_chosen = active_set(dual, violation) if shrinks else None
        if is_chosen is None:
            is_chosen = working_set(dual, violation, self.gram.capacity)
            chosen = np.flatnonzero(is_chosen)
            chosen, solve = chosen[self.gram.load(points[chosen])], self._solve_working_set
        else:
            chosen, solve = np.flatnonzero(is_chosen), self._solve_active_set
        part = Dual(*(array[chosen] for array in dual))
        solve(points[chosen], part, max(_REDUCTION * violation.gap, self.stop.tol / 2))
        moves = part.beta - dual.beta[chosen]
        moved = np.flatnonzero(moves != 0)
        keep = points is self.points and not shrinks
        # Where nearly all gradients need it, picking those out would cost more than it saves.
        others: Any = slice(None) if 10 * len(chosen) < len(points) else np.flatnonzero(~is_chosen)
        dual.gradient[others] -= self.cache.weighted_sum(
            points[chosen[moved]], moves[moved], points[others], self.gamma, keep=keep
        )
        dual.gradient[chosen], dual.beta[chosen] = part.gradient, part.beta

    def _solve_active_set(self, points: Array, dual: Dual, tol: float) -> None:
        for _ in range(_PATIENCE):
            violation = _violation(dual)
            if not violation.gap >= tol or self.steps >= self.stop.max_steps:
                return
            self._round(points, dual, violation)

    def _solve_working_set(self, points: Array, dual: Dual, tol: float) -> None:
        # The steps use a copy of the gradient, centred for float32's sake. It gathers a rounding
        # error at each one, so the real gradient is updated from their sum.
        before = dual.beta.copy()
        self._take_steps(dual._replace(gradient=dual.gradient - _violation(dual).level), tol)
        moves = dual.beta - before
        dual.gradient[:] -= self.gram.weighted_sum(moves)
        error = self.eps * float(np.linalg.norm(moves * self.as_vector[points]))
        self.drift = math.hypot(self.drift, error)

    def _take_steps(self, dual: Dual, tol: float) -> None:
        n, values = len(dual.beta), self.gram.values
        gram = Gram(values, values[:0, :0].copy(), AS_GIVEN)
        buffers = make_buffers(n, gram, keeps_rows=False)
        points, has_newton = np.arange(n, dtype=np.uint32), is_affordable(dual, WORK_PER_CALL)

        def stop() -> Stop:
            steps_left = self.stop.max_steps - self.steps
            return Stop(tol, min(smo_steps(n), WORK_PER_CALL // n, steps_left))

        for _ in range(1 if has_newton else _SMO_RUNS):
            self.cache.threads.check()
            steps, is_solved = smo(gram, points, 1.0, dual, stop(), buffers)
            self.steps += steps
            if is_solved:
                return
        if has_newton:
            self.steps += newton(values, dual, stop(), WORK_PER_CALL)


def _violation(dual: Dual, errors: Array | None = None) -> Violation:
    """The KKT violation; with `errors`, the worst that they allow."""
    top, bottom = violation_ends(dual, *((dual.beta, 0.0) if errors is None else (errors, 1.0)))
    return Violation(gap=top - bottom, level=(top + bottom) / 2)


class _Progress:
    """Progress is a tenth off the least violation so far, or a millionth on the objective."""

    def __init__(self) -> None:
        self.gap, self.objective, self.idle_rounds = np.inf, 0.0, 0

    def has_stalled(self, gap: float, objective: float) -> bool:
        self.idle_rounds += 1
        if gap < 0.9 * self.gap or objective > (1 + 1e-6) * self.objective:
            self.gap, self.objective = min(gap, self.gap), max(objective, self.objective)
            self.idle_rounds = 0
        return self.idle_rounds > _PATIENCE
