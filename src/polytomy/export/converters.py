"""Our classifiers as steps of what skl2onnx converts. Importing this registers them."""

from typing import Any

import numpy as np
import skl2onnx
from skl2onnx._parse import parse_sklearn
from skl2onnx.common import data_types

from polytomy import estimators, search
from polytomy._warnings import collected_warnings
from polytomy.estimators.graph import answers, label_type
from polytomy.export.models import to_onnx
from polytomy.export.steps import TENSOR_TYPES, inputs_of, write_into
from polytomy.export.writer import OLDEST_OPSET, OPSET, Writer
from polytomy.tensors import ExportError, Tensor

_OPTIONS = {name: [False, True] for name in ("nocl", "raw_scores", "zipmap")}
_PROBE_ROWS = 64


def register() -> None:
    for name in estimators.__all__:
        if name.endswith("Classifier"):
            skl2onnx.update_registered_converter(
                getattr(estimators, name),
                f"Polytomy{name}",
                set_shapes,
                convert,
                parser=parse,
                options=_OPTIONS,
            )
    for kind in (search.GridSearchCV, search.RaceSearchCV):
        skl2onnx.update_registered_parser(kind, parse_search)


def parse_search(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    return parse_sklearn(scope, model.best_estimator_, inputs, custom_parsers)


def parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Both outputs are tensors, where skl2onnx's own parser would make maps of the second."""
    operator = scope.declare_local_operator(skl2onnx.get_model_alias(type(model)), model)
    operator.inputs = inputs
    for name in ("label", "probabilities"):
        operator.outputs.append(scope.declare_local_variable(name, data_types.FloatTensorType()))
    set_shapes(operator)
    return operator.outputs


def set_shapes(operator: Any) -> None:
    model, (labels, values) = operator.raw_operator, operator.outputs
    dtype, shape = label_type(model)
    labels.type = TENSOR_TYPES[dtype]([None, *shape])
    values.type = TENSOR_TYPES[_result_type(operator)]([None, model.n_classes_])


def _result_type(operator: Any) -> np.dtype:
    is_double = isinstance(operator.inputs[0].type, data_types.DoubleTensorType)
    return np.dtype(np.float64 if is_double else np.float32)


def convert(scope: Any, operator: Any, container: Any) -> None:
    model, opset = operator.raw_operator, min(container.target_opset, OPSET)
    if opset < OLDEST_OPSET:
        raise ExportError(f"polytomy's graphs need target_opset={OLDEST_OPSET} or later.")
    inputs = inputs_of(operator)
    _probe(model, [*inputs.values()])
    is_raw = container.get_options(model, {"raw_scores": False}, fail=False)["raw_scores"]
    labels, values = answers(
        model, [*inputs.values()], hasattr(model, "predict_proba") and not is_raw
    )
    results = labels, values.astype(_result_type(operator))
    outputs = dict(zip(operator.output_full_names, results, strict=True))
    writer = Writer(opset, scope.get_unique_variable_name("polytomy") + "_n")
    write_into(container, writer, inputs, outputs)


def _probe(model: Any, inputs: list[Tensor]) -> None:
    """skl2onnx passes no sample, so its graphs of the learners are checked on random rows."""
    is_matrix = len(inputs) == 1 and inputs[0].dtype.kind == "f"
    if model.engine_ != "generic" or not is_matrix or not hasattr(model, "n_features_in_"):
        return
    rows = np.random.default_rng(0).random((_PROBE_ROWS, model.n_features_in_))
    with collected_warnings():  # that the rows have no names
        try:
            model.predict(rows)
        except ValueError:  # it takes only certain values, such as categories
            return
        to_onnx(model, rows.astype(inputs[0].dtype))


register()
