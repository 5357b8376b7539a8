"""LIBSVM files, read as two columns: the label, and the text of the `index:value` pairs."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from polytomy.tables.table import Table
from polytomy.tables.text import BATCH_CHARACTERS, open_text

_COLUMNS = ("label", "features")
_LINE = re.compile(r"\s*(?:([^\s:]+)(?:\s+|$))?(.*)")
_PAIR = re.compile(r"(?:\d+|qid):[-+.\deE]+")


def is_libsvm(head: list[str]) -> bool:
    """Whether nearly all that follows the labels is pairs, so that one bad pair can be named."""
    rows = [pairs for line in head[:100] if (pairs := _split(line)[1].split()[:20])]
    n_pairs = sum(bool(_PAIR.fullmatch(pair)) for pairs in rows for pair in pairs)
    return n_pairs > 0.8 * sum(map(len, rows))


def open_libsvm(path: Path, encoding: str, skip: int) -> Table:
    batches = partial(_batches, path, encoding, skip)
    return Table("LIBSVM", _COLUMNS, batches, target="label", kinds={"features": "sparse"})


def _split(line: str) -> tuple[str, str]:
    match = _LINE.match(line.partition("#")[0])
    assert match is not None  # every part of the pattern is optional
    return match[1] or "", match[2]


def _batches(path: Path, encoding: str, skip: int) -> Iterator[pd.DataFrame]:
    line = skip + 1
    with open_text(path, encoding, skip) as file:
        while lines := file.readlines(BATCH_CHARACTERS):
            numbered = enumerate(map(_split, lines), line)
            rows = {number: row for number, row in numbered if any(row)}
            line += len(lines)
            if rows:
                yield pd.DataFrame(list(rows.values()), pd.Index(rows, name="line"), _COLUMNS)
