"""The beam search on tensors, with rows first. Every node has been scored, and the search only
chooses which of them count. The cost of a path that it doesn't reach is infinite.
"""

from typing import Any

import numpy as np

from polytomy.codebooks.label_tree import LabelTree
from polytomy.decoding.beam import LARGEST_MARGIN, SURE_LOG_ODDS
from polytomy.tensors import constant, largest
from polytomy.tensors.operations import runs

_SERIES_BELOW = 1e-5  # where two terms of a series are more accurate than a log or exp near 1


def label_scores(tree: LabelTree, node_scores: Any, beam: int, odds: bool) -> tuple[Any, Any]:
    """Rows x labels, from rows x nodes: the scores, and whether the search has reached each."""
    costs = _as_costs(node_scores, odds).apply("Pad", [0, 0, 0, 1], np.inf)  # for the node -1
    by_tree = [_search(tree, root, costs, beam) for root in range(tree.n_trees)]
    costs = by_tree[0] if tree.n_trees == 1 else _mean_costs(by_tree)
    return _as_scores(costs, odds), costs < np.inf


def _search(tree: LabelTree, root: int, costs: Any, beam: int) -> Any:
    """The cost of each label's path in one tree."""
    children = runs(tree.family_sizes, tree.widest)[0].T  # the last line is for the family -1
    below, labels = (
        constant(np.append(part, -1).astype(np.int64)) for part in (tree.below, tree.labels)
    )
    results = costs[:, -1:].apply("Tile", [1, tree.n_labels + 1])
    level, n_slots = np.array([root]), 1  # all the families of a level, and how many are opened
    nodes = (costs[:, -1:] < 0).astype(np.int64) + children[level]  # the same in every row
    paths = np.take_along_axis(costs, nodes, axis=1)
    while True:
        results = results.apply("ScatterElements", labels[nodes], paths, axis=1)
        level = tree.below[np.isin(tree.families, level) & (tree.below >= 0)]
        if not len(level):
            return results[:, :-1]
        n_slots, inner = min(beam, len(level), n_slots * tree.widest), below[nodes]
        gains, places = largest(np.where(inner >= 0, -paths, -np.inf), n_slots, axis=1)
        families = np.where(gains > -np.inf, np.take_along_axis(inner, places, axis=1), -1)
        nodes = constant(children)[families].apply("Flatten")
        own = np.take_along_axis(costs, nodes, axis=1).reshape(-1, n_slots, tree.widest)
        before = -gains[:, :, None]
        paths = np.maximum(np.maximum(own + before, own), before).apply("Flatten")


def _mean_costs(by_tree: list[Any]) -> Any:
    costs = np.concatenate([np.maximum(part, 1e-9 * part)[None] for part in by_tree])
    best = costs.min(axis=0).min(axis=1)[:, None]
    shares = np.where(costs < np.inf, np.exp(np.maximum(best - costs, -SURE_LOG_ODDS)), 0)
    return best - np.log(shares.sum(axis=0) / len(by_tree))


def _as_costs(scores: Any, odds: bool) -> Any:
    if not odds:
        shortfall = (1 - scores).clip(-LARGEST_MARGIN, LARGEST_MARGIN)
        return shortfall * abs(shortfall)
    z = scores.clip(-LARGEST_MARGIN, SURE_LOG_ODDS)
    x = np.exp(-abs(z))
    return np.where(x < _SERIES_BELOW, x - x * x / 2, np.log(1 + x)) + np.maximum(-z, 0)


def _as_scores(costs: Any, odds: bool) -> Any:
    if not odds:
        return 1 - np.sign(costs) * np.sqrt(abs(costs))
    against = np.where(costs < _SERIES_BELOW, costs - costs * costs / 2, 1 - np.exp(-costs))
    return -costs - np.log(np.maximum(against, np.exp(-SURE_LOG_ODDS)))
