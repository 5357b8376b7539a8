"""`CodeMatrix`'s sums on tensors, from (columns, rows) to (classes, rows)."""

from typing import Any

from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.tensors.operations import product


def class_totals(code: CodeMatrix, if_plus: Any, if_minus: Any) -> Any:
    return tally(code, if_plus, plus=1, minus=0) + tally(code, if_minus, plus=0, minus=1)


def tally(code: CodeMatrix, terms: Any, *, plus: int = 1, minus: int = -1, scale: float = 1) -> Any:
    """For each class, the sum of the terms of its columns, weighted by its side."""
    matrix, common = code.weighted(plus=plus, minus=minus)
    totals = product(scale * matrix, terms)
    return totals + product(scale * common[None], terms) if common.any() else totals
