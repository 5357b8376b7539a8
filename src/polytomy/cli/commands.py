"""The commands and their options.

Each imports its work only when it runs, so that `--help` doesn't wait for NumPy.
"""

from pkgutil import resolve_name
from typing import Any

import click

from polytomy import __version__
from polytomy.cli import options


class _Command(click.Command):
    """A command that refuses a repeated option, where click would keep the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not option.multiple:
                names = "/".join([option.opts[-1], *option.secondary_opts])
                raise click.UsageError(f"{names} is given twice, and can be given only once")
        return super().parse_args(ctx, args)


def _class_counts(text: str) -> list[int]:
    return [click.IntRange(2)(count) for count in text.replace(",", " ").split()]


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
@click.pass_context
def polytomy(context: click.Context) -> None:
    """Turn any binary classifier into a multiclass one. Try: polytomy compare digits

    DATA is a CSV or similar file, Parquet, a workbook, JSON Lines, an ARFF, LIBSVM or fastText
    file, - for standard input, or one of the examples digits and iris.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@polytomy.command(cls=_Command)
@click.argument("data")
@options.columns
@options.learners
@options.params
@options.codebooks("NAME|FILE", f"A CSV file, label_tree, {options.DESIGNS_HELP}")
@click.option("--folds", type=click.IntRange(2), default=5, metavar="N", help="[default: 5]")
@click.option(
    "--probability/--no-probability",
    default=True,
    help="Calibrate probabilities, which log loss needs.  [default: on]",
)
@click.option(
    "--rank-by",
    type=click.Choice(
        ["accuracy", "balanced_accuracy", "log_loss", "micro_f1", "macro_f1", "precision_at_1"]
    ),
    help="The score behind the verdict.  [default: accuracy, or micro_f1 for tags]",
)
@options.plot
@options.as_json
@options.fitting
@options.reading
def compare(**given: Any) -> None:
    """Cross-validate several learners and reductions on DATA."""
    resolve_name("polytomy.cli.studies:compare")(**given)


@polytomy.command(cls=_Command)
@click.argument("data")
@click.option("-o", "--output", type=options.FILE, required=True, help="The model file to write.")
@options.columns
@options.learner
@options.params
@click.option(
    "--codebook",
    metavar="NAME|FILE",
    help=f"A CSV file, label_tree, {options.DESIGNS_HELP}.  [default: chosen for the data]",
)
@click.option("--probability", is_flag=True, help="Calibrate probabilities, for predict --proba.")
@click.option(
    "--error-rate",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Leave unsure rows unanswered, so that this share of the answers is wrong.",
)
@options.fitting
@options.reading
def fit(**given: Any) -> None:
    """Tune and train a model on DATA and save it."""
    resolve_name("polytomy.cli.fitting:fit")(**given)


@polytomy.command(cls=_Command)
@options.model_and_data
@click.option("-o", "--output", type=options.FILE, help="[default: standard output]")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--top", type=click.IntRange(1), metavar="K", help="Add the K best classes.")
@click.option("--keep", multiple=True, metavar="COL", help="Copy a column of DATA. Repeatable.")
@options.applying
def predict(**given: Any) -> None:
    """Write a CSV with a prediction for each row of DATA."""
    resolve_name("polytomy.cli.predicting:predict")(**given)


@polytomy.command(cls=_Command)
@options.model_and_data
@click.option("--target", metavar="COL", help="The true classes.  [default: as in training]")
@options.tag_separator
@options.applying
def evaluate(**given: Any) -> None:
    """Score a model on labelled DATA."""
    resolve_name("polytomy.cli.evaluating:evaluate")(**given)


@polytomy.command(cls=_Command)
@click.argument("model", type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, help="The ONNX file to write.")
@options.trust
def export(**given: Any) -> None:
    """Write a model and its preprocessing as an ONNX graph."""
    resolve_name("polytomy.cli.exporting:export")(**given)


@polytomy.command(cls=_Command)
@options.learner
@options.params
@options.codebooks("NAME", options.DESIGNS_HELP)
@click.option("--classes", type=_class_counts, metavar="N,N,...", help="[default: 4,7,...,40]")
@click.option("--rows", type=click.IntRange(2), default=1000, metavar="N", help="[default: 1000]")
@options.seed
@options.plot
@options.as_json
def scaling(**given: Any) -> None:
    """Measure how cost and error grow with the classes."""
    resolve_name("polytomy.cli.studies:scaling")(**given)


@polytomy.command(cls=_Command, epilog=f"DESIGN is {options.DESIGNS_HELP}.")
@click.argument("design")
@click.option("--classes", required=True, metavar="N|A,B,...", help="Their number or labels.")
@click.option("--length", type=click.IntRange(1), metavar="N", help="Columns of a random design.")
@click.option("-o", "--output", type=options.FILE, help="Save a CSV file for --codebook.")
@options.seed
@options.plot
@options.as_json
def codebook(**given: Any) -> None:
    """Show a design's matrix of classes by binary problems."""
    resolve_name("polytomy.cli.codebooks:show")(**given)
