"""Multilabel thresholds and probabilities, and the scores that spot an unknown class.

    python benchmarks/multilabel.py --data DIR {f1,probabilities,unknown} [--sets NAME ...]

Prints one Markdown table. Times are wall-clock, with `--jobs` threads or processes on each side.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr
from sklearn import multiclass
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC

from polytomy import (
    LabelTreeClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    confidence,
    confidence_cutoff,
)


def load(name, folder):
    """X, Y, X_test and Y_test, all sparse. Rows of X have length 1."""
    if name == "gutenberg":
        table = pd.read_parquet(folder / "gutenberg.parquet")
        train, test = (table[table["split"] == split] for split in ("train", "test"))
        words = TfidfVectorizer(sublinear_tf=True, min_df=2, dtype=np.float32).fit(train["text"])
        tags = MultiLabelBinarizer(sparse_output=True).fit(train["label"])
        parts = [
            (words.transform(rows["text"]), tags.transform(rows["label"])) for rows in (train, test)
        ]
        return *parts[0], *parts[1]
    arrays = np.load(folder / f"{name}.npz")

    def matrix(key):
        parts = tuple(arrays[f"{key}_{part}"] for part in ("data", "indices", "indptr"))
        return sparse.csr_matrix(parts, shape=tuple(arrays[f"{key}_shape"]))

    X, X_test = (normalize(matrix(key).astype(np.float32)) for key in ("X_train", "X_test"))
    return X, matrix("Y_train").astype(int), X_test, matrix("Y_test").astype(int)


def f1(arguments):
    yield "Data", "Model", "Macro F1", 'with `"f1"`', "Micro F1", 'with `"f1"`'
    kinds = {"one-vs-rest": OneVsRestClassifier, "label tree": LabelTreeClassifier}
    for name in arguments.sets or ["bibtex", "delicious", "gutenberg"]:
        X, Y, X_test, Y_test = load(name, arguments.data)
        for title, kind in kinds.items():
            model = kind(LinearSVC(), threshold="f1", n_jobs=arguments.jobs).fit(X, Y)
            tuned = model.predict(X_test)
            plain = model.set_params(threshold=None).predict(X_test)
            scores = (
                f1_score(Y_test, predicted, average=average, zero_division=0)
                for average in ("macro", "micro")
                for predicted in (plain, tuned)
            )
            yield name, title, *(f"{100 * score:.1f}" for score in scores)


def probabilities(arguments):
    yield "Data", "Route", "Log loss", "Fit (s)"
    ours = {"probability": True, "n_jobs": arguments.jobs}
    routes = {
        "polytomy": OneVsRestClassifier(LinearSVC(), **ours),
        'polytomy, `calibration="refit"`': OneVsRestClassifier(
            LinearSVC(), calibration="refit", **ours
        ),
        # Its default of five models for each label is both its quickest and its best.
        "`CalibratedClassifierCV`": multiclass.OneVsRestClassifier(
            CalibratedClassifierCV(LinearSVC()), n_jobs=arguments.jobs
        ),
    }
    for name in arguments.sets or ["bibtex", "delicious"]:
        X, Y, X_test, Y_test = load(name, arguments.data)
        for title, model in routes.items():
            clone(model).fit(X, Y[:, :16])  # compiles, or starts the workers
            start = time.perf_counter()
            model.fit(X, Y)
            seconds, p = time.perf_counter() - start, model.predict_proba(X_test)
            loss = -np.log(np.where(Y_test.toarray(), p, 1 - p)).sum(axis=1).mean()
            yield name, title, f"{loss:.3f}", f"{seconds:.2f}"


def sureness(model, X):
    """Each way to rank the rows from sure to unsure."""
    second, best = np.sort(model.decision_function(X))[:, -2:].T
    scores = {"`confidence`": confidence(model, X)}
    if not hasattr(model, "predict_proba"):
        return scores | {"top score": best, "lead": best - second}
    p = model.predict_proba(X)
    return scores | {"top probability": p.max(axis=1), "entropy": -entr(p).sum(axis=1)}


def with_unknown_intents(table, seed):
    """The training rows without 20 of the intents, and validation and test rows with all."""
    unknown = np.random.default_rng(seed).choice(np.unique(table["label"]), 20, replace=False)
    train, *others = (table[table["split"] == split] for split in ("train", "val", "test"))
    train = train[~train["label"].isin(unknown)]
    words = TfidfVectorizer(sublinear_tf=True, min_df=2, ngram_range=(1, 2), dtype=np.float32)
    words.fit(train["text"])
    return [(words.transform(rows["text"]), rows["label"].to_numpy()) for rows in (train, *others)]


def unknown(arguments):
    yield "Model", "Score", "AUROC, unknown", "AUROC, wrong", "Answered", "Error"
    table, records = pd.read_parquet(arguments.data / "clinc150.parquet"), []
    models = {
        "one-vs-rest": OneVsRestClassifier(LinearSVC()),
        "one-vs-rest, calibrated": OneVsRestClassifier(LinearSVC(), probability=True),
        "one-vs-one": OneVsOneClassifier(LinearSVC()),
        "one-vs-one, calibrated": OneVsOneClassifier(LinearSVC(), probability=True),
        "output code": OutputCodeClassifier(LinearSVC(), random_state=0),
    }
    for seed in range(10, 15):  # `confidence` was chosen on other seeds
        train, validation, (X, y) = with_unknown_intents(table, seed)
        for title, model in models.items():
            is_right = model.set_params(n_jobs=arguments.jobs).fit(*train).predict(X) == y
            scores = sureness(model, X)
            answered = scores["`confidence`"] >= confidence_cutoff(model, *validation, 0.05)
            for name, score in scores.items():
                areas = [roc_auc_score(truth, score) for truth in (np.isin(y, train[1]), is_right)]
                rates = [answered.mean(), 1 - is_right[answered].mean()]
                rates = rates if name == "`confidence`" else [np.nan, np.nan]
                records.append([title, name, *areas, *rates])
    for key, means in pd.DataFrame(records).groupby([0, 1], sort=False).mean().iterrows():
        yield *key, *("" if np.isnan(value) else f"{value:.3f}" for value in means)


def main():
    tables = {table.__name__: table for table in (f1, probabilities, unknown)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=["bibtex", "delicious", "gutenberg"])
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "unknown class")  # test tags that no training row has
    for number, row in enumerate(tables[arguments.table](arguments)):
        print("|", " | ".join(row), "|", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
