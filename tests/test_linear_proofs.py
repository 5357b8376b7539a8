"""On dirty data a linear fit is at its optimum, or warns; and it is never worse than a constant."""

import warnings

import numpy as np
import pytest
from dirty_data import dirty
from oracles.linear import minimum, objective
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC

from polytomy import CodebookClassifier

# For each: the learner with a given C, its loss, and whether it penalises its intercept.
LEARNERS = {
    "logistic": (lambda C: LogisticRegression(C=C), "logistic", False),
    "liblinear": (lambda C: LogisticRegression(C=C, solver="liblinear"), "logistic", True),
    "squared hinge": (lambda C: LinearSVC(C=C), "squared_hinge", True),
    "hinge": (lambda C: LinearSVC(C=C, loss="hinge"), "hinge", True),
    "ridge": (lambda C: RidgeClassifier(alpha=0.5 / C), "squared", False),
}
# Rows, features, classes and density. All but the first are too large to be solved as tiny jobs.
SHAPES = {
    "tiny": (90, 5, 3, 1.0),
    "tall": (2400, 15, 6, 1.0),
    "square": (600, 60, 6, 1.0),
    "wide": (80, 320, 8, 1.0),
    "sparse tall": (3000, 100, 7, 0.1),
    "sparse wide": (200, 800, 12, 0.11),
}


def excesses(name, shape, seed):
    """Whether the fit warned, and for two columns how far the objective is above its minimum: as a
    share of that minimum, and of its gain over the constant model.
    """
    make, loss, penalises = LEARNERS[name]
    X, y, weights, C, _ = dirty(seed, *SHAPES[shape])
    model = CodebookClassifier(make(C), codebook=["ovr", "ovo"][seed % 2], engine="shared")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y, weights)
    assert {warning.category for warning in caught} <= {ConvergenceWarning, FutureWarning}
    X = np.column_stack([np.ones(len(y)), sparse.csr_array(X).toarray()])
    coef = np.column_stack([model.intercept_, sparse.csr_array(model.coef_).toarray()])
    penalty = np.append(float(penalises), np.ones(X.shape[1] - 1))
    shares = []
    for column in (0, len(coef) - 1):
        signs = model.codebook_.splits.column(column)[y]
        signed = (signs[:, None] * X)[signs != 0]
        costs = C * (np.ones(len(y)) if weights is None else weights)[signs != 0]
        value = objective(loss, signed @ coef[column], costs, penalty * coef[column])
        least = minimum(loss, signed, costs, penalty)
        constant = minimum(loss, signed[:, :1], costs, penalty[:1])
        gain = max(constant - least, 1e-7 * least)
        shares.append([(value - least) / least, (value - least) / gain])
    return any(warning.category is ConvergenceWarning for warning in caught), np.array(shares)
