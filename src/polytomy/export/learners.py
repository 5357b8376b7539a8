"""The graphs of scikit-learn's estimators, from skl2onnx."""

from typing import Any

import numpy as np
import skl2onnx
from onnx import helper, numpy_helper
from skl2onnx.common._registration import get_converter
from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neural_network import MLPClassifier

from polytomy._warnings import collected_warnings
from polytomy.engines.generic.trees import trees_of
from polytomy.export.steps import TENSOR_TYPES, MakeWriter, own_converters
from polytomy.tensors import ExportError, Tensor
from polytomy.tensors.steps import is_trees
from polytomy.tensors.tensor import constant

# skl2onnx's own choices are a locale that few servers have, and words of ASCII letters only.
_TEXT = {"locale": "C.UTF-8"}
_USUAL_WORDS = {"tokenexp": r"[\p{L}\p{N}_]{2,}"}
# Python lowers these by their context or into two characters, and onnxruntime one for one.
_DOTTED_I, _FINAL_SIGMA = "İ", r"\SΣ(?:[^\p{Lu}\p{Ll}]|$)"


def converted(call: Tensor, opset: int, make_writer: MakeWriter) -> Any:
    """A model whose first output is the result of `call`, and whose inputs are in its order."""
    estimator, method = call.attributes["estimator"], call.attributes["method"]
    for part in estimator.get_params().values():
        if flaw := _flaw(part):
            raise ExportError(f"skl2onnx's graph of {type(part).__name__} {flaw}")
    try:
        with collected_warnings():  # about the deprecated attributes that it reads
            model = skl2onnx.convert_sklearn(
                estimator,
                initial_types=_input_types(estimator, call.inputs),
                target_opset={"": opset, "ai.onnx.ml": 3},
                options=_options(estimator, method),
                **own_converters(make_writer),
            )
    except (MissingConverter, MissingShapeCalculator) as error:
        raise ExportError(f"skl2onnx lacks a converter for {_named(estimator)}") from error
    except Exception as error:  # its converters raise every kind
        cause = str(error).partition("\n")[0][:300]
        raise ExportError(f"skl2onnx fails to convert {_named(estimator)}: {cause}") from error
    if method in ("decision_function", "predict_proba"):
        del model.graph.output[0]  # the labels
    if is_trees(estimator):
        _route_missing_values(model.graph, trees_of(estimator))
    if isinstance(estimator, MLPClassifier):
        _spell_out_sigmoids(model.graph, call.inputs[0].dtype)
    _guard_lowering(model.graph, make_writer("lowering_"))
    return model


def _flaw(step: Any) -> str | None:
    """What skl2onnx 1.20 gets wrong on only some rows, which a sample may lack."""
    if getattr(step, "sublinear_tf", False):
        return "has another formula for sublinear_tf"
    if isinstance(step, CountVectorizer) and step.stop_words and step.ngram_range[1] > 1:
        return "misses the n-grams that span stop_words"
    if isinstance(step, CountVectorizer) and step.stop_words and not step.lowercase:
        return "ignores lowercase=False if there are stop_words"
    return None


def _route_missing_values(graph: Any, trees: list[Any]) -> None:
    """skl2onnx sends NaN to the right at every node, where scikit-learn has a side for each."""
    goes_left = [tree.tree_.missing_go_to_left for tree in trees]
    for node in graph.node:
        if node.op_type.startswith("TreeEnsemble"):
            lists = {attribute.name: attribute.ints for attribute in node.attribute}
            places = zip(lists["nodes_treeids"], lists["nodes_nodeids"], strict=True)
            lists["nodes_missing_value_tracks_true"][:] = [int(goes_left[t][n]) for t, n in places]


def _spell_out_sigmoids(graph: Any, dtype: np.dtype) -> None:
    """onnxruntime's own loses small values, which rank the classes of a row that all reject."""
    graph.initializer.append(numpy_helper.from_array(np.ones((), dtype), "one"))
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Sigmoid":
            x, negated, odds, total = node.input[0], *(f"{node.output[0]}_{k}" for k in range(3))
            node.op_type, node.input[:] = "Div", ["one", total]
            graph.node.insert(place, helper.make_node("Add", ["one", odds], [total]))
            graph.node.insert(place, helper.make_node("Exp", [negated], [odds]))
            graph.node.insert(place, helper.make_node("Neg", [x], [negated]))


def _guard_lowering(graph: Any, writer: Any) -> None:
    """Make a run fail on text that onnxruntime would lower into other terms than Python does."""
    pools = (a.strings for node in graph.node for a in node.attribute if a.name == "pool_strings")
    letters = b"".join(term for pool in pools for term in pool).decode()
    has_sigma = "Σ" in letters.upper()  # if not, either spelling is an unknown term
    pattern = f"{_DOTTED_I}|{_FINAL_SIGMA}" if has_sigma else _DOTTED_I
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "StringNormalizer":
            texts, checked = Tensor("Input", [], object), f"{node.output[0]}_checked"
            guard = writer.nodes({checked: _without(pattern, texts)}, {id(texts): node.input[0]})
            node.input[0] = checked
            for added in reversed(guard):
                graph.node.insert(place, added)
    graph.initializer.extend(writer.constants)


def _without(pattern: str, texts: Tensor) -> Tensor:
    """The texts, after an index that is out of range if any of them matches."""
    settings = {"tokenexp": pattern, "mark": 0, "mincharnum": 1, "pad_value": "#"}
    found = texts.apply("Tokenizer", domain="com.microsoft", **settings)
    cause = "X holds a capital dotted I or a capital final sigma, so send text.lower()"
    shape = constant([[0]]).apply("Gather", Tensor("Size", [found], np.int64), name=cause)
    return texts.apply("Reshape", shape)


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
