"""Codebooks on the command line, and `polytomy codebook`."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from polytomy._csv import is_formula
from polytomy.cli.messages import say
from polytomy.cli.options import DESIGNS_HELP
from polytomy.cli.outputs import check_figure, check_output, save_figure, writing
from polytomy.cli.printing import print_json, print_table
from polytomy.codebooks import DESIGNS, Codebook
from polytomy.codebooks.resolving import SHORT_NAMES

_MOST_CELLS_SHOWN, _MOST_CELLS_WRITTEN = 20_000, 20_000_000


def design_name(text: str) -> str:
    if (name := text.lower().replace("-", "_")) not in DESIGNS:
        raise ValueError(f"unknown design {text!r}; give {DESIGNS_HELP}")
    return name


def find_codebook(text: str) -> str | Codebook:
    """What a value of `--codebook` stands for: a design's name, or a file's content."""
    if text.lower().replace("-", "_") == "label_tree":
        return "label_tree"
    with suppress(ValueError):
        return design_name(text)
    if not Path(text).exists():
        raise ValueError(f"--codebook {text} is neither a file nor {DESIGNS_HELP}, nor label_tree")
    return _read(Path(text))


def _read(path: Path) -> Codebook:
    """A spreadsheet may have saved the file, so its text and labels are read like DATA's."""
    from polytomy.tables.cells import spell
    from polytomy.tables.text import find_encoding, open_text

    try:
        with open_text(path, find_encoding(path)) as file:
            codebook = Codebook.from_csv(file)
        if not codebook.has_labels or codebook.classes.dtype.kind == "i":
            return codebook
        return Codebook(codebook.to_frame().rename(index=spell))
    except ValueError as error:
        raise ValueError(f"--codebook {path}: {error}") from error


def with_class_order(codebook: str | Codebook, classes: Sequence[str]) -> str | Codebook:
    """Labels are text to the classifier, which would put "10" before "2" where order matters."""
    from polytomy.tables.cells import readings

    if isinstance(codebook, Codebook):
        is_positional = not codebook.has_labels and codebook.shape[0] == len(classes)
        return Codebook(codebook.matrix, classes) if is_positional else codebook
    if codebook != "ordinal" or len(classes) == 2:
        return codebook
    if not all(map(readings, classes)):
        raise ValueError(
            "the labels aren't numbers, so their order is unknown; run `polytomy codebook ordinal "
            "--classes LOWEST,...,HIGHEST -o FILE` and give that file as --codebook"
        )
    return Codebook.ordinal(classes)


def show(
    *,
    design: str,
    classes: str,
    length: int | None,
    seed: int,
    output: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    check_output(output)
    check_figure(plot)
    name = design_name(design)
    codebook = _build(name, _classes(classes), length, seed)
    n_classes, n_columns = codebook.shape
    say(f"{name}: {n_classes:,} classes, {n_columns:,} binary problems")
    if n_classes * n_columns > _MOST_CELLS_WRITTEN:
        raise ValueError(f"a matrix of more than {_MOST_CELLS_WRITTEN:,} entries isn't written out")
    say(f"smallest distance between two classes: {codebook.min_distance:g}")
    if output:
        _write(codebook, output)
    if as_json:
        print_json(
            {
                "design": name,
                "classes": codebook.classes.tolist(),
                "columns": list(codebook.column_names),
                "min_distance": float(codebook.min_distance),
                "matrix": codebook.matrix.tolist(),
            }
        )
    elif not output:
        _print_matrix(codebook)
    save_figure(plot, lambda plots: plots.codebook(codebook))


def _classes(text: str) -> int | list[str]:
    labels = [label.strip() for label in next(csv.reader([text], skipinitialspace=True))]
    if len(labels) > 1 and all(labels):
        return labels
    if not text.strip().isdecimal():
        raise ValueError(f"--classes takes a number, or labels separated by commas, not {text!r}")
    return int(text)


def _build(name: str, classes: int | list[str], length: int | None, seed: int) -> Codebook:
    constructor = getattr(Codebook, SHORT_NAMES.get(name, name))
    if name.endswith("_random"):
        return constructor(classes, length, random_state=seed)
    if length is not None:
        raise ValueError(f"{name} has a fixed length; --length is for the random designs")
    return constructor(classes)


def _write(codebook: Codebook, path: Path) -> None:
    codebook.to_csv(text := io.StringIO())
    with writing(path) as file:
        file.write(text.getvalue().encode())
    texts = (str(name).lstrip("'") for name in (*codebook.classes, *codebook.column_names))
    if any(map(is_formula, texts)):
        say("note: names that a spreadsheet would run got a leading '; --codebook takes it off")
    say(f"wrote {path}")


def _print_matrix(codebook: Codebook) -> None:
    if codebook.matrix.size > _MOST_CELLS_SHOWN:
        say("too large for a table; use -o, --json or --plot")
        return
    header = ["class", *map(str, range(1, codebook.shape[1] + 1))]
    rows = zip(codebook.classes, codebook.matrix.tolist(), strict=True)
    print_table(header, ([label, *(f"{s:+d}" if s else "0" for s in row)] for label, row in rows))
