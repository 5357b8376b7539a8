"""LIBSVM files, read as two columns: the label, and the text of the `index:value` pairs."""

import re
from functools import partial
from pathlib import Path

from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import line_batches

_COLUMNS = ("label", "features")
_LINE = re.compile(r"\s*([^\s:#]+(?=\s|#|$))?\s*([^#\n]*)")
_PAIR = re.compile(r"(?:\d+|qid):[-+.\deE]+")
_TIME = re.compile(r"[012]?\d:[0-5]\d\s*")


def is_libsvm(head: list[str]) -> bool:
    """Whether nearly all that follows the labels is pairs, so that one bad pair can be named."""
    rests = [row[1] for row in map(_split, head[:100]) if row and not _TIME.fullmatch(row[1])]
    words = [word for rest in rests for word in rest.split()[:20]]
    return sum(bool(_PAIR.fullmatch(word)) for word in words) > 0.8 * len(words)


def open_libsvm(path: Path, options: ReadOptions) -> Table:
    batches = partial(line_batches, path, options, _COLUMNS, _split)
    kinds = {"features": "sparse"}
    return Table("LIBSVM", _COLUMNS, lambda *_: batches(), target="label", kinds=kinds)


def _split(line: str) -> tuple[str | tuple[str, ...], str] | None:
    label, pairs = _LINE.findall(line)[0]
    return (tuple(label.split(",")) if "," in label else label, pairs) if label or pairs else None
