"""Files that the command writes: checked before the work starts, and never left half-written."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from polytomy._extras import require
from polytomy.cli.messages import say
from polytomy.storage.atomic import replacing

_FIGURES = (".png", ".svg", ".pdf")


def check_output(path: Path | None, *inputs: str | Path) -> None:
    if path is None:
        return
    if not path.resolve().parent.is_dir():
        raise ValueError(f"can't write {path}: the folder {path.parent} doesn't exist")
    if path.is_file() and any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise ValueError(f"writing {path} would overwrite an input; choose another name")


def check_figure(path: Path | None, *inputs: str | Path) -> None:
    if path is not None:
        if path.suffix.lower() not in _FIGURES:
            raise ValueError(f"--plot {path} must end in one of {', '.join(_FIGURES)}")
        require("matplotlib", extra="plot", purpose="--plot")
        check_output(path, *inputs)


@contextmanager
def writing(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, a device or pipe, or a file that appears only when it is complete."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        is_stream = path.exists() and not path.is_file()
        with path.open("wb") if is_stream else replacing(path) as file:
            yield file


def save_figure(path: Path | None, draw: Callable[[Any], Any]) -> None:
    """Save what `draw` makes with the module `polytomy.plot`, if a figure was asked for."""
    if path is None:
        return
    from matplotlib import pyplot

    from polytomy import plot

    pyplot.switch_backend("agg")
    draw(plot)
    with writing(path) as file:
        pyplot.savefig(file, format=path.suffix[1:].lower(), dpi=150, bbox_inches="tight")
    pyplot.close()
    say(f"wrote {path}")
