"""Options that several commands share."""

import codecs
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

from polytomy._csv import ONE_COLUMN, SPACES
from polytomy.cli.learners import LEARNERS

DESIGNS_HELP = (
    "ovr, ovo, ordinal, exhaustive, ternary_complete, dense_random, sparse_random, hadamard or tree"
)
FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
_KINDS = ("number", "category", "text", "date")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": SPACES, "none": ONE_COLUMN}
_TAG_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "newline": "\n", "\\n": "\n"}


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return partial(reduce, lambda command, option: option(command), options[::-1])


def _assignments(context: Any, option: Any, values: tuple[str, ...]) -> dict[str, str]:
    if malformed := [value for value in values if "=" not in value[1:]]:
        raise click.BadParameter(f"{malformed[0]!r} should look like {option.metavar}")
    names = [value.partition("=")[0].strip() for value in values]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise click.BadParameter(f"{repeated[0]!r} is given twice")
    return {name: v.partition("=")[2].strip() for name, v in zip(names, values, strict=True)}


def _kinds(context: Any, option: Any, values: tuple[str, ...]) -> dict[str, str]:
    kinds = _assignments(context, option, values)
    return {name: click.Choice(_KINDS)(kind, option, context) for name, kind in kinds.items()}


def _separator(context: Any, option: Any, value: str | None) -> str | None:
    value = value and _SEPARATORS.get(value, value)
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
        raise click.BadParameter("give one ASCII character, 'tab', 'space' or 'none'")
    return value


def _encoding(context: Any, option: Any, value: str | None) -> str | None:
    try:
        "a".encode(value or "ascii")  # refuses codecs that are not for text, too
        name = value and codecs.lookup(value).name
    except LookupError as error:
        raise click.BadParameter(f"{value!r} is not a text encoding") from error
    return "utf_8_sig" if name == "utf-8" else name


def _tag_separator(context: Any, option: Any, value: str | None) -> str:
    if value == "":
        raise click.BadParameter("give the text between two tags, or tab, space or newline")
    return _TAG_SEPARATORS.get(value or "", value or "")


def _threshold(text: str) -> str | float:
    return "f1" if text.lower() == "f1" else float(text)


def codebooks(metavar: str, choices: str) -> Callable[[Any], Any]:
    return click.option(
        "--codebook",
        "codebooks",
        multiple=True,
        metavar=metavar,
        help=f"{choices}. Repeatable.  [default: ovr and ovo]",
    )


model_and_data = _together(click.argument("model", type=FILE), click.argument("data"))
trust = click.option(
    "--trust", multiple=True, metavar="TYPE", help="Let the model file hold this type. Repeatable."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
plot = click.option("--plot", type=FILE, help="Draw a figure: .png, .svg or .pdf.")
seed = click.option(
    "--seed", default=0, show_default=True, metavar="N", help="Seeds folds, designs and learners."
)
reading = _together(
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="Lines above the table."),
    click.option(
        "--sep", "separator", callback=_separator, metavar="CHAR", help="Or tab, space or none."
    ),
    click.option(
        "--quotes/--no-quotes", default=None, help='Whether " encloses cells, or is only text.'
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", callback=_encoding, metavar="NAME", help="Such as cp1251."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet.  [default: the largest]"),
    click.option("--ignore-weights", is_flag=True, help="Count each row of an ARFF file once."),
)
tag_separator = click.option(
    "--tag-sep",
    "tag_separator",
    callback=_tag_separator,
    metavar="TEXT",
    help="Split the target's cells into tags here. Or tab, space or newline.",
)
columns = _together(
    click.option(
        "--target",
        metavar="COL",
        help="The classes or tags: a name, or a position from 1. A,B,C or A..C for 0/1 columns.",
    ),
    tag_separator,
    click.option("--drop", multiple=True, metavar="COL", help="Leave a column out. Repeatable."),
    click.option(
        "--kind",
        "kinds",
        multiple=True,
        callback=_kinds,
        metavar="COL=KIND",
        help="Read a column as number, category, text or date. Repeatable.",
    ),
    click.option(
        "--no-label",
        multiple=True,
        metavar="TEXT",
        help="What marks a row without a label, in place of ?, NA and the like. Repeatable.",
    ),
    click.option("--single-label", is_flag=True, help="Take a label such as a|b for one class."),
)
_LEARNERS_HELP = f"{', '.join(LEARNERS)}, or any MODULE:CLASS."
learner = click.option(
    "--learner", metavar="NAME", help=f"{_LEARNERS_HELP}  [default: chosen for the data]"
)
learners = click.option(
    "--learner",
    "learners",
    multiple=True,
    metavar="NAME",
    help=f"{_LEARNERS_HELP} Repeatable.  [default: chosen for the data]",
)
params = click.option(
    "--param",
    "params",
    multiple=True,
    callback=_assignments,
    metavar="NAME=VALUE",
    help="A parameter of the learner, such as C=10, or values to try: C=1,10,100. Repeatable.",
)
fitting = _together(
    click.option(
        "--tune/--no-tune",
        default=True,
        help="Search C, gamma or alpha, where --param doesn't give them.  [default: on]",
    ),
    click.option("--balanced", is_flag=True, help="Give rare classes as much weight as the rest."),
    click.option(
        "--threshold",
        type=_threshold,
        metavar="f1|NUMBER",
        help="The score that a tag needs; f1 chooses one for each.  [default: f1 if tuning]",
    ),
    click.option(
        "--min-labels",
        type=click.IntRange(0),
        metavar="N",
        help="The fewest tags to predict.  [default: 1 if every row has a tag, else 0]",
    ),
    seed,
    click.option("--jobs", type=int, metavar="N", help="Threads or processes; -1 is all cores."),
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster."),
)
applying = _together(
    as_json,
    trust,
    click.option(
        "--shift-indices",
        type=click.IntRange(-1, 1),
        metavar="N",
        help="Add -1, 0 or 1 to the indices of a LIBSVM file, to match those of training.",
    ),
    reading,
)
