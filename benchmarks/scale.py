"""Time and peak memory as rows and classes grow, up to 499,500 binary models.

    python benchmarks/scale.py [--only TEXT] [--svc]

Each line is one process that fits, predicts, saves and loads. Peak memory is the whole process's.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import datasets
import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

import polytomy
from polytomy import CodebookClassifier


def blobs(n_classes, n_rows):
    X, y, X_test, y_test = datasets.load(f"blobs-{n_classes}x{n_rows}x64", None)
    return X, y, np.resize(X_test, (10_000, 64)), np.resize(y_test, 10_000)


def texts(n_classes, n_rows):
    """Bags of 20 words out of 50,000: 15 by Zipf's law, and 5 of their class's own 12."""
    rng = np.random.default_rng(0)
    y = np.append(np.arange(n_classes).repeat(n_rows), rng.integers(n_classes, size=10_000))
    own = rng.integers(50_000, size=(n_classes, 12))[y[:, None], rng.integers(12, size=(len(y), 5))]
    words = np.hstack([own, rng.zipf(1.2, size=(len(y), 15)) % 50_000]).ravel().astype(np.int32)
    rows = np.arange(len(y), dtype=np.int32).repeat(20)
    X = normalize(sparse.csr_array((np.ones(len(words)), (rows, words))).sign())
    return X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:]


def cases(with_svc):
    learners = SVC(gamma=1 / 64), LogisticRegression()
    for learner in learners:
        for design in ("ovo", "ovr"):
            for size in ((100, 20), (100, 200), (1000, 20)):
                yield CodebookClassifier(learner, codebook=design), blobs, size
            yield CodebookClassifier(learner, codebook=design, probability=True), blobs, (1000, 20)
    for size in ((500, 10), (500, 100), (5000, 10)):
        yield CodebookClassifier(LinearSVC(), codebook="ovr"), texts, size
    if with_svc:
        yield learners[0], blobs, (1000, 20)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def run(name, model, make_data, size):
    X, y, X_test, y_test = make_data(*size)
    model.fit(X[y < 12], y[y < 12]).predict(X_test[:100])
    _, fit = timed(lambda: model.fit(X, y))
    share = 1 if isinstance(model, CodebookClassifier) else 20  # SVC would take minutes
    predicted, predict = timed(lambda: model.predict(X_test[::share]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        _, save = timed(lambda: polytomy.save(model, path))
        _, load = timed(lambda: polytomy.load(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    figures = f"{fit:.3g} | {share * predict:.3g} | {save + load:.2g} | {peak:.0f}"
    print(f"| {name} | {figures} | {np.mean(predicted == y_test[::share]):.3f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="only the lines whose name contains this")
    parser.add_argument("--svc", action="store_true", help="also scikit-learn's SVC")
    arguments = parser.parse_args()
    print(
        "| Model | Classes x rows | Fit, s | Predict 10,000, s | Save and load, s "
        "| Peak MB | Accuracy |"
    )
    print("|---" * 7 + "|", flush=True)
    for model, make_data, size in cases(arguments.svc):
        name = "scikit-learn's SVC"
        if isinstance(model, CodebookClassifier):
            name = f"{type(model.estimator).__name__}, {model.codebook}"
            name += ", probabilities" * model.probability
        name += f" | {size[0]} x {size[1]}"
        if arguments.only in name:
            process = multiprocessing.Process(target=run, args=(name, model, make_data, size))
            process.start()
            process.join()


if __name__ == "__main__":
    main()
