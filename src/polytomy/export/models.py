"""The public `to_onnx`."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from polytomy._extras import require
from polytomy._rows import count_rows, indexable, take_rows
from polytomy._threads import spans
from polytomy.estimators.graph import answers, label_type
from polytomy.estimators.reduction import Reduction
from polytomy.export.inputs import Feed, feed_of, has_named_inputs
from polytomy.tensors import ExportError, Tensor
from polytomy.tensors.steps import transformed, unwrapped

_CELLS_AT_ONCE = 2**22  # of a sample, which may be sparse and has to be made dense


def to_onnx(model: Any, X_sample: Any) -> Any:
    """Turn a fitted model into an ONNX graph, and check the graph against it.

    The graph's outputs are `label`, and then `probabilities` if the model has them, or else
    `scores`. Those are float64, with a column for each of `classes_`. It needs the `onnx` extra.

    Parameters
    ----------
    model : classifier, Pipeline, search or TableModel
        One of this library's classifiers; a pipeline or a fitted search that ends in one; or what
        `load` returns for a file from `polytomy fit`.
    X_sample : array-like, sparse matrix, DataFrame or list of str
        Rows as `predict` takes them, on all of which the graph is checked. The graph has one dense
        input, `X`, which is float32 if the sample is, and else float64 or text. A DataFrame that
        has text, or that goes to a `ColumnTransformer`, gives an input of shape (n_rows, 1) for
        each column instead, as does a model from the command.

    Returns
    -------
    onnx.ModelProto
        Its metadata has `classes`, and any `feature_names`, as JSON.

    Raises
    ------
    ExportError
        If the model can't be exported exactly, or onnxruntime disagrees with it on the sample.
    """
    for module in ("onnx", "onnxruntime"):
        require(module, extra="onnx", purpose="Export to ONNX")
    X = indexable(X_sample)
    if not count_rows(X):
        raise ValueError("X_sample has no rows, and the graph is checked on it.")
    try:
        return _table_graph(model, X) if hasattr(model, "schema") else _pipeline_graph(model, X)
    except ExportError as error:
        message = f"This {type(model).__name__} can't be exported: {error}"
        raise ExportError(message.rstrip(".") + ".") from error.__cause__
    except UnicodeEncodeError as error:
        raise ExportError(
            f"This {type(model).__name__} can't be exported: ONNX holds text as UTF-8, which can't "
            f"encode {error.object!r:.60} among its labels, categories or column names."
        ) from error


def _pipeline_graph(model: Any, X: Any) -> Any:
    transformers, classifier = unwrapped(model)
    if not isinstance(classifier, Reduction):
        if hasattr(classifier, "fit"):
            check_is_fitted(classifier)
        raise TypeError(
            "to_onnx takes one of polytomy's classifiers, or a pipeline or fitted search that ends "
            f"in one; got {type(classifier).__name__}. skl2onnx converts scikit-learn's own."
        )
    model.predict(take_rows(X, slice(0, 1)))  # a sample that it can't take gets its own error
    by_name = has_named_inputs(model, X)

    def prepare(rows: Any) -> tuple[Feed, Any]:
        feed = feed_of(rows, by_name)
        for transformer in transformers:
            rows = transformer.transform(rows)
        return feed, rows

    return _checked_graph(
        classifier, X, prepare, lambda inputs: transformed(transformers, [*inputs.values()])
    )


def _table_graph(model: Any, frame: Any) -> Any:
    from polytomy.tables import graph as tables  # only now, as it imports pandas

    tables.check_kinds(model.schema)
    if model.cutoff is not None:
        raise ExportError(
            "it leaves unsure rows unanswered, and a graph would answer them all. Fit it without "
            "--error-rate"
        )

    def prepare(rows: Any) -> tuple[Feed, Any]:
        features = model.features(rows)
        return tables.feed(model.schema, features), model.encoding.encode(features)

    return _checked_graph(
        model.classifier, frame, prepare, lambda inputs: [tables.encode(model.encoding, inputs)]
    )


def _checked_graph(
    classifier: Any,
    X: Any,
    prepare: Callable[[Any], tuple[Feed, Any]],
    preprocess: Callable[[dict[str, Tensor]], Any],
) -> Any:
    """`prepare` takes rows of X to the graph's inputs and to the classifier's."""
    from polytomy.export.checking import check  # only now, as these need the extra
    from polytomy.export.writer import model_of

    feed = prepare(take_rows(X, slice(0, 1)))[0]
    inputs = {name: Tensor("Input", [], values.dtype, column=name) for name, values in feed.items()}
    has_probabilities = hasattr(classifier, "predict_proba")
    labels, values = answers(classifier, preprocess(inputs), has_probabilities)
    names = [
        _unused(name, feed)
        for name in ("label", "probabilities" if has_probabilities else "scores")
    ]
    shapes = {name: values.shape[1:] for name, values in feed.items()}
    shapes |= {names[0]: label_type(classifier)[1], names[1]: (classifier.n_classes_,)}
    graph = model_of(inputs, dict(zip(names, (labels, values), strict=True)), shapes)
    for key, items in _metadata(classifier, X if "X" in feed else None).items():
        graph.metadata_props.add(key=key, value=json.dumps(items, default=_plain))
    check(graph, classifier, map(prepare, _blocks(X)))
    return graph


def _plain(number: np.generic) -> Any:
    return float(number) if isinstance(number, np.floating) else number.item()  # for longdouble


def _blocks(X: Any) -> Iterator[Any]:
    width = max(int(np.prod(getattr(X, "shape", ())[1:])), 1024)
    return (take_rows(X, span) for span in spans(count_rows(X), _CELLS_AT_ONCE // width + 1))


def _unused(name: str, feed: Feed) -> str:
    return _unused(f"{name}_", feed) if name in feed else name


def _metadata(classifier: Any, matrix: Any) -> dict[str, list[Any]]:
    lists = {"classes": classifier.classes_.tolist()}
    if hasattr(matrix, "columns"):
        lists["feature_names"] = list(map(str, matrix.columns))
    return lists
