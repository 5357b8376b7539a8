"""What a design's name or a file stands for on the command line."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from polytomy.cli.options import DESIGNS_HELP
from polytomy.codebooks import DESIGNS, Codebook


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
