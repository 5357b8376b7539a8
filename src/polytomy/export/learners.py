"""The graphs of scikit-learn's estimators, from skl2onnx."""

from typing import Any

import numpy as np
import skl2onnx
from skl2onnx.common import data_types
from skl2onnx.common._registration import get_converter
from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator
from sklearn.feature_extraction.text import CountVectorizer

from polytomy._tensor import ExportError, Tensor
from polytomy._warnings import collected_warnings

TENSOR_TYPES = {
    np.dtype(np.float32): data_types.FloatTensorType,
    np.dtype(np.float64): data_types.DoubleTensorType,
    np.dtype(np.int64): data_types.Int64TensorType,
    np.dtype(bool): data_types.BooleanTensorType,
    np.dtype(object): data_types.StringTensorType,
}
# skl2onnx's own choices are a locale that few servers have, and words of ASCII letters only.
_TEXT = {"locale": "C.UTF-8"}
_USUAL_WORDS = {"tokenexp": r"[\p{L}\p{N}_]{2,}"}


def converted(call: Tensor, opset: int) -> Any:
    """A model whose first output is the result of `call`, and whose inputs are in its order."""
    estimator, method = call.attributes["estimator"], call.attributes["method"]
    try:
        with collected_warnings():  # about the deprecated attributes that it reads
            model = skl2onnx.convert_sklearn(
                estimator,
                initial_types=_input_types(estimator, call.inputs),
                target_opset={"": opset, "ai.onnx.ml": 3},
                options=_options(estimator, method),
            )
    except (MissingConverter, MissingShapeCalculator) as error:
        raise ExportError(f"skl2onnx lacks a converter for {_named(estimator)}") from error
    except Exception as error:  # its converters raise every kind
        cause = str(error).partition("\n")[0][:300]
        raise ExportError(f"skl2onnx fails to convert {_named(estimator)}: {cause}") from error
    if method in ("decision_function", "predict_proba"):
        del model.graph.output[0]  # the labels
    return model


def _named(estimator: Any) -> str:
    steps = [step for _, step in getattr(estimator, "steps", ())] or [estimator]
    return " or ".join(type(step).__name__ for step in steps)


def _input_types(estimator: Any, inputs: list[Any]) -> list[tuple[str, Any]]:
    """An input with a `column` is that of a DataFrame, which a transformer may ask for by name."""
    width = getattr(estimator, "n_features_in_", 1) if len(inputs) == 1 else 1
    return [
        (tensor.attributes.get("column", f"X{k}"), TENSOR_TYPES[tensor.dtype]([None, width]))
        for k, tensor in enumerate(inputs)
    ]


def _options(estimator: Any, method: str) -> dict[Any, Any]:
    if method == "transform":
        return _text_options(estimator)
    try:
        allowed = get_converter(skl2onnx.get_model_alias(type(estimator))).get_allowed_options()
    except RuntimeError as error:
        raise MissingConverter(str(error)) from error
    wanted = {"zipmap": False, "raw_scores": method == "decision_function"}
    return {id(estimator): {name: wanted[name] for name in wanted if name in (allowed or ())}}


def _text_options(steps: Any) -> dict[Any, Any]:
    """By class, as a `ColumnTransformer` has fitted copies of its parameters."""
    found = [part for part in steps.get_params().values() if isinstance(part, CountVectorizer)]
    usual = "word", CountVectorizer().token_pattern
    are_usual = all((part.analyzer, part.token_pattern) == usual for part in found)
    return {type(part): _TEXT | (_USUAL_WORDS if are_usual else {}) for part in found}
