"""Results on standard output, as a table for people or as JSON."""

import json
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


def print_records(records: list[dict[str, Any]], n_left: int, is_first: bool = True) -> None:
    """A table with a row for each record, if there are any."""
    if records:
        print(end="" if is_first else "\n")
        header = [name.replace("_", " ") for name in records[0]]
        print_table(header, ([*map(_rounded, record.values())] for record in records), n_left)


def _rounded(value: Any) -> Any:
    return f"{value:.4f}".replace("nan", "-") if isinstance(value, float) else value


def print_json(document: Any) -> None:
    without_nan = json.loads(json.dumps(document), parse_constant=lambda _: None)
    print(json.dumps(without_nan, indent=2))
