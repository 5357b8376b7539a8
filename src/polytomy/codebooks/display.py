"""A codebook as text and as a notebook table. Neither grows with the codebook."""

from collections.abc import Callable
from html import escape

import numpy as np

from polytomy._checks import counted
from polytomy._types import Array
from polytomy.codebooks.code_matrix import CodeMatrix

_MOST_CLASSES, _MOST_COLUMNS = 20, 15
_SIGNS = {1: "+1", 0: "0", -1: "-1"}
_COLOURS = {1: "#4c9be840", 0: "transparent", -1: "#f08c3a40"}  # translucent, to suit any theme


def as_text(code: CodeMatrix, classes: Array) -> str:
    """One line, as it also appears inside an estimator's repr."""
    shown = ", ".join(_shortened(repr(label)) for label in classes[:4].tolist())
    more = ", ..." if code.n_classes > 4 else ""
    return f"<Codebook: {_summary(code)}; classes {shown}{more}>"


def as_html(code: CodeMatrix, classes: Array, column_name: Callable[[int], str]) -> str:
    g, length = code.listed.shape
    columns = range(min(length, _MOST_COLUMNS))
    corner = np.column_stack([code.column(index)[:_MOST_CLASSES] for index in columns])
    more = "<td>…</td>" if length > _MOST_COLUMNS else ""
    header = "".join(_heading(column_name(index)) for index in columns)
    rows = [
        f"<tr>{_heading(str(label))}{_cells(signs)}{more}</tr>"
        for label, signs in zip(classes, corner, strict=False)
    ]
    if g > _MOST_CLASSES:
        rows.append("<tr><th>…</th></tr>")
    return (
        f"<table><caption>Codebook: {_summary(code)}</caption>"
        f"<thead><tr><th></th>{header}{more}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _summary(code: CodeMatrix) -> str:
    g, length = code.listed.shape
    size = f"{g:,} classes x {counted(length, 'column')}"
    if g > 2 and code.is_one_vs_rest:
        return f"one-vs-rest, {size}"
    return f"one-vs-one, {size}" if g > 2 and code.is_one_vs_one else size


def _heading(text: str) -> str:
    return f"<th>{escape(_shortened(text, 40))}</th>"


def _cells(signs: Array) -> str:
    return "".join(
        f'<td style="background:{_COLOURS[sign]}">{_SIGNS[sign]}</td>' for sign in signs.tolist()
    )


def _shortened(text: str, width: int = 20) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
