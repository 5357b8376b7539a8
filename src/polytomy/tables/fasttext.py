"""fastText files, read as two columns: a line's `__label__` words, and the rest of it."""

import re
from pathlib import Path

from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import line_batches

_COLUMNS = ("label", "text")
_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_CELL = re.compile(r"(?<!\S)__label__[^\s,;]+[,;]\S")  # of a table whose labels have the prefix


def is_fasttext(lines: list[str]) -> bool:
    labelled = [bool(_LABEL.search(line)) and not _CELL.search(line) for line in lines]
    has_header = not labelled[0] and re.search(r"\t|[,;]\S", lines[0])
    return not has_header and sum(labelled) > len(lines) / 2


def open_fasttext(path: Path, options: ReadOptions) -> Table:
    return Table(
        "fastText",
        _COLUMNS,
        lambda *_: line_batches(path, options, _COLUMNS, _split),
        target="label",
        kinds={"text": "text"},
        no_label=(),
    )


def _split(line: str) -> tuple[tuple[str, ...], str]:
    return tuple(dict.fromkeys(_LABEL.findall(line))), _LABEL.sub("", line).strip()
