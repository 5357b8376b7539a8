"""Scoring held-out rows straight from a path's solutions, which never become models."""

from typing import Any, NamedTuple

import numpy as np

from polytomy._compiled import aligned, compiled
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.block import Block
from polytomy.engines.kernel_svm.loops import Form, Solutions, evaluate, gather_rows
from polytomy.engines.kernel_svm.points import Points

_VALUES_AT_ONCE = 2**17  # kernel values, which should stay in the processor's cache


class SolvedBlock(NamedTuple):
    columns: Array
    points: Array  # the places of its points in the data
    block: Block


class _KernelRows(NamedTuple):
    """Support vectors x rows to score. A vector's values are computed once for each gamma."""

    form: Form
    products: Array
    values: Array
    gammas: Array  # for which each row of `values` holds


class HeldOutScorer:
    def __init__(
        self, solved: list[SolvedBlock], data: Points, gram: Array | None, places: Array
    ) -> None:
        """`gram` has the products of all the points, and `places` each row of X among them."""
        self.solved, self.data, self.gram, self.places = solved, data, gram, places
        is_vector = np.zeros(len(places), bool)
        for _, points, block in solved:
            is_vector[points[np.flatnonzero(np.bincount(block.support))]] = True
        self.vectors = np.flatnonzero(is_vector)
        self.numbers = (np.cumsum(is_vector) - 1).astype(np.uint32)
        self.queries: Any = data.queries(self.vectors) if gram is None else None

    def __call__(self, variants: slice, rows: Array) -> Array:
        n_variants = len(self.solved[0].block.outcomes[variants])
        n_columns = sum(len(columns) for columns, _, _ in self.solved)
        scores = np.empty((n_columns, n_variants, len(rows)))
        # Wide enough for vector loops, and for a matrix product to pay.
        most = max(_VALUES_AT_ONCE // max(len(self.vectors), 1), 64)
        for span in spans(len(rows), most):
            kernel_rows = self._kernel_rows(self.places[rows[span]])
            for columns, points, block in self.solved:
                solutions = Solutions(block.outcomes[variants], block.support, block.coefs)
                where = columns, self.numbers[points], span.start
                _score(solutions, block.problems.gammas[0], kernel_rows, where, scores)
        return scores

    def _kernel_rows(self, targets: Array) -> _KernelRows:
        products, values = aligned((2, len(self.vectors), len(targets)), np.float64)
        if self.gram is None:
            self.data.products(self.queries, self.data.targets(targets), products)
        else:
            gather_rows(self.gram, self.vectors, targets.astype(np.uint32), products)
        form = self.solved[0].block.problems.form
        return _KernelRows(form, products, values, np.full(len(products), np.nan))


@compiled
def _score(
    solved: Solutions, gammas: Array, rows: _KernelRows, where: tuple[Array, Array, int], out: Array
) -> None:
    """`where` has each column's place in `out`, each point's in `rows`, and the first row's."""
    columns, numbers, left = where
    right = left + rows.values.shape[1]
    for column in range(len(columns)):
        scores, entries = out[columns[column]], (-1, -1)
        for variant in range(len(solved.outcomes)):
            outcome, total = solved.outcomes[variant, column], scores[variant, left:right]
            before, entries = entries, (outcome["first"], outcome["first"] + outcome["n_support"])
            if entries == before and outcome["n_support"]:  # the same solution again
                last = scores[variant - 1, left:right]
                for t in range(len(total)):
                    total[t] = last[t]
                continue
            support = solved.support[entries[0] : entries[1]]
            for point in support:
                if rows.gammas[v := numbers[point]] != gammas[column]:
                    evaluate(rows.products[v], rows.form, gammas[column], rows.values[v])
                    rows.gammas[v] = gammas[column]
            for t in range(len(total)):
                total[t] = outcome["intercept"]
            _add_terms(rows.values, numbers, support, solved.coefs[entries[0] :], total)


@compiled
def _add_terms(values: Array, numbers: Array, support: Array, coefs: Array, total: Array) -> None:
    for k in range(0, len(support) - 3, 4):  # four at a time, as stores are the bottleneck
        a, b, c, d = coefs[k], coefs[k + 1], coefs[k + 2], coefs[k + 3]
        first, second = values[numbers[support[k]]], values[numbers[support[k + 1]]]
        third, fourth = values[numbers[support[k + 2]]], values[numbers[support[k + 3]]]
        for t in range(len(total)):
            total[t] += a * first[t] + b * second[t] + c * third[t] + d * fourth[t]
    for k in range(len(support) // 4 * 4, len(support)):
        a, first = coefs[k], values[numbers[support[k]]]
        for t in range(len(total)):
            total[t] += a * first[t]
