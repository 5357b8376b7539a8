"""A fitted label tree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from polytomy._checks import expect, expect_array
from polytomy._parts import Record
from polytomy._rows import count_rows, take_rows
from polytomy._threads import Memo
from polytomy._types import Array
from polytomy.codebooks.label_tree import LabelTree
from polytomy.engines import BinaryModels
from polytomy.engines.linear_models import LinearModels, all_terms

_DENSE_SCORES = 2**25  # in a block of rows x labels
_CACHED_SCORES, _BATCHED_SCORES = 2**19, 2**22  # in a block's search


@dataclass(frozen=True, eq=False)
class NodeModels(Record):
    """The binary model of each node."""

    tree: LabelTree
    models: BinaryModels | None  # of the nodes that are not constant
    constants: Array  # +1 or -1 for a node that all or none of its parent's rows had, else 0
    has_probabilities: bool

    @cached_property
    def constant_scores(self) -> Array:
        return self.constants * (10.0 if self.has_probabilities else 1.0)

    @cached_property
    def places(self) -> Array:
        """Where each node's model is, or would be."""
        return np.append(0, np.cumsum(self.constants == 0))

    @cached_property
    def is_sparse(self) -> bool:
        linear = self.models.as_linear() if self.models and self.models.is_stacked else None
        return isinstance(linear, LinearModels) and sparse.issparse(linear.coef)

    @cached_property
    def _made(self) -> Memo:
        return Memo()

    def linear_terms(self) -> tuple[Any, Array]:
        """The coefficients and intercepts of all nodes."""
        return all_terms(self.models, np.flatnonzero(self.constants == 0), self.constant_scores)

    def scorer(self, X: Any) -> Callable[[Array, Array, Array], None]:
        """As the beam search takes it."""
        from polytomy.estimators.trees.sparse_scores import make_index, score  # they need Numba

        if not self.is_sparse:
            return partial(self._score_in_groups, X)
        index = self._made.get("index", lambda: make_index(self.tree.starts, *self.linear_terms()))
        return partial(score, index, sparse.csr_array(X))

    def _score_in_groups(self, X: Any, families: Array, offsets: Array, out: Array) -> None:
        """Ask each family's models once, about all the rows that have reached it."""
        order = np.argsort(families, axis=None, kind="stable")[np.count_nonzero(families < 0) :]
        distinct, firsts = np.unique(families.flat[order], return_index=True)
        for family, span in zip(distinct.tolist(), pairwise([*firsts, None]), strict=True):
            slots = order[slice(*span)]
            scores = self._family_scores(family, take_rows(X, slots // families.shape[1]))
            out[offsets.flat[slots][:, None] + np.arange(scores.shape[1])] = scores

    def _family_scores(self, family: int, X: Any) -> Array:
        start, stop = self.tree.starts[family : family + 2]
        scores = np.tile(self.constant_scores[start:stop], (count_rows(X), 1))
        if self.models and len(columns := np.arange(self.places[start], self.places[stop])):
            models = self._made.get(family, partial(self.models.take, columns))
            own = models.log_odds(X) if self.has_probabilities else models.scores(X)
            scores[:, self.constants[start:stop] == 0] = own
        return scores

    def validate(self) -> None:
        expect(
            isinstance(self.tree, LabelTree) and isinstance(self.has_probabilities, bool), "tree"
        )
        expect_array(self.constants, "constant nodes", (self.tree.n_nodes,), "i")
        expect(np.isin(self.constants, (-1, 0, 1)).all(), "constant nodes")
        is_flat = isinstance(self.models, BinaryModels) and not isinstance(self.models, TreeModels)
        expect(is_flat or self.models is None, "binary models")
        expect((self.models.n_columns if self.models else 0) == self.places[-1], "binary models")


@dataclass(frozen=True, eq=False)
class TreeModels(BinaryModels):
    """A score for each label: log-odds if the learner has probabilities, and else a margin."""

    nodes: NodeModels
    beam: int

    @property
    def n_columns(self) -> int:
        return self.nodes.tree.n_labels

    @property
    def is_stacked(self) -> bool:
        return self.nodes.models is not None and self.nodes.models.is_stacked

    def block_rows(self) -> int:
        """Models that are asked in groups need many rows."""
        tree = self.nodes.tree
        visited = min(2 * tree.n_trees * self.beam * tree.widest, tree.n_nodes)
        searched = (_CACHED_SCORES if self.nodes.is_sparse else _BATCHED_SCORES) // visited
        return max(min(searched, _DENSE_SCORES // self.n_columns), 1)

    def leaders(self, X: Any, k: int, floor: float = np.inf) -> sparse.csr_array:
        """Rows x labels: the scores of the k best labels reached, and of any above `floor`."""
        from polytomy.decoding import beam  # it needs Numba

        tree, odds, score = self.nodes.tree, self.nodes.has_probabilities, self.nodes.scorer(X)

        def checked_score(families: Array, offsets: Array, out: Array) -> None:
            score(families, offsets, out)
            if np.isnan(out.min()):
                raise ValueError("A binary model of the label tree gave a NaN score.")

        visits = beam.search(tree, checked_score, count_rows(X), self.beam, odds)
        return beam.leaders(tree, visits, odds, k, floor)

    def reach(self, X: Any) -> tuple[sparse.csr_array, Array]:
        """The scores of all labels that the search reached, and each row's score for the others,
        which is below 0 and below those.
        """
        reached = self.leaders(X, self.n_columns)
        lowest = np.minimum(np.minimum.reduceat(reached.data, reached.indptr[:-1]), 0)
        # Together, the others are then no likelier than that one.
        step = np.log1p(self.n_columns) if self.nodes.has_probabilities else 1.0
        return reached, lowest * (1 + 1e-9) - step

    def scores(self, X: Any) -> Array:
        reached, others = self.reach(X)
        scores = np.repeat(others[:, None], self.n_columns, axis=1)
        scores[np.arange(len(scores)).repeat(np.diff(reached.indptr)), reached.indices] = (
            reached.data
        )
        return scores

    def take(self, columns: Array) -> Self:
        raise NotImplementedError("A tree's labels share their models.")

    def estimator(self, column: int, learner: Any, rows: Array, signs: Array) -> Any:
        raise NotImplementedError("A tree's labels share their models.")

    def check_shape(self, n_rows: int, n_features: int | None) -> None:
        if self.nodes.models:
            self.nodes.models.check_shape(n_rows, n_features)

    def validate(self) -> None:
        expect(isinstance(self.nodes, NodeModels), "tree")
        expect(type(self.beam) is int and self.beam > 0, "beam")
