"""Fits `LinearSVC` on sparse X for columns that all have the same rows, such as a label tree's
siblings. A tree has thousands of small batches, so here each takes only a few compiled calls.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._compiled import aligned
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.interface import Engine, FittedBlock
from polytomy.engines.linear import losses, sibling_loops
from polytomy.engines.linear.batch import rounding
from polytomy.engines.linear.engine import LinearEngine
from polytomy.engines.linear.lanes import SIMD_WIDTH
from polytomy.engines.linear.objective import Objective
from polytomy.engines.linear.sweeps import Rows, State
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.problems import Problems, side_costs
from polytomy.engines.pruning import kept_weights
from polytomy.engines.sparse_product import compressed

_MOST_SWEEPS = 1000  # text takes about 25 at C=1, and more as C grows
_ENTRIES_PER_CALL = 10**8  # a fraction of a second: Ctrl-C waits for a call


def suits(objective: Objective, X: Any) -> bool:
    is_squared_hinge = objective.loss == losses.SQUARED_HINGE
    return sparse.issparse(X) and is_squared_hinge and objective.allows_float32


class SiblingEngine(Engine):
    """For one variant with all rows, in which each row is a class and each column lists its +1s.

    What it can't prove goes to `LinearEngine`.
    """

    name = "linear"

    def __init__(self, problems: Problems, objective: Objective) -> None:
        super().__init__(problems)
        self.objective = objective
        self.costs = objective.cost * side_costs(problems, objective.balances_by_weight)[0]
        self.weights = (
            np.ones(problems.X.shape[0]) if problems.weights is None else problems.weights
        )
        self.features, self.rows = _narrowed(problems.X, objective.constant)

    @cached_property
    def _sturdier(self) -> LinearEngine:
        return LinearEngine(self.problems)

    def blocks(self, columns: Array) -> list[Array]:
        return [columns[span] for span in spans(len(columns), SIMD_WIDTH)]

    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        with np.errstate(all="ignore"):  # whatever overflows fails its proof
            state = self._start(columns)
            sweeps = self._minimise(state, len(columns), threads)
        if not sweeps:
            return self._sturdier.solve(columns, threads)
        w, pruning = state.w[:, : len(columns)], self.problems.pruning
        coef = kept_weights(w[:-1].T, self.features, self.problems.X.shape[1], pruning)
        intercept = w[-1] * np.float64(self.objective.constant)
        models = LinearModels(coef, intercept, np.full(len(columns), sweeps))
        return iter([FittedBlock(0, columns, models, [])])

    def _start(self, columns: Array) -> State:
        shape = len(self.weights), len(self.features)
        state = State.blank(self.objective.loss, shape, np.float32)
        sides = np.zeros((2, SIMD_WIDTH), np.float32)
        sides[:, : len(columns)] = self.costs[columns].T
        starts, rows, _ = compressed(self.problems.targets.code.listed)
        sibling_loops.fill_costs(starts, rows, columns, sides, self.weights, state.costs)
        return state

    def _minimise(self, state: State, n_problems: int, threads: ThreadPool) -> int:
        """The number of sweeps that proved all problems solved, or 0.

        |w|^2 / 2 is at most the objective and the gain, so this is as strict as `Batch.tolerance`.
        """
        X, most = self.rows, min(_MOST_SWEEPS, self.objective.max_steps)
        sibling_loops.weigh_norms(X.norms, state.costs, state.work)
        stiffness, accuracy = state.work[0].copy(), self.objective.accuracy
        goals, hidden = accuracy / 2 * np.minimum(stiffness, 1), rounding(stiffness, np.float32)
        if not (hidden.max() < accuracy / 10 and stiffness[:n_problems].min() > 1e-2):
            return 0
        done, per_call = 0, _ENTRIES_PER_CALL // (len(X.X[2]) + 8 * len(X.norms)) + 1
        while done < most:
            threads.check()
            limit = min(done + per_call, most)
            done, seems_solved = sibling_loops.descend(X, state, goals[None], done, limit)
            if seems_solved and self._is_proved(state, goals, hidden):
                return done
        return 0

    def _is_proved(self, state: State, goals: Array, hidden: Array) -> bool:
        """As in `Batch.duality_gaps`, with room for the relative gap that rounding has `hidden`."""
        loss, gaps, squares = measures = np.zeros((3, SIMD_WIDTH))
        sibling_loops.measure(self.rows, state, aligned(state.w.shape, np.float32), measures)
        values = loss + (squares + state.w[-1] ** 2) / 2
        return bool(np.all((np.sqrt(gaps) + np.sqrt(hidden * values)) ** 2 <= goals * squares))

    def assemble(self, parts: Sequence[LinearModels], places: Array) -> LinearModels:
        return LinearModels.joined(parts, places)


def _narrowed(X: sparse.csr_array, constant: float) -> tuple[Array, Rows]:
    """The features that X uses, and its rows with only those."""
    starts, features, values = compressed(X)
    places = np.zeros(X.shape[1], np.uint32)
    used = np.empty(min(len(features), X.shape[1]) + 1, np.int32)
    used = np.sort(used[: sibling_loops.list_features(features, places, used)])
    places[used] = np.arange(len(used))
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
        norms = np.full(X.shape[0], np.square(constant), np.float32)
    sibling_loops.add_squares(starts, values, norms)
    return used, Rows((starts, places.take(features), values), norms, float(constant))
