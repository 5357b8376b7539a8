"""Fits `SVC`'s dual for every column and fold, from shared base values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from polytomy._threads import Crew, Memo
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops
from polytomy.engines.kernel_svm.bank import Duals, KernelBank
from polytomy.engines.kernel_svm.base_values import Factored, Streamed, Whole, fill_square
from polytomy.engines.kernel_svm.block import Block, Points
from polytomy.engines.kernel_svm.kernel import Kernel, gammas
from polytomy.engines.kernel_svm.layout import Layout
from polytomy.engines.kernel_svm.mirror import mirror
from polytomy.engines.kernel_svm.scratch import Scratch
from polytomy.engines.kernel_svm.solver import Solver
from polytomy.engines.kernel_svm.space import (
    DenseSpace,
    Evaluated,
    Frame,
    PrecomputedSpace,
    Space,
    find_centre,
)
from polytomy.engines.seam import MOST_COEFFICIENTS, Complaint, Engine, Problems, Solved, side_costs


class KernelEngine(Engine):
    name = "kernel_svm"

    def __init__(self, problems: Problems) -> None:
        super().__init__(problems)
        svc, X, self.order = problems.learner, problems.X, problems.targets.order
        self.kernel = Kernel.of(svc)
        if self.kernel.name == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        self.layout = Layout(problems)
        problems.check_size(self.layout.sizes.sum(), MOST_COEFFICIENTS, "dual coefficients")
        self.centre = find_centre(X, self.order, self.kernel)
        self.gammas = gammas(problems)
        self.costs = min(svc.C, 1e100) * side_costs(problems, by_weight=False)  # C may be inf
        weights = 1.0 if problems.weights is None else problems.weights[self.order]
        self.weights = np.ascontiguousarray(problems.subsets[:, self.order] * weights)
        self.concurrency = self.layout.concurrency()
        max_steps = svc.max_iter if svc.max_iter >= 0 else 2**62
        is_reused = self.layout.is_whole(np.float32) and np.all(self.gammas == self.gammas[0, 0])
        form = (loops.IDENTITY, 1, 0.0) if is_reused else self.kernel.form
        limits = float(svc.tol), int(max_steps), self.layout.largest_set
        self.solver = Solver(self.kernel, form, *limits)
        self.shared, self.scratch = Memo(), Scratch()

    def blocks(self, columns: Array) -> list[Array]:
        return self.layout.blocks(columns)

    def solve(self, columns: Array, crew: Crew) -> Solved:
        largest = int(self.layout.sizes[columns].max())
        block = Block(
            solver=self.solver,
            gammas=self.gammas[:, columns],
            costs=self.costs[:, columns],
            small_size=largest if largest <= self.layout.small else None,
            scratch=self.scratch,
            crew=crew,
        )
        # float32 is twice as fast. Where a solution turns out too large for it, float64 goes on.
        for dtype in (np.float32, np.float64)[not self._suits_float32(columns) :]:
            if block.solve(self._points(columns, dtype, crew)):
                break
        parts = block.duals()
        return Solved(parts, self._complaints(columns, parts, block.converged))

    def _suits_float32(self, columns: Array) -> bool:
        """Whether even a small solution would be right in float32."""
        if self.kernel.name == "sigmoid":  # not convex, so rounding could lead to another optimum
            return False
        norms = self._space(np.float32).norms
        typical, largest = self.shared.get("norms", lambda: (norms.mean(), norms.max()))
        gamma, cost = self.gammas[0, columns].max(), self.costs[0, columns].max()
        size = 10 * min(cost, 1.0) ** 2
        is_in_range = typical > 1e-20 and largest < 1e20 and 1e-20 < gamma < 1e20
        return bool(is_in_range and self.solver.trusts(np.float32, gamma, size, size * typical))

    def _space(self, dtype: type) -> Space:
        def build() -> Space:
            X = self.problems.X
            if self.kernel.name == "precomputed":
                return PrecomputedSpace(X, self.order, dtype)
            frame = Frame.of(X, self.centre, self.kernel, self.gammas.max())
            space = frame.lift(X, self.order, dtype)
            if self.solver.form == self.kernel.form:
                return space
            return Evaluated(space, self.kernel.form, float(self.gammas[0, 0]))

        return self.shared.get(("space", dtype), build)

    def _points(self, columns: Array, dtype: type, crew: Crew) -> Points:
        """The classes that a block's columns draw on, with their base values."""
        layout, space = self.layout, self._space(dtype)
        groups = layout.tile_of(columns[0])
        signs = self.problems.targets.signs(columns)
        classes = np.arange(layout.splits.n_classes)
        if groups:
            classes = np.concatenate([classes[layout.group_classes(group)] for group in groups])
        elif not layout.is_whole(dtype):
            classes = np.flatnonzero(signs.any(axis=0))
        rows, starts = self.problems.targets.places(classes)
        values: Whole | Streamed
        if isinstance(space, DenseSpace) and layout.multiplies_out(in_tile=bool(groups)):
            values = Factored(space, rows, self.scratch, crew)
        elif groups:
            values = Whole(self._tile(groups, space, crew), crew)
        elif layout.is_whole(dtype):
            values = Whole(self._own_values(slice(0, len(rows)), space, crew), crew)
        else:
            values = Streamed(space, rows, layout.cached_rows(len(rows), dtype), self.scratch, crew)
        signs = signs.take(classes, axis=1)
        weights = np.ascontiguousarray(self.weights[:, rows])
        return Points(values, dtype, self.order[rows], starts, signs, weights, space.norms[rows])

    def _own_values(self, rows: slice, space: Space, crew: Crew, keep: bool = True) -> Array:
        def compute() -> Array:
            n = rows.stop - rows.start
            return fill_square(space, rows, np.empty((n, n), space.dtype), crew)

        key = rows.start, rows.stop, space.dtype
        return self.shared.get(key, compute, crew) if keep else compute()

    def _tile(self, groups: list[int], space: Space, crew: Crew) -> Array:
        layout = self.layout
        keep = self.shared.get(("keep", space.dtype), lambda: layout.keeps_groups(space.dtype))
        runs = [layout.group_classes(group) for group in groups]
        spans = [slice(int(layout.starts[run.start]), int(layout.starts[run.stop])) for run in runs]
        own = [self._own_values(span, space, crew, keep) for span in spans]
        if len(own) == 1:
            return own[0]
        split, n = len(own[0]), len(own[0]) + len(own[1])
        tile = self.scratch.get("values", n * n, space.dtype).reshape(n, n)
        tile[:split, :split], tile[split:, split:] = own
        space.products(space.queries(spans[0]), space.targets(spans[1]), tile[:split, split:])
        mirror(tile, 0, split, n)
        return tile

    def _complaints(self, columns: Array, parts: list[Duals], converged: Array) -> list[Complaint]:
        for duals in parts:
            is_finite = np.isfinite(duals.intercepts) & np.isfinite(duals.rounding)
            if not is_finite.all():
                raise ValueError(
                    "The dual coefficients or intercepts are not finite. The input data may "
                    "contain large values and need to be preprocessed. (in the binary problem "
                    f"{self.problems.name(columns[np.argmin(is_finite)])!r})"
                )
        max_iter = self.problems.learner.max_iter
        cause = f"max_iter={max_iter}" if max_iter >= 0 else "rounding errors exceed tol"
        message = f"Solver terminated early ({cause}). Consider scaling the features."
        stopped = columns[~converged.all(axis=0)]
        return [Complaint(int(column), ConvergenceWarning, message) for column in stopped]

    def adopt(self, bank: KernelBank, rows: Array) -> Duals:
        duals = bank.duals(self.centre)
        return replace(duals, rows=rows[duals.rows])

    def assemble(self, parts: Sequence[Any], places: Array) -> KernelBank:
        return KernelBank.of(
            parts, places, self.kernel, self.problems.X, self.problems.targets, self.centre
        )
