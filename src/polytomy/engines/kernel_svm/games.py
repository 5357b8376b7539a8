"""One class's games in each row, from the row's products with all the support vectors.

The products are computed once and kept through the tournament. With many classes they cost little
beside the terms of all the columns, of which a round reads only one class's.
"""

from typing import Any, NamedTuple

import numpy as np

from polytomy._compiled import aligned, compiled, like, prefetch
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import Form, evaluate
from polytomy.engines.kernel_svm.points import Points
from polytomy.engines.kernel_svm.scorer import Scorer
from polytomy.engines.sparse_product import compressed
from polytomy.engines.tournament import Tournament

_AHEAD = 6  # columns


class _Terms(NamedTuple):
    """The first four are classes x classes, about the column in which the two meet."""

    starts: Array
    stops: Array
    intercepts: Array
    gammas: Array
    vectors: Array
    coefs: Array


class Games:
    def __init__(self, scorer: Scorer, tournament: Tournament) -> None:
        self.scorer, self.tournament = scorer, tournament
        coef, columns = scorer.by_column, tournament.columns
        edges, vectors, coefs = compressed(coef)
        intercepts, gammas = scorer.intercepts[columns], scorer.gammas[columns]
        self.terms = _Terms(edges[columns], edges[1:][columns], intercepts, gammas, vectors, coefs)
        self.most_terms = int((self.terms.stops - self.terms.starts).sum(axis=1).max())

    def winners(self, points: Points, targets: Any, method: str) -> Array:
        """`targets` are the support vectors, in the precision of `points`."""
        scorer, n_rows = self.scorer, len(points.norms)
        products = aligned((n_rows, scorer.coef.shape[0]), points.dtype)
        points.products(points.queries(slice(None)), targets, products)
        work = aligned((2, max(self.most_terms, products.shape[1])), points.dtype)
        if scorer.has_one_gamma:
            _to_kernel_values(products, scorer.form, scorer.gammas[0], work[0])

        def play(rows: Array, candidates: Array) -> Array:
            scores = self.terms.intercepts[candidates]
            if scorer.has_one_gamma:
                _add_terms(products, self.terms, rows, candidates, scores)
            else:
                _add_kernels(products, (self.terms, scorer.form), rows, candidates, work, scores)
            return scores

        scales = scorer.scales(points) * scorer.precision_of(points)
        return self.tournament.winners(play, np.zeros(n_rows), scales, method)


@compiled
def _to_kernel_values(products: Array, form: Form, gamma: float, work: Array) -> None:
    for row in range(len(products)):
        line = products[row]
        evaluate(line, form, gamma, work)
        for vector in range(len(line)):
            line[vector] = work[vector]


@compiled
def _fetch_ahead(terms: _Terms, starts: Array, rival: int) -> None:
    """A class's columns are short and lie far apart, so most time would go to waiting for them."""
    start = np.int64(starts[min(rival + _AHEAD, len(starts) - 1)])
    for line in range(3):
        prefetch(terms.vectors, start + 16 * line)
        prefetch(terms.coefs, start + 16 * line)
        prefetch(terms.coefs, start + 16 * line + 8)


@compiled
def _add_terms(kernel: Array, terms: _Terms, rows: Array, candidates: Array, scores: Array) -> None:
    for place in range(len(rows)):
        values, line = kernel[rows[place]], scores[place]
        starts, stops = terms.starts[candidates[place]], terms.stops[candidates[place]]
        for rival in range(len(line)):
            _fetch_ahead(terms, starts, rival)
            total = 0.0
            for term in range(starts[rival], stops[rival]):
                total += terms.coefs[term] * values[terms.vectors[term]]
            line[rival] += total


@compiled
def _add_kernels(
    products: Array,
    models: tuple[_Terms, Form],
    rows: Array,
    candidates: Array,
    work: Array,
    scores: Array,
) -> None:
    """For columns with their own gammas. A class's kernel values come from one long loop."""
    (terms, form), arguments, values = models, work[0], work[1]
    for place in range(len(rows)):
        own, line, candidate = products[rows[place]], scores[place], candidates[place]
        starts, stops, count = terms.starts[candidate], terms.stops[candidate], np.uint64(0)
        for rival in range(len(line)):
            _fetch_ahead(terms, starts, rival)
            gamma, shift = like(work, terms.gammas[candidate, rival]), count - starts[rival]
            for term in range(starts[rival], stops[rival]):
                arguments[term + shift] = gamma * own[terms.vectors[term]]
            count = stops[rival] + shift
        evaluate(arguments[:count], form, 1.0, values)
        count = np.uint64(0)
        for rival in range(len(line)):
            total, shift = 0.0, count - starts[rival]
            for term in range(starts[rival], stops[rival]):
                total += terms.coefs[term] * values[term + shift]
            line[rival] += total
            count = stops[rival] + shift
