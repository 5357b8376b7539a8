"""`polytomy codebook`."""

import csv
import io
from pathlib import Path

from polytomy._csv import is_formula
from polytomy.cli.designs import design_name
from polytomy.cli.messages import say
from polytomy.cli.outputs import check_figure, check_output, save_figure, writing
from polytomy.cli.printing import print_json, print_table
from polytomy.codebooks import Codebook
from polytomy.codebooks.resolving import SHORT_NAMES

_MOST_CELLS_SHOWN, _MOST_CELLS_WRITTEN = 20_000, 20_000_000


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
