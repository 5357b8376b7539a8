"""Scoring held-out rows straight from a path's solutions, which never become models."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from polytomy._compiled import aligned, compiled, operation
from polytomy._threads import spans
from polytomy._types import Array
from polytomy.engines.kernel_svm.block import Block
from polytomy.engines.kernel_svm.gram_loops import gather_rows
from polytomy.engines.kernel_svm.kernel_loops import Form, evaluate
from polytomy.engines.kernel_svm.points import Points
from polytomy.engines.kernel_svm.solutions import Solutions

_TILE = 32  # rows, whose sums stay in registers
_PRODUCTS_AT_ONCE = 2**19  # or one tile, if that has more


class SolvedBlock(NamedTuple):
    columns: Array
    points: Array  # the places of its points in the data
    block: Block


class _Tile(NamedTuple):
    """Support vectors x some rows to score."""

    form: Form
    products: Array
    values: Array
    gammas: Array  # for which each row of `values` holds; empty if there is only one
    left: int  # the place of its first row in the scores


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
        self.gammas = np.concatenate([block.problems.gammas[0] for _, _, block in solved])
        self.form = solved[0].block.problems.form

    def __call__(self, variants: slice, rows: Array) -> Array:
        targets = np.resize(self.places[rows], -(-len(rows) // _TILE) * _TILE)  # in whole tiles
        n_variants = len(self.solved[0].block.outcomes[variants])
        scores = aligned((len(self.gammas), n_variants, len(targets)), np.float64)
        most = _PRODUCTS_AT_ONCE // (_TILE * max(len(self.vectors), 1))
        for span in spans(len(targets) // _TILE, most):
            products = self._products(targets[_TILE * span.start : _TILE * span.stop])
            for number, part in enumerate(np.hsplit(products, span.stop - span.start), span.start):
                tile = self._tile(part, _TILE * number)
                for columns, points, block in self.solved:
                    solutions = Solutions(block.outcomes[variants], block.support, block.coefs)
                    gammas = block.problems.gammas[0]
                    _score(solutions, gammas, tile, (columns, self.numbers[points]), scores)
        return scores[:, :, : len(rows)]

    def _products(self, targets: Array) -> Array:
        if self.gram is None:
            products = np.empty((len(self.vectors), len(targets)))
            self.data.products(self.queries, self.data.targets(targets), products)
            return products
        products = np.empty((len(targets), len(self.vectors)))  # which reads whole rows
        gather_rows(self.gram, targets, self.vectors.astype(np.uint32), products)
        return products.T

    def _tile(self, part: Array, left: int) -> _Tile:
        products, values = aligned((2, *part.shape), np.float64)
        products[:] = part
        if np.ptp(self.gammas):
            return _Tile(self.form, products, values, np.full(len(part), np.nan), left)
        evaluate(products.ravel(), self.form, self.gammas[0], values.ravel())
        return _Tile(self.form, products, values, np.empty(0), left)


@compiled
def _score(
    solved: Solutions, gammas: Array, tile: _Tile, places: tuple[Array, Array], out: Array
) -> None:
    """`places` has each column's place in `out`, and each point's in the tile."""
    columns, numbers = places
    for column in range(len(columns)):
        for variant in range(len(solved.outcomes)):
            outcome = solved.outcomes[variant, column]
            first, stop = outcome["first"], outcome["first"] + outcome["n_support"]
            for entry in range(first, stop if len(tile.gammas) else first):
                v = numbers[solved.support[entry]]
                if tile.gammas[v] != gammas[column]:
                    evaluate(tile.products[v], tile.form, gammas[column], tile.values[v])
                    tile.gammas[v] = gammas[column]
            total = out[columns[column], variant, tile.left :]
            support, coefs = solved.support[first:stop], solved.coefs[first:stop]
            _add_terms(tile.values, numbers, support, coefs, outcome["intercept"], total)


@operation
def _add_terms(
    context: Any, values: Any, numbers: Any, support: Any, coefs: Any, intercept: Any, out: Any
) -> Any:
    """out[:_TILE] = intercept + coefs @ values[numbers[support]].

    As a plain loop it would store the sums after every term, which takes ten times as long.
    """
    vector = ir.VectorType(ir.DoubleType(), _TILE)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values, numbers, support, coefs, out = (
            context.make_array(signature.args[k])(context, builder, args[k])
            for k in (0, 1, 2, 3, 5)
        )

        def item(array: Any, index: Any) -> Any:
            return builder.load(builder.gep(array.data, [builder.zext(index, ir.IntType(64))]))

        def repeated(number: Any) -> Any:
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _TILE)(None))

        total = cgutils.alloca_once_value(builder, repeated(args[4]))
        rows = builder.bitcast(values.data, vector.as_pointer())
        with cgutils.for_range(builder, support.nitems) as loop:
            row = builder.load(
                builder.gep(rows, [item(numbers, item(support, loop.index))]), align=8
            )
            term = builder.fmul(repeated(item(coefs, loop.index)), row, flags=("contract",))
            builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=8)

    return types.none(values, numbers, support, coefs, intercept, out), emit
