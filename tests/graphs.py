"""Running exported graphs, and holding them to their models."""

import numpy as np
import pytest
from scipy import sparse

from polytomy import to_onnx

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytest.importorskip("skl2onnx", exc_type=ImportError)


def run(graph, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    feed = feed.toarray() if sparse.issparse(feed) else feed
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return session.run(None, feed if isinstance(feed, dict) else {"X": feed})


def class_scores(model, X):
    scores = model.decision_function(X)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


def assert_agrees(model, X, tolerance=1e-9, feed=None, exact_ties=False):
    """On all of X, though the export sees only two rows. `exact_ties` excuses no label."""
    graph = to_onnx(model, X[:2])
    onnx.checker.check_model(graph, full_check=True)
    labels, values = run(graph, X if feed is None else feed)
    scores = class_scores(model, X)
    expected = model.predict_proba(X) if hasattr(model, "predict_proba") else scores
    np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance)
    second, best = np.sort(scores)[:, -2:].T
    is_clear = exact_ties | (best - second > 2 * tolerance * np.maximum(abs(best), 1))
    assert is_clear.mean() > 0.4
    np.testing.assert_array_equal(labels[is_clear], model.predict(X)[is_clear])
    return graph
