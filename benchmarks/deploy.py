"""Exported graphs against skl2onnx's graph of `SVC`, and against `polytomy.load`.

    python benchmarks/deploy.py --data DIR [graphs] [serving]

It needs the `onnx` extra, pandas and pyarrow. Every graph and model runs on one thread.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import onnxruntime
import skl2onnx
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import polytomy
from polytomy import OneVsOneClassifier, OneVsRestClassifier

BATCH = 2000
_RUNTIME = """
import numpy, onnxruntime
onnxruntime.InferenceSession("model.onnx").run(None, {"X": numpy.load("row.npy")})
"""
_LOAD = """
import numpy, polytomy
polytomy.load("model.polytomy").predict(numpy.load("row.npy"))
"""


def runner(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # or it warns of a shape that skl2onnx declares, at each call
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda X: session.run(None, {"X": X})[0]


def side_by_side(calls, rounds, repeats=1):
    """Each call's median seconds. They take turns, so that a busy moment slows them all."""
    times = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, seen in zip(calls, times, strict=True):
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            seen.append((time.perf_counter() - start) / repeats)
    return np.array([statistics.median(seen[1:]) for seen in times])


def one_row_and_batch(predictors):
    """Microseconds for one row, and milliseconds for a batch, of each (function, rows)."""
    one = side_by_side([partial(predict, X[:1]) for predict, X in predictors], 15, 40)
    return 1e6 * one, 1e3 * side_by_side([partial(predict, X) for predict, X in predictors], 3)


def row(*cells):
    print(
        "|", " | ".join(f"{c:.3g}" if isinstance(c, float) else c for c in cells), "|", flush=True
    )


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def graphs(data):
    """`SVC`'s graph as it comes, and without the class scores, which is its fastest form."""
    header(
        "Data",
        "Learner",
        "Rows",
        "`SVC`'s graph",
        "Ours",
        "Ratio",
        "Without class scores",
        "Ratio",
        "Ours in float64",
    )
    for name in ("letter", "satimage"):
        X, y, X_test, _ = datasets.load_scaled(name, data)
        double = X_test[:BATCH].astype(np.float64)
        single = double.astype(np.float32)
        for learner in (SVC(), SVC(C=10), SVC(C=10, gamma=2)):
            what, model = f"`{learner!r}`", OneVsOneClassifier(learner).fit(X, y)
            convert = partial(skl2onnx.to_onnx, X=single[:1], options={"zipmap": False})
            stock = convert(learner.fit(X, y))
            bare = convert(learner.set_params(decision_function_shape="ovo"))
            ours = [(runner(polytomy.to_onnx(model, rows)), rows) for rows in (single, double)]
            times = one_row_and_batch([(runner(stock), single), (runner(bare), single), *ours])
            for rows, (a, b, c, d) in zip(("1 (µs)", f"{BATCH:,} (ms)"), times, strict=True):
                row(name, what, rows, a, c, f"**{a / c:.1f}**", b, f"{b / c:.1f}", d)


def serving(data):
    header(
        "Model on letter",
        "Served by",
        "File (MB)",
        "Cold start (s)",
        "1 row (µs)",
        f"{BATCH:,} rows (ms)",
    )
    X, y, X_test, _ = datasets.load_scaled("letter", data)
    rows = X_test[:BATCH].astype(np.float32)
    for model in (
        OneVsOneClassifier(SVC(C=10)),
        OneVsOneClassifier(SVC(C=10), probability=True),
        OneVsRestClassifier(LogisticRegression()),
    ):
        what = f"`{model.fit(X, y)!r}`"
        graph = polytomy.to_onnx(model.set_params(n_jobs=1), rows)
        with threadpool_limits(1):
            times = one_row_and_batch([(runner(graph), rows), (model.predict, rows)])
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "model.onnx"), Path(folder, "model.polytomy")
            files[0].write_bytes(graph.SerializeToString())
            polytomy.save(model, files[1])
            np.save(Path(folder, "row.npy"), rows[:1])
            sizes, starts = [file.stat().st_size / 1e6 for file in files], cold_starts(folder)
        for cells in zip(("onnxruntime", "`polytomy.load`"), sizes, starts, *times, strict=True):
            row(what, *cells)


def cold_starts(folder):
    """From a new process to the first answer. Numba's cache is filled by the round not counted."""
    run = partial(subprocess.run, cwd=folder, check=True)
    return side_by_side(
        [partial(run, [sys.executable, "-c", code]) for code in (_RUNTIME, _LOAD)], 3
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder with letter and satimage")
    parser.add_argument("parts", nargs="*", default=["graphs", "serving"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads deprecated attributes
    for part in arguments.parts:
        {"graphs": graphs, "serving": serving}[part](arguments.data)
