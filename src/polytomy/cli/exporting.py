"""`polytomy export`."""

from collections.abc import Sequence
from pathlib import Path

from polytomy._checks import listing
from polytomy.cli.inputs import load_model
from polytomy.cli.messages import say
from polytomy.cli.outputs import check_output, writing
from polytomy.export import to_onnx
from polytomy.tables.graph import random_rows

_CHECKED_ROWS = 500


def export(*, model: Path, output: Path, trust: Sequence[str]) -> None:
    check_output(output, model)
    fitted = load_model(model, trust)
    exported = to_onnx(fitted, random_rows(fitted.encoding, _CHECKED_ROWS))
    with writing(output) as file:
        file.write(exported.SerializeToString())
    say(f"onnxruntime agrees with the model on {_CHECKED_ROWS} random rows")
    say(f"inputs: {listing([item.name for item in exported.graph.input])}")
    say(f"outputs: {listing([item.name for item in exported.graph.output])}")
    say(f"wrote {output}")
