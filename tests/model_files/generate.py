"""Write a model file of each kind in the current format, with what it must predict.

Once a release has written a format, its folder is never generated again.
"""

import argparse
import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import polytomy
from polytomy import (
    Codebook,
    CodebookClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)
from polytomy._parts import PARTS, attributes_of
from polytomy.estimators import LabelTreeClassifier
from polytomy.storage import catalog, files
from polytomy.tables import Encoding, Schema, TableModel

HERE = Path(__file__).parent
METHODS = ("predict", "decision_function", "predict_proba")


def stored_layout():
    """The names that a file can use, with the fields or parameters of each type of ours."""
    layout = {name: [] for name in [*catalog.values.CODECS, *catalog.LEARNERS, *catalog.SPLITTERS]}
    layout |= {tag: list(attributes_of(tag)) for tag in PARTS}
    for name in catalog.CLASSIFIERS | catalog.SEARCHES:
        layout[name] = sorted(inspect.signature(catalog.class_named(name)).parameters)
    return layout


def as_input(rows):
    """What a model takes, from its form in expected.json."""
    return pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)


def answers(model, X):
    return {name: getattr(model, name)(X).tolist() for name in METHODS if hasattr(model, name)}


def table_model(X, y):
    frame = pd.DataFrame(
        {
            "size": X[:, 0],
            "colour": np.where(X[:, 1] > 0, "red", "blue"),
            "note": [f"looks like {label} to me" for label in y],
            "pairs": [f"1:{a} 4:{b}" for a, b in X[:, 1:]],
        }
    )
    kinds = {"size": "number", "colour": "category", "note": "text", "pairs": "sparse"}
    encoding = Encoding.learn(frame, kinds).with_characters(frame)
    classifier = CodebookClassifier(probability=True, random_state=0).fit(encoding.encode(frame), y)
    schema = Schema((*frame, "label"), True, "label", kinds, {}, ())
    return TableModel(schema, encoding, classifier), frame[:8].to_dict("list")


def examples():
    """Each kind's name, fitted model and rows to predict."""
    rng = np.random.default_rng(0)
    codes = np.arange(48) % 4
    X = (rng.normal(size=(4, 3))[codes] * 2 + rng.normal(size=(48, 3))).round(2)
    y = np.array(["ant", "bee", "cat", "dog"])[codes]
    with_costs = CodebookClassifier(
        LogisticRegression(C=2.0),
        codebook=Codebook.ordinal(np.unique(y)),
        probability=True,
        costs=np.abs(np.subtract.outer(range(4), range(4))),
        cv=StratifiedKFold(3),
    )
    models = {
        "kernel": OneVsOneClassifier(SVC(C=3)),
        "kernel-calibrated": OneVsOneClassifier(SVC(gamma=0.5), probability=True, random_state=0),
        "linear": OutputCodeClassifier(LinearSVC(), random_state=0),
        "linear-costs": with_costs,
        "generic": OneVsRestClassifier(GaussianNB()),
        "generic-linear": OneVsOneClassifier(LogisticRegression(), engine="generic"),
        "pipeline": make_pipeline(StandardScaler(), OneVsRestClassifier(RidgeClassifier())),
        "shared-steps": OneVsRestClassifier(make_pipeline(StandardScaler(), RidgeClassifier())),
    }
    for name, model in models.items():
        yield name, model.fit(X, y), X[:8].tolist()
    yield "kernel-sparse", OneVsRestClassifier(SVC()).fit(sparse.csr_array(X), y), X[:8].tolist()
    kernel = (X @ X.T).round(4)
    precomputed = OneVsOneClassifier(SVC(kernel="precomputed")).fit(kernel, y)
    yield "kernel-precomputed", precomputed, kernel[:4].tolist()
    multilabel = OneVsRestClassifier(RidgeClassifier()).fit(X, X > 0)
    yield "multilabel", multilabel, X[:8].tolist()
    tree = LabelTreeClassifier(arity=2, leaf_size=2, n_trees=2).fit(sparse.csr_array(X), y)
    yield "label-tree", tree, X[:8].tolist()
    tags = np.fromiter((np.array(list("abc"))[row > 0].tolist() for row in X), dtype=object)
    tagger = OneVsRestClassifier(LinearSVC(), probability=True, threshold="f1", min_labels=1)
    yield "multilabel-calibrated", tagger.fit(X, tags), X[:8].tolist()
    for name, kind in {"grid": polytomy.GridSearchCV, "race": polytomy.RaceSearchCV}.items():
        search = kind(OneVsOneClassifier(SVC()), {"estimator__C": [1, 4]}, cv=2)
        yield name, search.fit(X, y), X[:8].tolist()
    yield "table", *table_model(X, y)
    yield from with_unfitted_columns(X, y)


def with_unfitted_columns(X, y):
    seen, rows = y < "cat", X[:8].tolist()
    early = OneVsOneClassifier(SGDClassifier(random_state=0))
    yield "early-batch", early.partial_fit(X[seen], y[seen], np.unique(y)), rows
    yield "zero-weight", OneVsOneClassifier(SVC()).fit(X, y, y != "bee"), rows
    labels = np.column_stack([X[:, 0] > 0, np.ones(len(y)), X[:, 1] > 0]).astype(int)
    yield "constant-label", OneVsRestClassifier(LinearSVC()).fit(X, labels), rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unreleased", action="store_true", help="replace the format's folder")
    folder = HERE / f"format-{files.FORMAT}"
    if parser.parse_args().unreleased:
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        parser.error(f"{folder.name} exists. Raise FORMAT, or pass --unreleased.")
    folder.mkdir()
    expected = {}
    for name, model, rows in examples():
        polytomy.save(model, folder / f"{name}.polytomy")
        expected[name] = {"X": rows, "answers": answers(model, as_input(rows))}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    (folder / "layout.json").write_text(json.dumps(stored_layout(), indent=1) + "\n")


if __name__ == "__main__":
    main()
