"""What the decoders that play one game at a time share: who meets where, and how to ask."""

import numpy as np

from polytomy._types import Array, Ask
from polytomy.codebooks import CodeMatrix


class Pairings:
    """The games of a one-vs-one design."""

    def __init__(self, code: CodeMatrix) -> None:
        if code.pairs is None or not code.is_one_vs_one:
            raise ValueError("Lazy decoding needs a one-vs-one codebook.")
        g = self.n_classes = code.n_classes
        self.plus, self.minus = plus, minus = code.pairs
        # Where two classes meet, and the first one's sign there. Short integers sort fastest.
        self.column = np.zeros((g, g), dtype=np.min_scalar_type(code.n_columns))
        self.column[plus, minus] = self.column[minus, plus] = np.arange(code.n_columns)
        self.sign = np.zeros((g, g), dtype=np.int8)
        self.sign[plus, minus], self.sign[minus, plus] = 1, -1


def ask_each(ask: Ask, columns: Array) -> Array:
    """The scores for `columns`, of shape (..., rows), with one request for each column."""
    order = np.argsort(columns, axis=None, kind="stable")
    ordered, rows = columns.ravel()[order], order % columns.shape[-1]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    requests = list(zip(ordered[starts].tolist(), np.split(rows, starts[1:]), strict=True))
    scores = np.empty(columns.size)
    scores[order] = np.concatenate(ask(requests))
    return scores.reshape(columns.shape)
