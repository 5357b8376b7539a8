"""A codebook as text and as a notebook table. Neither grows with the codebook."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from polytomy._types import Array

if TYPE_CHECKING:
    from polytomy.codebooks.codebook import Codebook

_SIGNS = {1: "+1", 0: "0", -1: "-1"}
_COLOURS = {1: "#4c9be840", 0: "transparent", -1: "#f08c3a40"}  # translucent, to suit any theme


def as_text(codebook: "Codebook") -> str:
    """One line, as it also appears inside an estimator's repr."""
    shown = ", ".join(_shortened(repr(label)) for label in codebook.classes[:4].tolist())
    more = ", ..." if codebook.shape[0] > 4 else ""
    return f"<Codebook: {_summary(codebook)}; classes {shown}{more}>"


def as_html(codebook: "Codebook", max_classes: int = 20, max_columns: int = 15) -> str:
    g, length = codebook.shape
    columns = range(min(length, max_columns))
    corner = np.column_stack([codebook.splits.column(index)[:max_classes] for index in columns])
    more = "<td>…</td>" if length > max_columns else ""
    header = "".join(_heading(codebook.column_name(index)) for index in columns)
    rows = [
        f"<tr>{_heading(str(label))}{_cells(signs)}{more}</tr>"
        for label, signs in zip(codebook.classes, corner, strict=False)
    ]
    if g > max_classes:
        rows.append("<tr><th>…</th></tr>")
    return (
        f"<table><caption>Codebook: {_summary(codebook)}</caption>"
        f"<thead><tr><th></th>{header}{more}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _summary(codebook: "Codebook") -> str:
    g, length = codebook.shape
    size = f"{g:,} classes x {length:,} column{'' if length == 1 else 's'}"
    if g > 2 and codebook.splits.is_one_vs_rest:
        return f"one-vs-rest, {size}"
    return f"one-vs-one, {size}" if g > 2 and codebook.splits.is_one_vs_one else size


def _heading(text: str) -> str:
    return f"<th>{escape(_shortened(text, 40))}</th>"


def _cells(signs: Array) -> str:
    return "".join(
        f'<td style="background:{_COLOURS[sign]}">{_SIGNS[sign]}</td>' for sign in signs.tolist()
    )


def _shortened(text: str, width: int = 20) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
