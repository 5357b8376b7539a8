"""Beam search down a label tree.

Each node adds a *cost* to the paths through it. From log-odds, that is minus the log-probability.
From a margin it is the squared hinge loss, as in Parabel (Prabhu et al. 2018). A label's score is
its path's cost turned back into log-odds or a margin, so 0 is undecided, and a path of one node
keeps its score.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled, fast_exp, fast_log1p
from polytomy._types import Array
from polytomy.codebooks.label_tree import LabelTree

LARGEST_MARGIN = 1e30  # its square is finite
SURE_LOG_ODDS = 500.0  # whose cost is still above 0

# Gets rows x slots of families, with -1 for none, and where each one's children start in `out`.
ScoreFamilies = Callable[[Array, Array, Array], None]


class Visits(NamedTuple):
    """The families that a search has opened."""

    families: Array  # rows x slots, with -1 for none
    offsets: Array  # the same: where each family's children start in `costs`
    costs: Array  # of the paths to them


class _Selection(NamedTuple):
    least: Array  # scratch for the k lowest costs
    limit: float  # the cost up to which any label is wanted
    sums: Array  # zeros, as scratch for each label of several trees


def search(tree: LabelTree, score: ScoreFamilies, n_rows: int, beam: int, odds: bool) -> Visits:
    """Open the roots, and then the `beam` best inner nodes of each level of each tree."""
    families: Array = np.tile(np.arange(tree.n_trees), (n_rows, 1))
    above, levels, total = np.full(families.shape, -np.inf), [], 0
    while families.max() >= 0:
        sizes = tree.family_sizes[families]
        offsets, costs = sizes.cumsum().reshape(sizes.shape) - sizes, np.empty(sizes.sum())
        score(families, offsets, costs)
        _as_costs(costs, odds)
        levels.append((families, offsets + total, costs))
        families, above = _next_level(tree, families, above, costs, beam)
        total += len(costs)
    return Visits(*map(np.hstack, zip(*levels, strict=True)))


def _next_level(
    tree: LabelTree, families: Array, above: Array, costs: Array, beam: int
) -> tuple[Array, Array]:
    """The families to open next, and the costs of the paths to them. Each tree has its own beam."""
    n_rows, n_searches = len(families), len(families) * tree.n_trees
    families, above = families.reshape(n_searches, -1), above.reshape(n_searches, -1)
    shape = n_searches, min(beam, int(tree.family_sizes[families].sum(axis=1).max()))
    chosen, least = out = np.full(shape, -1), np.zeros(shape)
    _descend(tree.starts, tree.below, families, above, costs, out)
    return chosen.reshape(n_rows, -1), least.reshape(n_rows, -1)


def leaders(
    tree: LabelTree, visits: Visits, odds: bool, k: int, floor: float = np.inf
) -> sparse.csr_array:
    """Rows x labels: the scores of each row's k best labels that were reached, and of any others
    that tie with them or are above `floor`.
    """
    limit = np.array([floor - 1e-9 * (1 + abs(floor)) if floor < np.inf else LARGEST_MARGIN])
    _as_costs(limit, odds)
    sums = np.zeros(tree.n_labels if tree.n_trees > 1 else 0)
    selection = _Selection(np.empty(k if k < tree.n_labels else 0), limit[0], sums)
    starts = np.zeros(len(visits.families) + 1, np.int64)
    labels, costs = np.empty(len(visits.costs), np.uint32), np.empty(len(visits.costs))
    _collect((tree.starts, tree.labels, tree.n_trees), visits, selection, (starts, labels, costs))
    parts = _as_scores(costs[: starts[-1]], odds), labels[: starts[-1]].astype(np.int64), starts
    return sparse.csr_array(parts, shape=(len(starts) - 1, tree.n_labels))


def _as_scores(costs: Array, odds: bool) -> Array:
    if odds:  # a mean over trees can round to a cost of 0
        return -costs - np.log(np.maximum(-np.expm1(-costs), np.exp(-SURE_LOG_ODDS)))
    return 1 - np.sign(costs) * np.sqrt(np.abs(costs))


@compiled
def _as_costs(scores: Array, odds: bool) -> None:
    if odds:
        for k in range(len(scores)):
            z = max(min(scores[k], SURE_LOG_ODDS), -LARGEST_MARGIN)
            scores[k] = fast_log1p(fast_exp(-abs(z))) + max(-z, 0.0)
    else:
        for k in range(len(scores)):
            shortfall = max(min(1 - scores[k], LARGEST_MARGIN), -LARGEST_MARGIN)
            scores[k] = shortfall * abs(shortfall)


@compiled
def _descend(
    starts: Array,
    below: Array,
    families: Array,
    above: Array,
    costs: Array,
    out: tuple[Array, Array],
) -> None:
    """Turn the nodes' costs into their paths'. `out` gets each search's next families and costs.

    A margin beyond 1 has a negative cost, which buys nothing back, and only orders paths that
    have no positive one.
    """
    offset = 0
    for s in range(len(families)):
        chosen, least, count = out[0][s], out[1][s], 0
        for slot, family in enumerate(families[s]):
            if family < 0:
                continue
            nodes, before = below[starts[family] : starts[family + 1]], above[s, slot]
            paths, offset, n_inner = costs[offset : offset + len(nodes)], offset + len(nodes), 0
            for k in range(len(nodes)):
                paths[k] = max(paths[k] + before, paths[k], before)
                n_inner += nodes[k] >= 0
            for k in range(len(nodes) if n_inner else 0):
                if nodes[k] >= 0 and (count < len(least) or paths[k] < least[-1]):
                    count = min(count + 1, len(least))
                    place = count - 1
                    while place and least[place - 1] > paths[k]:
                        least[place], chosen[place] = least[place - 1], chosen[place - 1]
                        place -= 1
                    least[place], chosen[place] = paths[k], nodes[k]


@compiled
def _kth_least(costs: Array, least: Array) -> float:
    """Where k is the length of `least`, which is scratch. Infinite if k is 0 or too many."""
    if not 0 < len(least) < len(costs):
        return np.inf
    for place in range(len(least)):
        least[place] = np.inf
    for cost in costs:
        if cost < least[-1]:
            place = len(least) - 1
            while place and least[place - 1] > cost:
                least[place], place = least[place - 1], place - 1
            least[place] = cost
    return least[-1]


@compiled
def _select(labels: Array, costs: Array, least: Array, limit: float) -> int:
    """Move the k cheapest, and those within `limit`, to the front. Returns their number."""
    most, count = max(_kth_least(costs, least), limit), 0
    for k in range(len(costs)):
        if costs[k] <= most:
            labels[count], costs[count], count = labels[k], costs[k], count + 1
    return count


@compiled
def _select_means(labels: Array, costs: Array, n_trees: int, selection: _Selection) -> int:
    """The same by each label's mean exp(-cost), where a tree that didn't reach it counts as 0."""
    (least, limit, sums), best, count = selection, np.inf, np.uint64(0)
    for k in range(len(costs)):
        costs[k] = max(costs[k], 1e-9 * costs[k])  # a negative cost only settles ties
    for cost in costs:
        best = min(best, cost)
    for k in range(len(costs)):
        costs[k] = fast_exp(max(best - costs[k], -SURE_LOG_ODDS))
    for k in range(len(costs)):
        label = labels[count] = labels[k]
        count += np.uint64(sums[label] == 0)
        sums[label] -= costs[k]
    for k in range(count):
        costs[k], sums[labels[k]] = sums[labels[k]], 0
    kept = _select(labels, costs[:count], least, -n_trees * np.exp(best - limit))
    for k in range(kept):
        costs[k] = best - np.log(-costs[k] / n_trees)
    return kept


@compiled
def _collect(
    tree: tuple[Array, Array, int], visits: Visits, selection: _Selection, out: tuple[Array, ...]
) -> None:
    """`out` gets each row's selected labels and their costs."""
    (starts, leaves, n_trees), edges = tree, out[0]
    for row in range(len(visits.families)):
        labels, costs, count = out[1][edges[row] :], out[2][edges[row] :], np.uint64(0)
        for slot, family in enumerate(visits.families[row]):
            if family >= 0:
                paths = visits.costs[visits.offsets[row, slot] :]
                for k, label in enumerate(leaves[starts[family] : starts[family + 1]]):
                    labels[count], costs[count] = label, paths[k]
                    count += np.uint64(label >= 0)
        if n_trees == 1:
            kept = _select(labels, costs[:count], selection.least, selection.limit)
        else:
            kept = _select_means(labels, costs[:count], n_trees, selection)
        edges[row + 1] = edges[row] + kept
