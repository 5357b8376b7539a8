"""Fits logistic regression, linear SVMs and ridge for every column and fold."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from polytomy._threads import Memo, ThreadPool, spans
from polytomy._types import Array
from polytomy.engines.interface import ColumnWarning, Engine, FittedBlock, FittedPath, RunBlocks
from polytomy.engines.linear.batch import Batch, Progress, rounding
from polytomy.engines.linear.features import Basis, row_statistics, second_moments
from polytomy.engines.linear.matrices import (
    CommonDense,
    CommonSparse,
    DensePairs,
    Matrices,
    SparsePairs,
)
from polytomy.engines.linear.objective import Objective
from polytomy.engines.linear.paths import Solved, on_own_rows, path_scores
from polytomy.engines.linear.plan import Facts, class_groups, column_blocks, make_plan, pair_blocks
from polytomy.engines.linear.ridge import DualEquations, NormalEquations
from polytomy.engines.linear.solver import minimise
from polytomy.engines.linear.trail import Trail
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.problems import MOST_COEFFICIENTS, Problems, side_costs

_STIFFEST = 1e150  # its square must be finite


class _Features(NamedTuple):
    X: Any
    mean_squares: Array  # of each feature
    stiffness: Array  # variants x columns


class LinearEngine(Engine):
    name = "linear"
    has_linear_models = True
    varies = frozenset({"C", "alpha", "class_weight"})

    def __init__(self, problems: Problems) -> None:
        super().__init__(problems := on_own_rows(problems) if problems.search else problems)
        X, targets = problems.X, problems.targets
        objectives = [Objective.of(item, X, targets.code.n_columns) for item in problems.learners]
        self.objective, C = objectives[0], np.array([objective.cost for objective in objectives])
        self.costs = C[:, None, None] * side_costs(problems, self.objective.balances_by_weight)
        weights = problems.subsets * (1.0 if problems.weights is None else problems.weights)
        self.weights = np.pad(weights[:, targets.order], ((0, 0), (0, 1)))  # padding is row -1
        self.totals = self._by_side(1.0)
        class_sizes = np.diff(targets.starts)
        facts = self._facts(class_sizes)
        self.plan, self.heights = make_plan(facts), facts.side_rows.sum(axis=0)
        self.solvers = [self.plan.solver] * len(C)
        if problems.search:  # whose penalties are far apart
            stiffness = facts.stiffness * (C / C.mean())
            self.solvers = [make_plan(facts._replace(stiffness=s)).solver for s in stiffness]
        self.concurrency, self.folds_at_once = self.plan.concurrency, self.plan.folds_at_once
        self.shared = Memo()
        self.basis = Basis(X, targets.order, self.objective, is_dense=self.plan.is_dense)
        widths = np.full(len(self.heights), float(self.basis.width))
        if not self.plan.is_dense:  # a column has no more features than its rows have entries
            widths = np.minimum(widths, self.heights * X.nnz / X.shape[0])
        if not problems.prune:
            problems.check_size(widths.sum(), MOST_COEFFICIENTS, "coefficients", prunes=True)
        if self.plan.in_pairs and targets.code.pairs is not None:
            self.groups = class_groups(self.plan, facts, class_sizes)
            plus, minus = targets.code.pairs
            ranks = np.argsort(np.argsort(class_sizes, kind="stable"))
            self.first_is_plus = ranks[plus] < ranks[minus]  # the smaller class comes first
            self.pairs = np.where(self.first_is_plus, [plus, minus], [minus, plus])

    def _facts(self, class_sizes: Array) -> Facts:
        X, code, search = self.problems.X, self.problems.targets.code, self.problems.search
        side_rows = np.array(code.side_totals(class_sizes))
        with np.errstate(over="ignore", invalid="ignore"):
            norm, density = row_statistics(X, self.problems.targets.order)
            costs = self.totals.sum(axis=2) / side_rows.sum(axis=0)
            stiffness = float(costs.mean() * (norm + self.objective.constant**2))
        return Facts(
            objective=self.objective,
            shape=(int(class_sizes.sum()), X.shape[1]),
            density=density,
            is_float32=X.dtype == np.float32,
            n_classes=code.n_classes,
            is_pairs=code.pairs is not None,
            side_rows=side_rows,
            has_class_weights=self.problems.side_weights is not None
            or any(item.class_weight is not None for item in self.problems.learners),
            stiffness=stiffness,
            budget=self.problems.budget,
            n_paths=search.n_paths if search else 0,
            n_folds=search.n_folds if search else 1,
        )

    def blocks(self, columns: Array) -> list[Array]:
        if self.plan.solver == "Cholesky":
            return [columns]
        if self.plan.in_pairs:
            return pair_blocks(columns, self.pairs, self.groups)
        return column_blocks(self.plan, columns, self.heights)

    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        if self.problems.search or self.plan.solver == "Cholesky":
            solved = self._solve_in_turn(columns, threads)
            if solved is not None:
                return (self._block(k, columns, *self._restored(s)) for k, s in enumerate(solved))
        return self._solve_together(columns, threads)

    def fit_path(self, run: RunBlocks, threads: ThreadPool) -> FittedPath:
        """Held-out rows go to the solvers' coordinates, which spares building the models."""
        if self.problems.prune:
            return super().fit_path(run, threads)
        blocks = run(lambda columns, threads: (columns, self._solve_in_turn(columns, threads)))

        def scores(variants: slice, rows: Array) -> Array:
            X = self.basis.apply(self.problems.X, rows, np.float64, threads)
            return path_scores(blocks, variants, X)

        never = np.zeros(len(self.weights), bool)
        warnings = [
            warning
            for columns, path in blocks
            for solved in path
            for warning in self._warnings(columns, solved.steps, solved.converged)
        ]
        return FittedPath(scores, warnings, has_failed=never, repeats=never)

    def _solve_in_turn(self, columns: Array, threads: ThreadPool) -> list[Solved] | None:
        """Each variant's solutions. On a path, each starts from those before."""
        solved = self._solve_directly(columns, threads) if self.plan.solver == "Cholesky" else None
        if solved or not self.problems.search:
            return solved
        n_folds, trail = self.problems.search.n_folds, Trail()
        repeated = np.tile(columns, n_folds)
        matrices = cache(partial(self._matrices, repeated, threads=threads))
        turns = [
            self._solve_batch(variants.repeat(len(columns)), repeated, matrices, trail, threads)
            for variants in np.arange(len(self.weights)).reshape(n_folds, -1).T
        ]
        return [turn.take(fold) for fold in spans(len(repeated), len(columns)) for turn in turns]

    def _solve_directly(self, columns: Array, threads: ThreadPool) -> list[Solved] | None:
        """Ridge from one Gram matrix for each set of rows, unless rounding would spoil that."""
        targets, solved = self.problems.targets, []
        X = self.basis.apply(self.problems.X, targets.order, self.plan.dtype, threads)
        form = DualEquations if len(X) < X.shape[1] - 1 else NormalEquations
        for variant, weights in enumerate(self.weights[:, :-1]):
            with np.errstate(over="ignore", invalid="ignore"):
                if not (variant and self.problems.search):
                    equations = form(X, targets.starts, weights, threads)
                if not equations.factorise(self.costs[variant, 0, 0], self.objective):
                    return None
            w = [equations.solve(targets.signs(columns[span])) for span in spans(len(columns), 256)]
            steps = np.zeros(len(columns), np.int64)
            solved.append(Solved(np.vstack(w).astype(X.dtype), steps, steps == 0))
        return solved

    def _solve_together(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        """Variants of the same rows ride along in the same passes over X."""
        variants = np.repeat(np.arange(len(self.weights)), len(columns))
        repeated = np.tile(columns, len(self.weights))

        def solve(span: slice) -> tuple[LinearModels, Array]:
            matrices = partial(self._matrices, repeated[span], threads=threads)
            batch = variants[span], repeated[span], matrices, Trail(), threads
            return self._restored(self._solve_batch(*batch))

        width = len(columns) if self.plan.in_pairs else self.plan.batch_size
        parts, converged = zip(*threads.map(solve, spans(len(variants), width)), strict=True)
        models = parts[0] if len(parts) == 1 else LinearModels.joined(parts)
        for variant, proved in enumerate(np.concatenate(converged).reshape(-1, len(columns))):
            places = np.flatnonzero(variants == variant)
            part = models if len(places) == len(variants) else models.take(places)
            yield self._block(variant, columns, part, proved)

    def _restored(self, solved: Solved) -> tuple[LinearModels, Array]:
        terms = self.basis.restore(solved.w, self.problems.pruning)
        return LinearModels.of(*terms, solved.steps), solved.converged

    def _block(
        self, variant: int, columns: Array, part: LinearModels, proved: Array
    ) -> FittedBlock:
        return FittedBlock(variant, columns, part, self._warnings(columns, part.n_iter, proved))

    def _warnings(self, columns: Array, steps: Array, proved: Array) -> list[ColumnWarning]:
        return list(map(self._not_converged, columns[~proved].tolist(), steps[~proved]))

    def _not_converged(self, column: int, steps: int) -> ColumnWarning:
        cause = "as rounding errors stopped its progress. Scale the features, or clip outliers."
        if steps >= (max_iter := self.objective.max_steps):
            cause = f"in max_iter={max_iter} steps. Raise it, or scale the features."
        message = f"{type(self.problems.learner).__name__} failed to converge {cause}"
        return ColumnWarning(column, ConvergenceWarning, message)

    def _solve_batch(
        self,
        variants: Array,
        columns: Array,
        matrices_in: Callable[[type], Matrices],
        trail: Trail,
        threads: ThreadPool,
    ) -> Solved:
        """float32 is twice as fast. Problems that it can't finish go on in float64."""
        intercepts, constant_values = self.objective.constant_models(self.totals[variants, columns])
        progress: Progress | None = None
        starts_single = self._suits_float32(variants, columns, threads)
        for dtype in (np.float32, np.float64) if starts_single else (np.float64,):
            matrices = matrices_in(dtype)
            costs = self._signed_costs(matrices, variants, columns, dtype)
            stiffness = self._features(dtype, threads).stiffness[variants, columns]
            if not stiffness.max() < _STIFFEST:
                raise ValueError("X contains values too large to fit a linear model to. Scale it.")
            batch = Batch(self.objective, matrices, costs, stiffness, constant_values)
            progress = progress or Progress.start(batch, intercepts)
            progress.w = progress.w.astype(dtype, copy=False)
            with np.errstate(all="ignore"):  # whatever overflows fails its proof
                minimise(batch, progress, self.solvers[variants[0]], trail, threads)
            if np.all(progress.converged | (progress.steps >= self.objective.max_steps)):
                break
        assert progress is not None
        trail.extend(progress)
        return Solved(matrices.in_full(progress.w), progress.steps, progress.converged)

    def _by_side(self, values: Array | float) -> Array:
        """Variants x columns x sides: the sum of cost * value, given one for each sorted row."""
        targets = self.problems.targets
        by_row = np.zeros((len(self.weights), len(targets.labels)))
        by_row[:, targets.order] = self.weights[:, :-1] * values
        return self.costs * [np.column_stack(targets.side_totals(row)[::-1]) for row in by_row]

    def _features(self, dtype: type, threads: ThreadPool) -> _Features:
        def build() -> _Features:
            X = self.basis.apply(self.problems.X, self.problems.targets.order, dtype, threads)
            with np.errstate(over="ignore", invalid="ignore"):
                mean_squares, norms = second_moments(X)
                return _Features(X, mean_squares.astype(dtype), self._by_side(norms).sum(axis=2))

        return self.shared.get(dtype, build, threads)

    def _suits_float32(self, variants: Array, columns: Array, threads: ThreadPool) -> bool:
        """Whether its rounding leaves room for a proof, and its range for the costs."""
        totals = self.totals[variants, columns]
        if not (self.plan.dtype == np.float32 and totals.min() > 1e-6 and totals.max() < 1e12):
            return False
        stiffness = self._features(np.float32, threads).stiffness[variants, columns]
        hidden = rounding(stiffness, np.float32).max()
        return bool(hidden < self.objective.accuracy / 10 and stiffness.min() > 1e-2)

    def _matrices(self, columns: Array, dtype: type, threads: ThreadPool) -> Matrices:
        X, mean_squares, _ = self._features(dtype, threads)
        targets = self.problems.targets
        if self.plan.in_pairs:
            in_pairs = DensePairs if self.plan.is_dense else SparsePairs
            return in_pairs(X, targets.starts, self.pairs[:, columns], mean_squares)
        rows = targets.places(np.flatnonzero(targets.signs(columns).any(axis=0)))[0]
        if self.plan.is_dense:
            return CommonDense(X, rows, mean_squares, threads)
        if len(rows) < X.shape[0]:
            return CommonSparse(X, rows, mean_squares)
        return self.shared.get(("all rows", dtype), lambda: CommonSparse(X, rows, mean_squares))

    def _signed_costs(
        self, matrices: Matrices, variants: Array, columns: Array, dtype: type
    ) -> Array:
        """Problems x rows."""
        minus, plus = self.costs[variants, columns].T.astype(dtype)[:, :, None]
        if isinstance(matrices, DensePairs | SparsePairs):
            costs = self.weights[variants[0]].astype(dtype)[matrices.rows]
            first_is_plus = self.first_is_plus[columns, None]
            costs[:, : matrices.heights[0]] *= np.where(first_is_plus, plus, -minus)
            costs[:, matrices.heights[0] :] *= np.where(first_is_plus, -minus, plus)
            return costs
        targets, rows = self.problems.targets, matrices.rows[0]
        signs = targets.signs(columns)
        by_class = np.where(signs > 0, plus, minus) * signs
        costs = by_class.take(targets.labels[targets.order[rows]], axis=1)
        distinct, places = np.unique(variants, return_inverse=True)
        costs *= self.weights[distinct].take(rows, axis=1).astype(dtype)[places]
        return costs

    def assemble(self, parts: Sequence[LinearModels], places: Array) -> LinearModels:
        X, centre = self.problems.X, self.basis.centre
        # Far from the origin, uncentred float32 products would lose their digits.
        is_single = X.dtype == np.float32 and centre @ centre <= 1e3 * self.basis.spread
        dtype = None if is_single else np.float64
        return LinearModels.joined(parts, places, dtype, by_feature=sparse.issparse(X))
