"""Results on standard output, as a table for people or as JSON."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from polytomy.cli.messages import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], n_left: int = 1) -> None:
    """The first `n_left` columns are aligned left. Cells are never taken for markup, nor cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for position, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if position < n_left else "right")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=1 << 20).print(table)


def print_json(document: Any) -> None:
    json.dump(_plain(document), sys.stdout, indent=2, allow_nan=False)
    print()


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
