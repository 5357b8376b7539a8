"""Codebooks written out from their definitions, for tests that shouldn't rest on the designs."""

from itertools import product

import numpy as np


def one_vs_one(g):
    first, second = np.triu_indices(g, 1)
    return np.eye(g, dtype=int)[:, first] - np.eye(g, dtype=int)[:, second]


def one_vs_rest(g):
    return 2 * np.eye(g, dtype=int) - 1


def ordinal(g):
    return np.where(np.arange(g)[:, None] > np.arange(g - 1), 1, -1)


def exhaustive(g):
    return np.array([(1, *rest) for rest in product((-1, 1), repeat=g - 1)][:-1]).T


def tree(g):
    columns, groups = [], [np.arange(g)]
    while groups:
        left, right = np.array_split(groups.pop(), 2)
        columns.append(np.isin(range(g), left).astype(int) - np.isin(range(g), right))
        groups += [half for half in (left, right) if len(half) > 1]
    return np.array(columns).T


def mixed(g):
    return np.column_stack([one_vs_one(g), one_vs_rest(g)])


DESIGNS = {"ovo": one_vs_one, "ovr": one_vs_rest}
DESIGNS |= {design.__name__: design for design in (ordinal, exhaustive, tree, mixed)}


def consistent(p, matrix):
    """Each column's P(+1 side) under the class probabilities `p`."""
    return (p @ (matrix > 0)) / (p @ (matrix != 0))
