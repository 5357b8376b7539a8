"""The parts of `features.py` that start processes: cold starts, the command, and Dask."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time

import datasets
import joblib
import numpy as np
import pandas as pd
import psutil
from lines import line
from run import seconds
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from polytomy import OneVsOneClassifier, OneVsRestClassifier

_FIT_DIGITS = """
import {library}, sklearn.datasets, sklearn.linear_model, sklearn.svm
X, y = sklearn.datasets.load_digits(return_X_y=True)
{library}.{reduction}(sklearn.{learner}()).fit(X, y).predict(X)
"""
_FIT_FILE = """
import joblib, pandas, sklearn.linear_model, sklearn.pipeline, sklearn.preprocessing, sklearn.svm
X = pandas.read_csv("train.csv")
y = X.pop("label")
steps = sklearn.preprocessing.StandardScaler(), sklearn.{learner}()
joblib.dump(sklearn.pipeline.make_pipeline(*steps).fit(X, y), "model.joblib")
"""
_PREDICT_FILE = """
import joblib, pandas
predicted = joblib.load("model.joblib").predict(pandas.read_csv("test.csv"))
pandas.Series(predicted).to_csv("theirs.csv", index=False)
"""


def _run(folder, *arguments, repeats=3, **environment):
    """The median seconds of a Python process."""
    times, command, environment = [], [sys.executable, *arguments], os.environ | environment
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def starts(data):
    for reduction, learner in (
        ("OneVsOneClassifier", "svm.SVC"),
        ("OneVsRestClassifier", "linear_model.LogisticRegression"),
    ):
        ours, theirs = (
            _FIT_DIGITS.format(library=library, reduction=reduction, learner=learner)
            for library in ("polytomy", "sklearn.multiclass")
        )
        what = f"new process, digits, `{learner.partition('.')[2]}`"
        with tempfile.TemporaryDirectory() as folder:
            baseline = "scikit-learn's wrapper", _run(folder, "-c", theirs)
            for when, repeats in (("first on a machine", 1), ("later", 3)):
                took = _run(folder, "-c", ours, repeats=repeats, NUMBA_CACHE_DIR=folder)
                line(f"{what}, {when}", took, *baseline)


def commands(data):
    X, y, X_test, _ = datasets.load("letter", data)
    names, script = [f"x{k}" for k in range(X.shape[1])], "pandas and scikit-learn"
    with tempfile.TemporaryDirectory() as folder:

        def command(words, repeats=3):
            return _run(folder, "-m", "polytomy", *words.split(), repeats=repeats)

        line("`polytomy --help`", command("--help"), "limit", 0.3)
        line("`polytomy scaling --plot`", command("scaling --plot plot.png", 1), "limit", 60)
        pd.DataFrame(X, columns=names).assign(label=y).to_csv(f"{folder}/train.csv", index=False)
        for name, design, learner, n_rows in (
            ("svm", "ovo", "svm.SVC", 5000),
            ("logistic", "ovr", "linear_model.LogisticRegression", 10**6),
        ):
            rows = np.resize(X_test, (n_rows, X.shape[1])).astype(int)
            pd.DataFrame(rows, columns=names).to_csv(f"{folder}/test.csv", index=False)
            model = f"--no-tune --learner {name} --codebook {design}"
            ours = command(f"fit train.csv --target label {model} -o model")
            theirs = _run(folder, "-c", _FIT_FILE.format(learner=learner))
            line(f"`polytomy fit`, letter, {name}", ours, script, theirs)
            ours = command("predict model test.csv -o ours.csv")
            theirs = _run(folder, "-c", _PREDICT_FILE)
            line(f"`polytomy predict`, {n_rows:,} rows, {name}", ours, script, theirs)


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
            logged = client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log))
            sizes = X.nbytes, len(pickle.dumps(model)), sent
            print(
                "X {:.0f} MB, model {:.0f} MB, moved {:.0f} MB".format(*np.divide(sizes, 1e6)),
                f"with {sum(logged.values())} fetch between workers",
            )


def _loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent
