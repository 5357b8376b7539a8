"""Small seeded problems, and the learners and designs that contract tests run over."""

import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from polytomy.codebooks import DESIGNS

ALL_DESIGNS = [name for name in DESIGNS if name not in ("ovr", "ovo")]


def logistic(C, **params):
    """A `LogisticRegression` whose penalty is given as the installed scikit-learn prefers."""
    has_alpha = hasattr(LogisticRegression(), "alpha")
    return LogisticRegression(**({"alpha": 1 / C} if has_alpha else {"C": C}), **params)


def shared_learners():
    """One for each shared engine's solver, tight enough to compare margins."""
    return [
        SVC(tol=1e-7),
        LogisticRegression(tol=1e-9, max_iter=1000),
        LinearSVC(tol=1e-9, max_iter=100_000),
        RidgeClassifier(),
    ]


def blobs(n_classes=4, rows=20, features=3, spread=1.0, seed=0):
    """Overlapping classes of unequal size, in shuffled order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(n_classes), rows + np.arange(n_classes) % 5))
    centres = 2 * rng.normal(size=(n_classes, features))
    return centres[y] + spread * rng.normal(size=(len(y), features)), y


def import_lightgbm():
    try:
        return pytest.importorskip("lightgbm")
    except OSError:
        pytest.skip("LightGBM needs the system's OpenMP library")


def python(code, **environment):
    """What a new process prints."""
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def name_of(value):
    return type(value).__name__ if hasattr(value, "fit") else None


class Recorder(ClassifierMixin, BaseEstimator):
    """Keeps what it was fitted on, and counts fits."""

    fits = 0

    def fit(self, X, y, sample_weight=None, **params):
        type(self).fits += 1
        self.X_, self.y_, self.weights_, self.params_ = X, y, sample_weight, params
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        self.asked_ = X
        return np.ones(X.shape[0] if hasattr(X, "shape") else len(X), dtype=int)


class LabelsOnly(ClassifierMixin, BaseEstimator):
    """The nearer class mean, with neither margins nor probabilities."""

    def fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.means_ = np.array([np.average(X, 0, weights * (y == side)) for side in (0, 1)])
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return ((X[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)


class Troubled(LabelsOnly):
    def fit(self, X, y):
        warnings.warn("uneasy", RuntimeWarning, stacklevel=1)
        if X.max() > 100:
            raise FloatingPointError("too large")
        return super().fit(X, y)
