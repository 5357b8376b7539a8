"""Times the features that the main tables don't, each beside a peer or a stated limit.

python benchmarks/features.py --data DIR [PART ...]
"""

import _thread
import argparse
import signal
import threading
import time
from copy import copy
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
from lines import line, race
from processes import cluster, commands, starts
from run import seconds
from sklearn import multiclass
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import polytomy
from polytomy import Codebook, CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier, decoding

_WRAPPER = "scikit-learn's wrapper"


def designs(data):
    for g, limit in ((100, 1), (1000, 10)):
        for name in ("dense_random", "sparse_random"):
            took = seconds(partial(getattr(Codebook, name), g, random_state=0), 0)[0]
            line(f"`{name}`, {g} classes", took, "limit", limit)
    X, y, X_test, _ = datasets.load_scaled("satimage", data)
    y = np.unique(y, return_inverse=True)[1]
    for name in ("ordinal", "exhaustive", "dense_random", "sparse_random", "hadamard", "tree"):
        ours, generic = (
            CodebookClassifier(codebook=name, engine=engine, n_jobs=-1, random_state=0)
            for engine in ("shared", "generic")
        )
        _fit_and_predict(f"satimage, `{name}`", ours, "generic engine", generic, X, y, X_test)
    ours, theirs = (
        library.OutputCodeClassifier(SVC(), code_size=2, n_jobs=-1, random_state=0)
        for library in (polytomy, multiclass)
    )
    _fit_and_predict("satimage, `OutputCodeClassifier`", ours, _WRAPPER, theirs, X, y, X_test)


def _fit_and_predict(what, ours, baseline, theirs, X, y, X_test):
    race(f"fit {what}", partial(ours.fit, X, y), baseline, partial(theirs.fit, X, y))
    race(f"predict {what}", lambda: ours.predict(X_test), baseline, lambda: theirs.predict(X_test))


def lazy_vote(data):
    X, y, X_test, _ = datasets.load("plants100", data)
    shape = 20_000, X.shape[1]
    X_test = np.resize(X_test, shape) * np.random.default_rng(0).normal(1, 0.05, shape)
    forest, few = RandomForestClassifier(10, random_state=0), y < np.unique(y)[3]
    ours = OneVsOneClassifier(forest, n_jobs=-1).fit(X, y)
    theirs = multiclass.OneVsOneClassifier(forest).fit(X[few], y[few])
    theirs.classes_, theirs.estimators_ = ours.classes_, list(ours.estimators_)  # the same forests
    lazy, predicted = seconds(lambda: ours.predict(X_test))
    full, scores = seconds(lambda: ours.decision_function(X_test))
    assert np.array_equal(predicted, ours.classes_[scores.argmax(axis=1)])
    what = "lazy vote, 4,950 forests of 10 trees, 20,000 rows"
    line(what, lazy, "our full vote", full)
    line(what, lazy, _WRAPPER, seconds(lambda: theirs.predict(X_test))[0])
    table, asked = ours.column_scores(X_test), []

    def ask(requests):
        asked.extend(len(rows) for _, rows in requests)
        return [table[rows, column] for column, rows in requests]

    decoding.lazy_vote(ask, len(table), ours.codebook_.splits)
    share, calls = sum(asked) / table.size, len(asked) / table.shape[1]
    print(f"The lazy vote asks for {share:.1%} of the scores, in {calls:.1f} calls a model.")


def many_classes(data):
    """The first `predict` after a fit, with what it prepares. The full vote gets a tenth of X."""
    for kind in ("blobs", "noisy"):
        X, y, X_test, _ = datasets.load(f"{kind}-1000x20x64", None)
        noise = np.random.default_rng(0).normal(0, 0.1, (10_000, 64))
        X, X_test = X / X.std(), np.resize(X_test, noise.shape) / X.std() + noise
        for learner in (SVC(gamma=1 / 64), SVC(), LogisticRegression()):
            model = OneVsOneClassifier(learner)
            model.fit(X[y < 200], y[y < 200]).predict(X_test)  # loads the compiled code
            model.fit(X, y).decision_function(X_test[:100])
            lazy, predicted = timed_once(partial(model.predict, X_test))
            full, scores = timed_once(partial(model.decision_function, X_test[::10]))
            assert np.array_equal(predicted[::10], scores.argmax(axis=1))
            beaten = np.mean(scores.max(axis=1) < 998.5)
            what = f"predict 10,000 rows, 1,000 {kind} classes, `{learner!r}`"
            line(f"{what}, {beaten:.0%} with no unbeaten class", lazy, "our full vote", 10 * full)


def timed_once(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def pipelines(data):
    table = pd.read_parquet(Path(data) / "banking77.parquet")
    train, test = (table[table["split"] == split] for split in ("train", "test"))
    texts = train["text"].tolist(), train["label"].to_numpy(), test["text"].tolist()
    for name, step, last, rows in (
        ("banking77", TfidfVectorizer(), LinearSVC(), texts),
        ("banking77", TfidfVectorizer(), MultinomialNB(), texts),
        ("pendigits", StandardScaler(), SVC(), datasets.load("pendigits", data)[:3]),
    ):
        inside = OneVsRestClassifier(make_pipeline(step, last))
        outside = make_pipeline(step, OneVsRestClassifier(last))
        what = f"{name}, one-vs-rest of `make_pipeline({step!r}, {last!r})`"
        _fit_and_predict(what, inside, "the step outside", outside, *rows)


def arrays(data):
    rng = np.random.default_rng(0)
    for n_rows in (1, 20_000):
        scores = rng.normal(size=(n_rows, 325))
        theirs = partial(multiclass._ovr_decision_function, scores > 0, scores, 26)
        ours = partial(polytomy.decode, scores, "ovo")
        race(f"`decode`, vote, {n_rows:,} x 325", ours, "scikit-learn's vote", theirs)
    chances = rng.uniform(0.05, 0.95, size=(5000, 325))
    for method in ("price", "wu_lin_weng", "hastie_tibshirani"):
        couple = partial(polytomy.couple, codebook="ovo", method=method)
        by_row = partial(np.apply_along_axis, couple, 1, chances)
        race(f"`couple`, {method}, 5,000 x 325", partial(couple, chances), "row by row", by_row)


def workflows(data):
    X, y, X_test, _ = datasets.load_scaled("pendigits", data)
    million = np.resize(X_test, (10**6, X.shape[1]))
    for kind, learner in (
        ("OneVsOneClassifier", SVC()),
        ("OneVsOneClassifier", LogisticRegression()),
        ("OneVsRestClassifier", LogisticRegression()),
        ("OneVsRestClassifier", DecisionTreeClassifier()),
        ("OneVsRestClassifier", GaussianNB()),
    ):
        ours = getattr(polytomy, kind)(learner).fit(X, y)
        is_bare = isinstance(learner, SVC)
        theirs = (learner if is_bare else getattr(multiclass, kind)(learner)).fit(X, y)
        race(
            f"predict a million rows, `{kind}({learner!r})`",
            partial(ours.predict, million),
            "`SVC`" if is_bare else _WRAPPER,
            partial(theirs.predict, million),
        )


def after_fitting(data):
    X, y, X_test, y_test = datasets.load("banking77_minilm", data)
    model, old = OneVsOneClassifier(SVC(C=10)), y != y[0]
    refit = "our whole fit", partial(model.fit, X, y)
    earlier = clone(model).fit(X[old], y[old])
    race("`add_classes`, a 77th", lambda: copy(earlier).add_classes(X, y), *refit)
    race("`remove_classes`, one of 77", lambda: copy(model).remove_classes([y[0]]), *refit)
    predict = "our `predict`", partial(model.predict, X_test)
    race("`explain`, 3,080 rows", partial(model.explain, X_test), *predict)
    race("`column_report`, 3,080 rows", partial(model.column_report, X_test, y_test), *predict)
    X, y, _, _ = datasets.load_scaled("letter", data)
    ours, theirs = (
        partial(library.OneVsOneClassifier(SGDClassifier()).partial_fit, X[:1000], y[:1000])
        for library in (polytomy, multiclass)
    )
    classes = np.unique(y)
    what = "`partial_fit`, 1,000 rows of letter, one-vs-one"
    race(what, partial(ours, classes), _WRAPPER, partial(theirs, classes))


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
    from polytomy.engines.kernel_svm.points import DensePoints

    multiply, totals = DensePoints.products, np.zeros(2)

    def counted(points, queries, targets, out):
        start = time.perf_counter()
        multiply(points, queries, targets, out)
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
        DensePoints.products, totals[:], start = counted, 0, time.perf_counter()
        model.fit(X, y)
        share, DensePoints.products = totals[0] / (time.perf_counter() - start), multiply
        print(
            f"{name}: {share:.0%} in products, at {totals[1] / totals[0]:.0f} GFLOP/s; "
            f"a large one runs at {peak:.0f}"
        )


PARTS = {
    part.__name__: part
    for part in (
        *(designs, arrays, workflows, after_fitting, lazy_vote, many_classes, pipelines),
        *(starts, commands, interrupts, products, cluster),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--data", required=True, help="the folder of data sets")
    arguments = parser.parse_args()
    print("| What | Seconds | Against | Seconds | Ratio |\n|---|---|---|---|---|")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.data)
