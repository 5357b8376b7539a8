"""A model saved under one scikit-learn is the same model under another."""

import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from model_files.editing import edited, nodes
from samples import blobs, logistic
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from polytomy import OneVsOneClassifier, load, save

X, y = blobs()
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # some settings are deprecated


def check_is_whole(model, X, scores):
    np.testing.assert_allclose(model.column_scores(X), scores, atol=1e-9)
    margins = np.transpose([pair.decision_function(X) for pair in model.estimators_])
    np.testing.assert_allclose(margins, scores, atol=1e-9)
    refitted = clone(model).fit(X, y)
    assert refitted.engine_ == model.engine_
    np.testing.assert_allclose(refitted.column_scores(X), scores, atol=1e-3)


@pytest.mark.parametrize(
    "saved",
    [
        {"C": 0.25},
        {"C": 0.25, "l1_ratio": None},
        {"alpha": 4},
        {"alpha": 4, "solver": "newton-cd-gram"},
        {"alpha": 4, "solver": "lbfgs", "dual": False, "intercept_scaling": 1},
    ],
    ids=str,
)
def test_each_versions_words_for_one_logistic_regression(saved, tmp_path):
    def reword(manifest):
        for node in nodes(manifest, "LogisticRegression"):
            node["fields"]["params"]["fields"] = {"keys": [*saved], "values": [*saved.values()]}

    model = OneVsOneClassifier(logistic(C=0.25)).fit(X, y)
    save(model, tmp_path / "model")
    check_is_whole(load(edited(tmp_path / "model", reword)), X, model.column_scores(X))


def models():
    """Settings of every version. Each process takes those that its own has."""
    yield from (SVC(C=3, tol=1e-8), SVC(kernel="linear", tol=1e-8), LinearSVC(), RidgeClassifier(3))
    for params in [
        {},
        {"C": 0.5},
        {"alpha": 3.0, "solver": "newton-cd"},
        {"penalty": "l2", "C": 2.0},
        {"solver": "liblinear", "dual": True, "intercept_scaling": 2.0},
    ]:
        if params.keys() <= LogisticRegression().get_params().keys():
            yield LogisticRegression(**params)


def write(folder):
    scores = {}
    for number, learner in enumerate(models()):
        for name, form in FORMS.items():
            model = OneVsOneClassifier(learner, engine="shared").fit(form(X), y)
            save(model, os.path.join(folder, f"{number}.{name}"))
            scores[f"{number}.{name}"] = model.column_scores(form(X)).tolist()
    with open(os.path.join(folder, "scores.json"), "w") as file:
        json.dump(scores, file)


def read(folder):
    with open(os.path.join(folder, "scores.json")) as file:
        for name, scores in json.load(file).items():
            with warnings.catch_warnings(action="error"):
                model = load(os.path.join(folder, name))
            check_is_whole(model, FORMS[name.partition(".")[2]](X), scores)


FORMS = {"dense": np.asarray, "sparse": sparse.csr_matrix}


def test_files_cross_between_two_environments(tmp_path):
    """CI names a Python with another scikit-learn. Without one, this one is on both sides."""
    other = os.environ.get("POLYTOMY_OTHER_PYTHON", sys.executable)
    write(tmp_path)
    script = [other, "-W", "ignore::FutureWarning", "-m", "storage.test_storage_versions", tmp_path]
    subprocess.run(script, cwd=Path(__file__).parents[1], check=True)
    read(tmp_path / "back")


if __name__ == "__main__":
    read(sys.argv[1])
    os.mkdir(back := os.path.join(sys.argv[1], "back"))
    write(back)
