"""JSON Lines: an object on each line, whose keys are the columns."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from polytomy.tables.names import column_names
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import line_batches


def is_json_lines(lines: list[str]) -> bool:
    """Whether most lines are objects, so that one that isn't can be named."""
    with suppress(ValueError, AttributeError, RecursionError):
        (line,) = lines  # a whole table may be one object, of columns or of rows
        if all(isinstance(value, list | dict) for value in json.loads(line).values()):
            return False
    n_objects = sum(bool(re.match(r'\s*\{\s*".*\}\s*$', line)) for line in lines)
    return n_objects >= len(lines) / 2


def open_json_lines(path: Path, options: ReadOptions) -> Table:
    """Any row may bring a new key, so the file is read once for the names alone."""
    keys: dict[str, Any] = {}

    def add_keys(line: str) -> None:
        nonlocal keys
        row = _cells(line)
        # A row that has them all shows their order, and the last is the default target.
        keys = row | keys if row.keys() > keys.keys() else keys
        keys.update({key: cell for key, cell in row.items() if keys.get(key) is None})

    list(line_batches(path, options, (), add_keys))
    # A null in place of an object is no column of its own.
    parents = {key[: dot.start()] for key in keys for dot in re.finditer(r"\.", key)}
    names = [key for key in keys if key not in parents or keys[key] is not None]
    columns = column_names(names)

    def split(line: str) -> list[Any]:
        return list(map(_cells(line).get, names))

    return Table(
        "JSON Lines",
        columns,
        lambda *_: line_batches(path, options, columns, split),
        decimal=options.decimal,
    )


def _cells(line: str) -> dict[str, Any]:
    try:
        row = _DECODER.decode(line)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"is not JSON: {line.strip()[:60]!r}") from error
    if not isinstance(row, dict):
        raise ValueError("is not a JSON object")
    return row


def _flattened(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object whose inner objects, flat already, are spread out as `outer.inner`."""
    row: dict[str, Any] = {}
    for key, value in pairs:
        is_object = isinstance(value, dict)
        cells = [(f"{key}.{k}", v) for k, v in value.items()] if is_object else [(key, value)]
        for name, cell in cells:
            if name in row:
                raise ValueError(f"has the key {name!r} twice")
            row[name] = _hashable(cell)
    return row


def _hashable(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    # Python holds True and 1 to be the same value, so truth values become text.
    return json.dumps(value) if isinstance(value, bool | dict) else value


_DECODER = json.JSONDecoder(object_pairs_hook=_flattened)
