"""Trees whose leaves are labels. Each node but a root is a column: its labels against its
siblings'. The children of one node are a *family*.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from polytomy._checks import expect, expect_array
from polytomy._parts import Record
from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix


@dataclass(frozen=True, eq=False)
class LabelTree(Record):
    """One tree, or several over the same labels.

    Families are numbered breadth first: the roots', and then one for each inner node in turn.
    """

    starts: Array  # family f has the nodes from starts[f] up to starts[f + 1]
    labels: Array  # of each node, or -1 for an inner one

    @classmethod
    def grow(cls, roots: Sequence[Any], children: Callable[[Any], Sequence[Any]]) -> Self:
        """A child is a label's number, as an `int`, or anything else that `children` takes.

        >>> LabelTree.grow([[[0, 2], 1]], list)
        LabelTree(starts=array([0, 2, 4]), labels=array([-1,  1,  0,  2], dtype=int32))
        """
        groups, starts, labels = list(roots), [0], []
        for group in groups:  # which grows meanwhile
            for child in children(group):
                labels.append(child if type(child) is int else -1)
                if type(child) is not int:
                    groups.append(child)
            starts.append(len(labels))
        return cls(np.array(starts), np.array(labels, np.int32))

    @property
    def n_nodes(self) -> int:
        return len(self.labels)

    @cached_property
    def n_labels(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def n_trees(self) -> int:
        return len(self.starts) - 1 - int(np.count_nonzero(self.labels < 0))

    @cached_property
    def parents(self) -> Array:
        """The node above each family, or -1 for a root."""
        return np.append(np.full(self.n_trees, -1), np.flatnonzero(self.labels < 0))

    @cached_property
    def family_sizes(self) -> Array:
        """With a last one of 0, for the family -1."""
        return np.append(np.diff(self.starts), 0)

    @cached_property
    def families(self) -> Array:
        """The family that each node is in."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    @cached_property
    def below(self) -> Array:
        """The family under each inner node, and -1 for a leaf."""
        is_inner = self.labels < 0
        return np.where(is_inner, is_inner.cumsum() - 1 + self.n_trees, -1)

    @cached_property
    def widest(self) -> int:
        return int(self.family_sizes.max())

    def labels_under(self, node: int) -> Array:
        """In ascending order."""
        return np.sort(self.members()[:, [node]].nonzero()[0])

    def members(self) -> sparse.csr_array:
        """Labels x nodes: True where the label is the node or is under it."""
        nodes = np.flatnonzero(self.labels >= 0)
        labels, levels = self.labels[nodes], []
        while len(nodes):
            levels.append((labels, nodes.astype(np.int32)))
            above = self.parents[self.families[nodes]]
            labels, nodes = labels[above >= 0], above[above >= 0]
        cells = np.hstack(levels)
        entries = np.ones(cells.shape[1], dtype=bool), tuple(cells)
        return sparse.csr_array(entries, shape=(self.n_labels, self.n_nodes))

    def code(self, holders: Any, roots_have_all: bool = False) -> CodeMatrix:
        """The signs of some rows x labels in the nodes: +1 with a label under the node, and else
        -1 with one under its parent. With `roots_have_all`, a row needs none to be under a root.
        """
        nodes = np.arange(self.n_nodes)
        in_family = sparse.csr_array((np.ones(self.n_nodes, dtype=bool), (nodes, self.families)))
        members = sparse.csr_array(holders @ self.members())
        in_parent = members @ in_family
        if roots_have_all:
            in_roots = np.ones((holders.shape[0], self.n_trees), dtype=bool)
            in_parent = sparse.hstack([sparse.csr_array(in_roots), in_parent[:, self.n_trees :]])
        listed = 2 * members.astype(np.int8) - (in_parent @ in_family.T).astype(np.int8)
        return CodeMatrix(sparse.csc_array(listed).sorted_indices(), np.zeros(len(nodes), np.int8))

    def nested(self, names: Sequence[Any], family: int = 0) -> list[Any]:
        """A tree, or the part from one family down, as nested lists of the labels' names."""
        nodes = slice(*self.starts[family : family + 2])
        children = zip(self.labels[nodes].tolist(), self.below[nodes].tolist(), strict=True)
        return [self.nested(names, below) if at < 0 else names[at] for at, below in children]

    def validate(self) -> None:
        expect_array(self.starts, "tree", (None,), "i")
        expect_array(self.labels, "tree", (None,), "i")
        starts, labels = self.starts, self.labels
        expect(len(starts) > 1 and starts[0] == 0 and starts[-1] == len(labels), "tree")
        expect(np.all(starts[1:] > starts[:-1]) and self.n_trees > 0, "tree")
        expect(np.all(self.parents < starts[:-1]), "tree")  # so that there is no cycle
        expect(0 < self.n_labels <= len(labels), "tree's labels")
        expect(np.all(np.bincount(labels[labels >= 0]) == self.n_trees), "tree's labels")
