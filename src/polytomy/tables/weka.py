"""Weka's ARFF files, whose header declares the kind of each column.

SciPy's reader takes neither strings nor sparse rows, and liac-arff takes no dates.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from polytomy._checks import counted
from polytomy.tables import cells
from polytomy.tables.names import column_names
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import line_batches, open_text

# To Weka, commas and white space are alike.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = dict.fromkeys(("numeric", "real", "integer"), "number")
_KINDS |= {"{": "category", "string": "words", "date": "date"}
_JAVA_DATES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATES |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_JAVA_DATES |= {"ss": "%S", "SSS": "%f", "a": "%p", "Z": "%z", "XXX": "%z", "EEE": "%a"}


class _Attribute(NamedTuple):
    name: str
    kind: str
    details: list[str]  # a category's values, or a date's pattern


def is_arff(lines: list[str]) -> bool:
    return next(filter(None, map(_tokens, lines)), [""])[0].lower() == "@relation"


def open_arff(path: Path, options: ReadOptions) -> Table:
    attributes, n_labels, n_lines = _header(path, options)
    columns = column_names([attribute.name for attribute in attributes])
    labels = list(columns[:n_labels] if n_labels >= 0 else columns[n_labels:])
    names, target = columns, labels[0] if labels else None
    if len(labels) > 1:
        *_, target = names = column_names([*(n for n in columns if n not in labels), "labels"])
    # What a sparse row leaves out is zero, which stands for a category's first value.
    zeros = [a.details[0] if a.kind == "category" and a.details else "0" for a in attributes]

    def batches(*_: str) -> Iterator[pd.DataFrame]:
        split = partial(_row, zeros=zeros, ignore_weights=options.ignore_weights)
        for frame in line_batches(path, replace(options, skip=n_lines), columns, split):
            values = frame.apply(lambda column: _values(column, declared[column.name]))
            yield _with_label_lists(values, labels, names[-1]) if len(labels) > 1 else values

    declared = dict(zip(columns, attributes, strict=True))
    # Numbers are left to be judged, as they may be row numbers.
    kinds = {name: a.kind for name, a in declared.items() if a.kind != "number"}
    return Table("ARFF", names, batches, target=target, kinds=kinds, no_label=())


def _with_label_lists(frame: pd.DataFrame, labels: list[str], target: str) -> pd.DataFrame:
    """MEKA's label columns as one column that lists the labels of each row."""
    lists = [
        tuple(
            name if value == "1" else f"{name}={value}"
            for name, value in zip(labels, map(cells.spell, row), strict=True)
            if value not in ("0", "")
        )
        for row in frame[labels].to_numpy()
    ]
    return frame.drop(columns=labels).assign(**{target: pd.Series(lists, frame.index, object)})


def _header(path: Path, options: ReadOptions) -> tuple[list[_Attribute], int, int]:
    """The attributes, how many are labels (negative from the end), and the header's last line."""
    n_labels = 0
    attributes: list[_Attribute] = []
    with open_text(path, options.encoding, options.skip) as file:
        for number, line in enumerate(file, (options.skip or 0) + 1):
            match [*map(str.lower, (words := _tokens(line)))]:
                case ["@data"] if attributes:
                    return attributes, n_labels, number
                case ["@attribute", _, kind, *_] if kind in _KINDS:
                    details = [_unquoted(word) for word in words[3:] if word != "}"]
                    attributes.append(_Attribute(_unquoted(words[1]), _KINDS[kind], details))
                case ["@relation", *_] if meka := re.search(r"[:\s]-C\s+(-?\d+)", line):
                    n_labels = int(meka[1]) if "-weka." not in line else 0  # a filter's option
                case [first, *_] if first != "@relation":
                    raise ValueError(f"line {number} can't be read as ARFF: {line.strip()[:60]!r}")
    raise ValueError("this ARFF file has no @data line")


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _row(line: str, zeros: Sequence[str], ignore_weights: bool) -> list[str | None] | None:
    if not (tokens := _tokens(line)):
        return None
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        if not ignore_weights and cells.readings(tokens[-2]).get(".") != 1:
            raise ValueError(
                f"has the weight {tokens[-2]}, and the command can't weigh rows; give "
                "--ignore-weights to count each row once, or use sample_weight from Python"
            )
        del tokens[-3:]
    values = [None if token == "?" else _unquoted(token) for token in tokens]
    if tokens[0] != "{":
        if len(values) != len(zeros):
            raise ValueError(f"has {counted(len(values), 'value')} for {len(zeros)} attributes")
        return values
    places = [int(token) if token.isdecimal() else len(zeros) for token in tokens[1:-1:2]]
    if len(tokens) % 2 or tokens[-1] != "}" or max(places, default=0) >= len(zeros):
        raise ValueError(f"is not {{index value, ...}} with indices below {len(zeros)}")
    given = dict(zip(places, values[2::2], strict=True))
    return [given.get(place, zero) for place, zero in enumerate(zeros)]


def _values(column: pd.Series, attribute: _Attribute) -> pd.Series:
    if attribute.kind == "number":
        return pd.Series(cells.as_numbers(column), column.index)
    if attribute.kind == "date":
        seconds = (cells.as_days(column, _strptime("".join(attribute.details))) * 86_400).round()
        return pd.Series(pd.to_datetime(seconds, unit="s"), column.index)
    if attribute.kind == "category" and (odd := ~column.isin([*attribute.details, None])).any():
        raise ValueError(f"{cells.locate(column, odd.argmax())} is not among its declared values")
    if attribute.kind == "category":
        return column.astype(pd.CategoricalDtype(sorted(set(attribute.details))))
    return column


def _strptime(pattern: str) -> str:
    """
    >>> _strptime("yyyy-MM-dd'T'HH:mm")
    '%Y-%m-%dT%H:%M'
    """
    fields = re.compile(r"'([^']*)'|([A-Za-z])\2*")
    return fields.sub(lambda m: m[1] or _JAVA_DATES.get(m[0], m[0]), pattern) or cells.ISO_DATES
