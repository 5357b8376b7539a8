"""The problems of a tree's nodes, which follow from those of its labels."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks import Codebook, CodeMatrix
from polytomy.codebooks.label_tree import LabelTree
from polytomy.codebooks.naming import side_name
from polytomy.engines import Problems, Targets


@dataclass(frozen=True, eq=False)
class TreeProblems(Problems):
    """Each column of `targets` is a label. Each variant has a tree that was learned from its own
    rows, and all the trees have one shape.
    """

    is_flat = False

    trees: tuple[LabelTree, ...] = field(kw_only=True)
    beam: int = field(kw_only=True)

    @property
    def n_columns(self) -> int:
        return self.trees[0].n_nodes

    def name(self, column: int) -> str:
        return node_name(self.trees[0], label_names(self), column)

    def advice(self, prunes: bool) -> str:
        return "Set prune=0.1, to drop small weights." if prunes else "Use a linear learner."

    def take_variants(self, variants: slice) -> Self:
        return replace(super().take_variants(variants), trees=self.trees[variants])


@dataclass(frozen=True, eq=False)
class FamilyProblems(Problems):
    """One variant of some siblings, whose numbers in `tree` are `columns`."""

    tree: LabelTree = field(kw_only=True)
    whole: Problems = field(kw_only=True)

    @property
    def pruning(self) -> Any:
        return self.whole.pruning

    def name(self, column: int) -> str:
        return node_name(self.tree, label_names(self.whole), int(self.columns[column]))


def node_name(tree: LabelTree, labels: Array, node: int) -> str:
    if tree.labels[node] >= 0:
        return f"{labels[tree.labels[node]]} vs siblings"
    return f"{side_name(labels[tree.labels_under(node)])} vs siblings"


def label_places(codebook: Codebook, columns: Array) -> Array:
    """The class of each one-vs-rest column. Two classes have one column, for the second."""
    return columns + (codebook.shape[1] == 1)


def label_names(problems: Problems) -> Array:
    return problems.codebook.classes[label_places(problems.codebook, problems.columns)]


def counted_rows(problems: Problems, variant: int) -> Array:
    is_counted = problems.subsets[variant] & (problems.targets.labels >= 0)
    return is_counted if problems.weights is None else is_counted & (problems.weights > 0)


def indicator(targets: Targets, is_counted: Array) -> sparse.csr_array:
    """Rows x columns: True on the +1 side, in the rows that count."""
    code, rows = targets.code, np.flatnonzero(is_counted)
    is_plus = sparse.csr_array(code.dense() > 0 if code.defaults.max() > 0 else code.listed > 0)
    taken, sizes = is_plus[targets.labels[rows]], np.zeros(len(is_counted) + 1, np.int64)
    sizes[rows + 1] = np.diff(taken.indptr)
    parts = taken.data, taken.indices, sizes.cumsum().astype(taken.indices.dtype)
    return sparse.csr_array(parts, shape=(len(is_counted), code.n_columns))


class Membership:
    """Which rows have a label under each node."""

    def __init__(self, tree: LabelTree, targets: Targets, is_counted: Array) -> None:
        by_node = (indicator(targets, is_counted) @ tree.members()).tocsc()
        self.tree, self.starts, self.rows = tree, by_node.indptr, by_node.indices
        self.counted, self.n_rows = np.flatnonzero(is_counted), len(is_counted)
        sizes = np.diff(self.starts)
        self.heights = np.append(sizes, len(self.counted))[tree.parents]  # of each family
        self.constants = ((sizes == self.heights[tree.families]) | (sizes == 0)).astype(np.int8)
        self.constants[sizes == 0] = -1

    def _rows_under(self, node: int) -> Array:
        return self.counted if node < 0 else self.rows[self.starts[node] : self.starts[node + 1]]

    def problem(self, siblings: Array) -> tuple[Array, CodeMatrix]:
        """Their parent's rows, and those rows x siblings."""
        rows = self._rows_under(self.tree.parents[self.tree.families[siblings[0]]])
        members = list(map(self._rows_under, siblings.tolist()))
        places = np.searchsorted(rows, np.concatenate(members)).astype(np.int32)
        starts = np.cumsum([0, *map(len, members)], dtype=np.int32)
        parts: Any = np.ones(len(places), np.int8), places, starts
        listed = sparse.csc_array(parts, shape=(len(rows), len(siblings)))
        return rows, CodeMatrix(listed, np.full(len(siblings), -1, np.int8))

    def targets(self, siblings: Array) -> Targets:
        """The same, among all rows."""
        rows, code = self.problem(siblings)
        labels = np.full(self.n_rows, -1)
        labels[rows] = np.arange(len(rows))
        return Targets(labels, code)
