"""Times the features that the main tables don't, each beside a peer or a stated limit.

python benchmarks/features.py --data DIR [PART ...]
"""

import _thread
import argparse
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time

import datasets
import joblib
import numpy as np
from run import seconds
from sklearn import multiclass
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import polytomy
from polytomy import Codebook, CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier


def line(what, ours, baseline, theirs):
    print(
        f"| {what} | {ours:.3g} | {baseline} | {theirs:.3g} | **{theirs / ours:.1f}** |", flush=True
    )


def race(what, ours, baseline, theirs):
    line(what, seconds(ours, 0.3)[0], baseline, seconds(theirs, 0.3)[0])


def designs(data):
    for g, limit in ((100, 1), (1000, 10)):
        for name in ("dense_random", "sparse_random"):
            took = seconds(lambda g=g, name=name: getattr(Codebook, name)(g, random_state=0), 0)[0]
            line(f"`{name}`, {g} classes", took, "limit", limit)
    X, y, _, _ = datasets.load_scaled("satimage", data)
    for name in ("ordinal", "exhaustive", "sparse_random", "hadamard", "tree"):
        codebook = (
            CodebookClassifier(codebook=name, random_state=0)
            .fit(X, np.unique(y, return_inverse=True)[1])
            .codebook_
        )
        shared, generic = (
            CodebookClassifier(codebook=codebook.matrix, engine=engine, n_jobs=-1)
            for engine in ("shared", "generic")
        )
        race(
            f"fit satimage, `{name}`",
            lambda m=shared: m.fit(X, y),
            "generic engine",
            lambda m=generic: m.fit(X, y),
        )


def lazy_vote(data):
    X, y, X_test, _ = datasets.load("plants100", data)
    X_test = np.resize(X_test, (20_000, 64)) * np.random.default_rng(0).normal(
        1, 0.05, (20_000, 64)
    )
    forest = RandomForestClassifier(5, random_state=0)
    ours = OneVsOneClassifier(forest, n_jobs=-1).fit(X, y)
    theirs = multiclass.OneVsOneClassifier(forest).fit(
        X[y < np.unique(y)[3]], y[y < np.unique(y)[3]]
    )
    theirs.classes_, theirs.estimators_ = ours.classes_, list(ours.estimators_)  # the same forests
    lazy, predicted = seconds(lambda: ours.predict(X_test))
    full, scores = seconds(lambda: ours.decision_function(X_test))
    assert np.array_equal(predicted, ours.classes_[scores.argmax(axis=1)])
    what = "lazy vote, 4,950 forests of 5 trees, 20,000 rows"
    line(what, lazy, "our full vote", full)
    line(what, lazy, "scikit-learn's wrapper", seconds(lambda: theirs.predict(X_test))[0])


def arrays(data):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 325))
    wrapper = multiclass._ovr_decision_function
    race(
        "`decode`, vote, 20,000 x 325",
        lambda: polytomy.decode(scores, "ovo"),
        "scikit-learn's vote",
        lambda: wrapper(scores > 0, scores, 26),
    )
    chances = rng.uniform(0.05, 0.95, size=(5000, 325))
    for method in ("price", "wu_lin_weng", "hastie_tibshirani"):
        race(
            f"`couple`, {method}, 5,000 x 325",
            lambda method=method: polytomy.couple(chances, "ovo", method=method),
            "row by row",
            lambda method=method: [polytomy.couple(row, "ovo", method=method) for row in chances],
        )


def workflows(data):
    X, y, X_test, _ = datasets.load_scaled("pendigits", data)
    grid = {"C": [1, 10, 100], "gamma": [0.1, 1]}
    ours = GridSearchCV(
        OneVsOneClassifier(SVC()), {f"estimator__{k}": v for k, v in grid.items()}, n_jobs=-1
    )
    theirs = GridSearchCV(SVC(), grid, n_jobs=-1)
    race("grid search, pendigits", lambda: ours.fit(X, y), "`SVC`", lambda: theirs.fit(X, y))
    million = np.resize(X_test, (10**6, 16))
    for kind, learner in (
        ("OneVsOneClassifier", LogisticRegression()),
        ("OneVsRestClassifier", LogisticRegression()),
        ("OneVsRestClassifier", DecisionTreeClassifier()),
    ):
        mine, other = (
            getattr(library, kind)(learner).fit(X, y) for library in (polytomy, multiclass)
        )
        what = f"predict a million rows, {kind}({type(learner).__name__})"
        race(
            what,
            lambda m=mine: m.predict(million),
            "scikit-learn's wrapper",
            lambda m=other: m.predict(million),
        )


def processes(data):
    def run(*command, **environment):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *command],
            check=True,
            capture_output=True,
            env=os.environ | environment,
        )
        return time.perf_counter() - start

    script = (
        "import {0}, sklearn.svm as svm, sklearn.datasets as data; X, y = data.load_digits("
        "return_X_y=True); {0}.OneVsOneClassifier(svm.SVC()).fit(X, y).predict(X)"
    )
    with tempfile.TemporaryDirectory() as folder:
        first, later = (
            run("-c", script.format("polytomy"), NUMBA_CACHE_DIR=folder) for _ in range(2)
        )
        theirs = run("-c", script.format("sklearn.multiclass"))
        line("new process, digits, first on a machine", first, "scikit-learn's wrapper", theirs)
        line("new process, digits, later", later, "scikit-learn's wrapper", theirs)
        line("`polytomy --help`", run("-m", "polytomy", "--help"), "limit", 0.3)
        line(
            "`polytomy scaling --plot`",
            run("-m", "polytomy", "scaling", "--plot", f"{folder}/plot.png"),
            "limit",
            60,
        )


def interrupts(data):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    X, y, _, _ = datasets.load("fashion60k", data)
    for model in (
        OneVsOneClassifier(SVC()),
        OneVsRestClassifier(SVC()),
        OneVsRestClassifier(LogisticRegression()),
    ):
        model.fit(X[:3000], y[:3000])
        start = time.perf_counter()
        threading.Timer(2, _thread.interrupt_main).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            line(f"Ctrl-C, fashion60k, {model!r}", time.perf_counter() - start - 2, "limit", 1)


def products(data):
    """The kernel engine's time in matrix products, on one core, and their rate."""
    from polytomy.engines.kernel_svm.space import DenseSpace

    multiply, totals = DenseSpace.products, np.zeros(2)

    def counted(space, queries, targets, out):
        start = time.perf_counter()
        multiply(space, queries, targets, out)
        totals[:] += time.perf_counter() - start, 2e-9 * out.size * queries.shape[1]

    square = np.ones((3000, 3000), np.float32)
    with threadpool_limits(1):
        peak = 54 / seconds(lambda: square @ square)[0]
    for name, svc in (
        ("banking77_minilm", SVC(C=10, gamma=1)),
        ("fashion10k", SVC(C=10, gamma=0.0102)),
    ):
        X, y, _, _ = datasets.load(name, data)
        model = OneVsOneClassifier(svc, n_jobs=1).fit(X, y)
        DenseSpace.products, totals[:], start = counted, 0, time.perf_counter()
        model.fit(X, y)
        share, DenseSpace.products = totals[0] / (time.perf_counter() - start), multiply
        print(
            f"{name}: {share:.0%} in products, at {totals[1] / totals[0]:.0f} GFLOP/s; "
            f"a large one runs at {peak:.0f}"
        )


def cluster(data):
    """Two one-thread workers on this machine, against the same two cores without Dask."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    X, y, _, _ = datasets.load("banking77_minilm", data)
    models = (
        OneVsOneClassifier(SVC(C=10)),
        OneVsOneClassifier(SVC(C=10), probability=True),
        OneVsRestClassifier(LogisticRegression(C=10)),
    )
    with LocalCluster(n_workers=2, **options) as workers, workers.get_client() as client:
        for model in models:
            local = seconds(lambda m=model: m.fit(X, y))[0]
            with joblib.parallel_config(backend="dask"):
                remote = seconds(lambda m=model: m.fit(X, y))[0]
                client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
                sent = _loopback_bytes()
                model.fit(X, y)
                sent = _loopback_bytes() - sent
            line(f"Dask, banking77_minilm, {model!r}", remote, "local threads", local)
            fetches = sum(
                client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log)).values()
            )
            sizes = X.nbytes, len(pickle.dumps(model)), sent
            print(
                "X {:.0f} MB, model {:.0f} MB, moved {:.0f} MB".format(*np.divide(sizes, 1e6)),
                f"with {fetches} fetch between workers",
            )


def _loopback_bytes():
    import psutil

    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


PARTS = {
    part.__name__: part
    for part in (designs, arrays, workflows, processes, interrupts, lazy_vote, products, cluster)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--data", required=True, help="the folder of data sets")
    arguments = parser.parse_args()
    print("| What | Seconds | Against | Seconds | Ratio |\n|---|---|---|---|---|")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.data)
