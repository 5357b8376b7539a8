"""The compiled sums over support vectors that score rows."""

from typing import NamedTuple

from polytomy._compiled import compiled, like
from polytomy._types import Array
from polytomy.engines.kernel_svm.kernel_loops import Form, add_kernel, evaluate


class Terms(NamedTuple):
    """The terms of some decision functions. Support vector v has those from starts[v] on."""

    form: Form
    starts: Array
    columns: Array
    coefs: Array
    gammas: Array  # one for each term, or just one


@compiled
def score_many_rows(products: Array, terms: Terms, first: int, work: Array, scores: Array) -> None:
    """Add the terms of the vectors from `first` on to `scores`, vectorised over the rows.

    `products` is vectors x rows, and `scores` is columns x rows.
    """
    form, starts, columns, coefs, gammas = terms
    for v in range(len(products)):
        start, stop = starts[first + v], starts[first + v + 1]
        is_shared = len(gammas) == 1 and stop - start > 1
        if is_shared:
            evaluate(products[v], form, gammas[0], work)
        for term in range(start, stop):
            total, coef = scores[columns[term]], like(work, coefs[term])
            if is_shared:
                for row in range(len(total)):
                    total[row] += coef * work[row]
            else:
                gamma = gammas[term] if len(gammas) > 1 else gammas[0]
                add_kernel(products[v], (form, gamma), coef, work, total)


@compiled
def add_rows(terms: Array, columns: Array, scores: Array) -> None:
    """scores[columns] += terms."""
    for k in range(len(columns)):
        total, term = scores[columns[k]], terms[k]
        for row in range(len(total)):
            total[row] += term[row]


@compiled
def score_one_row(products: Array, terms: Terms, work: Array, scores: Array) -> None:
    """The same for a single row, vectorised over the terms instead.

    `work` has two rows, with room for every vector and for any one vector's terms.
    """
    (form, starts, columns, coefs, gammas), arguments, values = terms, work[0], work[1]
    if len(gammas) == 1:
        evaluate(products, form, gammas[0], values)
        for v in range(len(products)):
            value = values[v]
            for term in range(starts[v], starts[v + 1]):
                scores[columns[term]] += coefs[term] * value
        return
    first = starts[0]
    for v in range(len(products)):
        for term in range(starts[v], starts[v + 1]):
            arguments[term - first] = gammas[term] * products[v]
        stop = starts[v + 1]
        if v + 1 == len(products) or starts[v + 2] - first > len(arguments):
            evaluate(arguments[: stop - first], form, 1.0, values)
            for term in range(first, stop):
                scores[columns[term]] += coefs[term] * values[term - first]
            first = stop
