"""Fits a pipeline's shared steps, and gives their output to the engine of the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

import numpy as np

from polytomy._rows import take_rows
from polytomy._sklearn import describe_features
from polytomy._threads import Memo, ThreadPool
from polytomy._types import Array
from polytomy.engines.interface import BinaryModels, Engine, FittedBlock
from polytomy.engines.kernel_svm import learners as kernel_svm
from polytomy.engines.linear import learners as linear
from polytomy.engines.pipeline.models import PipelineModels
from polytomy.engines.pipeline.split import Split, split
from polytomy.engines.problems import Problems


class _Branch(NamedTuple):
    """The steps as fitted on some rows, and the engine that has their output."""

    steps: list[Any]
    engine: Engine
    features: tuple[int | None, Array | None]  # the output's number and names


class _Part(NamedTuple):
    """A block, as the parts of one branch's engine."""

    branch: int
    parts: list[Any]
    order: Array  # the places of their columns in the block


class PipelineEngine(Engine):
    """Steps that learn from the rows are fitted for each variant, so a fold's never see the rest.

    Each variant then has a branch of its own. Otherwise one branch serves them all.
    """

    last_engine: ClassVar[str]
    has_steps = True
    varies = frozenset()

    def __init__(self, problems: Problems) -> None:
        super().__init__(problems)
        parts = _split(problems)
        assert parts is not None
        n_branches = 1 if parts.is_stateless else len(problems.subsets)
        share = replace(problems, budget=problems.budget // n_branches)
        jobs = [share.take_variants(slice(k, k + 1)) for k in range(n_branches)]
        self.branches = [self._branch(parts, job) for job in (jobs if jobs[1:] else [share])]
        first = self.branches[0].engine
        self.plan, self.concurrency, self.transformed = first.plan, first.concurrency, Memo()

    def _branch(self, parts: Split, problems: Problems) -> _Branch:
        steps, X = _fit_steps(parts, problems)
        features = describe_features(X)
        rest = replace(problems, learner=parts.rest, fit_params=parts.fit_params)
        engine = type(self) if _split(rest) else resolve_name(self.last_engine)
        return _Branch(steps, engine(replace(rest, X=engine.read_X(X, parts.rest))), features)

    def blocks(self, columns: Array) -> list[Array]:
        return self.branches[0].engine.blocks(columns)

    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        first = self.branches[0].engine
        first.listener = self.listener
        for block in first.solve(columns, threads):
            yield block._replace(part=_Part(0, [block.part], np.arange(len(columns))))
        for variant in range(1, len(self.branches)):
            yield self._solve_regrouped(variant, columns, threads)

    def _solve_regrouped(self, variant: int, columns: Array, threads: ThreadPool) -> FittedBlock:
        """With other features, a branch may group the columns in another way than the first."""
        engine, by_number = self.branches[variant].engine, np.argsort(columns)
        groups = engine.blocks(columns[by_number])
        blocks = [block for group in groups for block in engine.solve(group, threads)]
        order = by_number[np.searchsorted(columns[by_number], np.concatenate(groups))]
        part = _Part(variant, [block.part for block in blocks], order)
        return FittedBlock(variant, columns, part, [w for block in blocks for w in block.warnings])

    def adopt(self, models: PipelineModels, rows: Array) -> _Part:
        part = self.branches[0].engine.adopt(models.models, rows)
        return _Part(0, [part], np.arange(models.n_columns))

    def assemble(self, parts: Sequence[_Part], places: Array) -> PipelineModels:
        steps, engine, features = self.branches[parts[0].branch]
        starts = np.cumsum([0, *(len(part.order) for part in parts[:-1])])
        order = np.concatenate([at + part.order for at, part in zip(starts, parts, strict=True)])
        models = engine.assemble([item for part in parts for item in part.parts], places[order])
        return PipelineModels(steps, models, engine.problems.learner, *features)

    def with_rows(self, models: Any, rows: Array) -> tuple[BinaryModels, Any]:
        """The models behind the steps, and some rows for them, transformed once for all blocks."""

        def transform() -> Any:
            return models.checked_transform(take_rows(self.problems.X, rows))

        key = id(models.steps), rows.tobytes(), models.models.is_stacked
        return models.models, self.transformed.get(key, transform)


def _split(problems: Problems) -> Split | None:
    return split(problems.learner, problems.targets.code, problems.weights, problems.fit_params)


def _fit_steps(parts: Split, problems: Problems) -> tuple[list[Any], Any]:
    """The steps, fitted on the rows in use, and their output under the rows' own numbers.

    Any other row may be one that the steps would refuse, so a used one stands in for it.
    """
    X, weights = problems.X, problems.weights
    is_used = problems.subsets.any(axis=0) & (problems.targets.labels >= 0)
    if is_used.all():
        return parts.fit_head(X, weights)
    rows = np.flatnonzero(is_used)
    steps, X = parts.fit_head(take_rows(X, rows), None if weights is None else weights[rows])
    return steps, take_rows(X, np.maximum(np.cumsum(is_used) - 1, 0))


class _BeforeGeneric(PipelineEngine):
    name = "generic"
    last_engine = "polytomy.engines.generic.engine:GenericEngine"
    is_shared = False


class _BeforeKernel(PipelineEngine):
    name = "kernel_svm"
    last_engine = kernel_svm.ENGINE
    refers_to_rows = True


class _BeforeLinear(PipelineEngine):
    name = "linear"
    last_engine = linear.ENGINE


AFTER_STEPS: dict[str, type[Engine]] = {
    engine.name: engine for engine in (_BeforeGeneric, _BeforeKernel, _BeforeLinear)
}
