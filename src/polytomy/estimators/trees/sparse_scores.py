"""Scoring chosen families of sparse linear models, in time that doesn't grow with the others.

Each family has a hash table from a feature to its weights in that family's nodes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from polytomy._compiled import compiled, prefetch
from polytomy._types import Array
from polytomy.engines.sparse_product import Compressed, compressed

_PIECE = 32  # features of a row that are looked up together


class Index(NamedTuple):
    starts: Array  # of each family's nodes
    tables: Array  # where each family's slots start
    slots: Array  # two numbers each: 1 + a feature, or 0 if free; and where its entries start
    children: Array  # for each entry, its node's place in the family
    weights: Array
    intercepts: Array


def make_index(starts: Array, coef: sparse.csr_array, intercepts: Array) -> Index:
    """`coef` is nodes x features."""
    by_node, counts = compressed(coef), np.zeros(len(starts) - 1, np.int64)
    _count_features(by_node, starts, np.zeros(coef.shape[1], np.int32), counts)
    tables = np.append(0, np.cumsum(2 * counts + 1))
    slots = np.zeros((tables[-1] + 1, 2), np.uint32)
    children, weights = (
        np.empty(coef.nnz, np.min_scalar_type(np.diff(starts).max() - 1)),
        np.empty_like(coef.data),
    )
    _fill(by_node, index := Index(starts, tables, slots, children, weights, intercepts))
    return index


def score(index: Index, X: sparse.csr_array, families: Array, offsets: Array, out: Array) -> None:
    """Each row's margins in the nodes of its `families` go to `out`, from their `offsets` on."""
    found = np.empty((_PIECE * families.shape[1] + 1, 4), np.uint32)
    _score(index, compressed(X), families, offsets, found, out)


@compiled
def _count_features(coef: Compressed, starts: Array, seen: Array, out: Array) -> None:
    edges, features, _ = coef
    for family in range(len(out)):
        for feature in features[edges[starts[family]] : edges[starts[family + 1]]]:
            out[family] += seen[feature] != family + 1
            seen[feature] = family + 1


@compiled
def _home(size: int, feature: int) -> int:
    """Fibonacci hashing."""
    return (((int(feature) * 2654435761) & 0xFFFFFFFF) * size) >> 32


@compiled
def _find(table: Array, feature: int) -> int:
    """The feature's slot, or the free one where it belongs. The last slot only ends the others."""
    size, key = len(table) - 1, np.int64(feature) + 1
    slot = _home(size, feature)
    while table[slot, 0] != key and table[slot, 0]:
        slot = slot + 1 if slot + 1 < size else 0
    return slot


@compiled
def _fill(coef: Compressed, index: Index) -> None:
    """A counting sort of each family's entries by their slots."""
    (edges, features, values), (starts, tables, slots, children, weights, _) = coef, index
    for family in range(len(starts) - 1):
        table, first = slots[tables[family] : tables[family + 1] + 1], starts[family]
        end = np.int64(edges[first])
        for feature in features[end : edges[starts[family + 1]]]:
            slot = _find(table, feature)
            table[slot, 0], table[slot, 1] = feature + 1, table[slot, 1] + 1
        for slot in range(len(table) - 1):
            end += table[slot, 1]
            table[slot, 1] = end
        for child in range(starts[family + 1] - first):
            for entry in range(edges[first + child], edges[first + child + 1]):
                slot = _find(table, features[entry])
                table[slot, 1] -= 1
                children[table[slot, 1]], weights[table[slot, 1]] = child, values[entry]
    slots[-1, 1] = len(weights)


@compiled
def _look_up(index: Index, features: Array, families: Array, out: Array) -> int:
    """List the pairs of a family and a feature that have weights, and return their number.

    Each is the places of those two, and the start and end of its entries. Fetching all the slots
    first, and then all the entries, lets the cache misses overlap.
    """
    _, tables, slots, children, weights, _ = index
    for family in families:
        for feature in features if family >= 0 else features[:0]:
            home = _home(tables[family + 1] - tables[family], feature)
            prefetch(slots, 2 * (tables[family] + home))
    count = 0
    for place, family in enumerate(families):
        table = slots[tables[family] : tables[family + 1] + 1]
        for k in range(len(features) if family >= 0 else 0):
            slot = _find(table, features[k])
            start, stop = table[slot, 1], table[slot + 1, 1]
            prefetch(children, np.int64(start))
            prefetch(weights, np.int64(start))
            out[count, 0], out[count, 1], out[count, 2], out[count, 3] = place, k, start, stop
            count += stop > start
    return count


@compiled
def _score(
    index: Index, X: Compressed, families: Array, offsets: Array, found: Array, out: Array
) -> None:
    (starts, _, _, children, weights, intercepts), (edges, features, values) = index, X
    for row in range(len(families)):
        for place, family in enumerate(families[row]):
            if family >= 0:
                margins, own = out[offsets[row, place] :], intercepts[starts[family] :]
                for child in range(starts[family + 1] - starts[family]):
                    margins[child] = own[child]
        end = np.int64(edges[row + 1])
        for first in range(np.int64(edges[row]), end, _PIECE):
            piece = features[first : min(first + _PIECE, end)]
            for pair in found[: _look_up(index, piece, families[row], found)]:
                margins, value = out[offsets[row, pair[0]] :], np.float64(values[first + pair[1]])
                for entry in range(pair[2], pair[3]):
                    margins[children[entry]] += value * weights[entry]
