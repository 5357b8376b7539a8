"""Fits a label tree's nodes, by handing each family to the engine of its learner."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines import BinaryModels, Engine, FittedBlock, Targets
from polytomy.engines.generic.arguments import Validation
from polytomy.engines.generic.engine import GenericEngine
from polytomy.engines.linear import siblings as sibling_engine
from polytomy.engines.linear.engine import LinearEngine
from polytomy.engines.linear.objective import Objective
from polytomy.engines.linear_models import LinearModels
from polytomy.engines.problems import MOST_COEFFICIENTS
from polytomy.estimators.learner import has_probabilities
from polytomy.estimators.trees.models import NodeModels, TreeModels
from polytomy.estimators.trees.problems import (
    FamilyProblems,
    Membership,
    TreeProblems,
    counted_rows,
)

_MOST_SIBLINGS = 256  # in one block


class _Part(NamedTuple):
    variant: int
    nodes: Array  # those of a block that are not constant
    pieces: list[Any]  # their models in turn, as the family's engine gave them


class TreeEngine(Engine):
    """Its columns are nodes, and a block is a family or a part of one."""

    problems: TreeProblems

    def __init__(self, problems: TreeProblems) -> None:
        super().__init__(problems)
        self.tree = problems.trees[0]
        self.memberships = [
            Membership(tree, problems.targets, counted_rows(problems, variant))
            for variant, tree in enumerate(problems.trees)
        ]
        self.plan = f"{self.tree.n_nodes:,} nodes, in {len(self.tree.parents):,} groups of siblings"

    def blocks(self, columns: Array) -> list[Array]:
        """The largest first, so that the last to finish are small."""
        families = np.split(columns, np.flatnonzero(np.diff(self.tree.families[columns])) + 1)
        blocks = [nodes[span] for nodes in families for span in spans(len(nodes), self._width)]
        heights = self.memberships[0].heights[self.tree.families]
        return sorted(blocks, key=lambda nodes: -heights[nodes[0]])

    @property
    def _width(self) -> int:
        return _MOST_SIBLINGS

    def solve(self, columns: Array, threads: ThreadPool) -> Iterator[FittedBlock]:
        for variant, membership in enumerate(self.memberships):
            nodes = columns[membership.constants[columns] == 0]
            blocks = self._solve_family(variant, nodes, threads) if len(nodes) else []
            warnings = [item for block in blocks for item in block.warnings]
            warnings = [item._replace(column=int(nodes[item.column])) for item in warnings]
            order = np.concatenate([block.columns for block in blocks] or [nodes])
            part = _Part(variant, nodes[order], [block.part for block in blocks])
            yield FittedBlock(variant, columns, part, warnings)

    def _solve_family(self, variant: int, nodes: Array, threads: ThreadPool) -> list[FittedBlock]:
        engine = self._family_engine(variant, nodes)
        blocks = engine.blocks(np.arange(len(nodes)))
        return threads.map(lambda block: next(engine.solve(block, threads)), blocks)

    def _family(self, variant: int, nodes: Array, targets: Targets, **data: Any) -> FamilyProblems:
        whole = self.problems
        return FamilyProblems(
            learner=whole.learners[variant],
            targets=targets,
            subsets=np.ones((1, len(targets.labels)), dtype=bool),
            settings=({},),
            codebook=whole.codebook,
            columns=nodes,
            budget=whole.budget,
            prune=whole.prune,
            side_weights=self._side_weights(variant, nodes),
            tree=whole.trees[variant],
            whole=whole,
            **data,
        )

    def _side_weights(self, variant: int, nodes: Array) -> Array | None:
        """A label's weight is its leaf's, as the nodes above serve other labels too."""
        if (by_label := self.problems.side_weights) is None:
            return None
        labels = self.problems.trees[variant].labels[nodes]
        return np.where(labels[:, None] >= 0, by_label[labels], 1.0)

    @abstractmethod
    def _family_engine(self, variant: int, nodes: Array) -> Engine: ...

    @abstractmethod
    def _join(self, pieces: list[Any], places: Array) -> BinaryModels: ...

    def assemble(self, parts: Sequence[_Part], places: Array) -> TreeModels:
        membership, problems = self.memberships[parts[0].variant], self.problems
        pieces = [piece for part in parts for piece in part.pieces]
        ranks = np.argsort(np.argsort(np.concatenate([part.nodes for part in parts])))
        models = self._join(pieces, ranks) if pieces else None
        odds = has_probabilities(problems.learner)
        return TreeModels(
            NodeModels(membership.tree, models, membership.constants, odds), problems.beam
        )


class LinearTreeEngine(TreeEngine):
    name = LinearEngine.name
    varies = LinearEngine.varies

    def __init__(self, problems: TreeProblems) -> None:
        super().__init__(problems)
        X, heights = problems.X, self.memberships[0].heights[self.tree.families]
        self.objectives = [Objective.of(item, X, self.tree.n_nodes) for item in problems.learners]
        if not problems.prune:  # a node has no more features than its rows have entries
            widths = np.minimum(heights * (X.size / X.shape[0]), X.shape[1])
            problems.check_size(widths.sum(), MOST_COEFFICIENTS, "coefficients", prunes=True)

    def _family_engine(self, variant: int, nodes: Array) -> Engine:
        (rows, code), X = self.memberships[variant].problem(nodes), self.problems.X
        weights = None if self.problems.weights is None else self.problems.weights[rows]
        X = X if len(rows) == X.shape[0] else X[rows]
        family = self._family(
            variant, nodes, Targets(np.arange(len(rows)), code), X=X, weights=weights
        )
        if sibling_engine.suits(objective := self.objectives[variant], X):
            return sibling_engine.SiblingEngine(family, objective)
        return LinearEngine(family)

    def _join(self, pieces: list[LinearModels], places: Array) -> LinearModels:
        X = self.problems.X
        if sparse.issparse(X):
            return LinearModels.joined(pieces, places, compressed=True)
        # A free intercept lets X be far from the origin, where float32 products lose their digits.
        is_single = X.dtype == np.float32 and not self.objectives[0].intercept_is_free
        return LinearModels.joined(pieces, places, None if is_single else np.float64)


class GenericTreeEngine(TreeEngine):
    name = GenericEngine.name
    is_shared = False

    def __init__(self, problems: TreeProblems) -> None:
        super().__init__(problems)
        self.whole = GenericEngine(problems)  # which refuses what it can't fit, before any family

    @property
    def _width(self) -> int:
        return min(self.tree.n_nodes // 64, _MOST_SIBLINGS)

    def _family_engine(self, variant: int, nodes: Array) -> Engine:
        """It gets all of X, as the models of a precomputed kernel refer to training rows."""
        whole, membership = self.problems, self.memberships[variant]

        def for_family(value: Any) -> Any:
            if isinstance(value, Validation):
                held = Membership(membership.tree, value.targets, value.targets.labels >= 0)
                return replace(value, targets=held.targets(nodes))
            return type(value)(map(for_family, value)) if type(value) in (list, tuple) else value

        params = {name: for_family(value) for name, value in whole.fit_params.items()}
        data = {"X": whole.X, "weights": whole.weights, "fit_params": params}
        return GenericEngine(self._family(variant, nodes, membership.targets(nodes), **data))

    def _join(self, pieces: list[Any], places: Array) -> BinaryModels:
        return self.whole.assemble(pieces, places)
