"""Opening a data file of any supported format."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from polytomy.tables import fasttext, json_lines, libsvm, plain_text, weka
from polytomy.tables.compression import ZIP, open_bytes
from polytomy.tables.delimited import open_delimited
from polytomy.tables.parquet import open_parquet
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.text import find_encoding, open_text
from polytomy.tables.workbooks import open_workbook

EXAMPLES = ("digits", "iris")
_HEAD_LINES, _HEAD_CHARACTERS = 1000, 1 << 20
_NESTED = re.compile(r"""\{["'\n]|\[[{\n]|\[\[?[-\d"][^]]*,[^]]*\]($|, ?\[)|<\?xml""")
_TEXT_FORMATS = {
    weka.is_arff: weka.open_arff,
    json_lines.is_json_lines: json_lines.open_json_lines,
    fasttext.is_fasttext: fasttext.open_fasttext,
    libsvm.is_libsvm: libsvm.open_libsvm,
}


def open_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    """Open a data file, going by its content.

    The names in `EXAMPLES` stand for scikit-learn's data sets, unless such a file exists.

    >>> open_table("iris").read().shape
    (150, 5)
    """
    if path in EXAMPLES and not Path(path).is_file():
        return _open_example(str(path))
    path, options = Path(path), options or ReadOptions()
    with open_bytes(path) as file:
        signature = file.read(4)
    if signature in (ZIP, b"\xd0\xcf\x11\xe0"):
        return open_workbook(path, options)
    if options.sheet is not None:
        raise ValueError("--sheet is for workbooks, and this is none")
    if signature == b"PAR1":
        return open_parquet(path, options)
    return _open_text(path, replace(options, encoding=options.encoding or find_encoding(path)))


def _open_example(name: str) -> Table:
    from sklearn import datasets

    example = getattr(datasets, f"load_{name}")(as_frame=True)
    frame = example.data.assign(target=example.target_names[example.target])
    frame.index += 1
    return Table("example data", tuple(frame), lambda *_: iter([frame]), target="target")


def _open_text(path: Path, options: ReadOptions) -> Table:
    with open_text(path, options.encoding, options.skip) as file:
        head = (file.readlines(_HEAD_CHARACTERS) + list(islice(file, 20)))[:_HEAD_LINES]
    if not (lines := list(filter(str.strip, head))):
        raise ValueError("the file has no rows")
    if options.separator is None:
        for is_format, open_format in _TEXT_FORMATS.items():
            if is_format(lines):
                return open_format(path, options)
        if _NESTED.match(lines[0]):
            raise ValueError("this is JSON or XML; save it as CSV, or with one JSON object a line")
        if options.text_classes and plain_text.is_plain_text(lines, options):
            return plain_text.open_plain_text(path, head, options)
    return open_delimited(path, head, options)
