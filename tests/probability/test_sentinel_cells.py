"""Cells such as -9999 give margins that are huge, and as often wrong as right."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import log_loss

from polytomy import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from polytomy.probability.sigmoids import Regressions, trusted_limit


def with_sentinels(n_classes, value):
    """Training and test rows. Most sentinels are alone in their feature, so no fold learns them."""
    X, y = make_blobs(900, 40, centers=n_classes, cluster_std=4, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.002] = value
    return X[:300], y[:300], X[300:], y[300:]


@pytest.mark.parametrize("value", [-9999, 2**31 - 1])
@pytest.mark.parametrize(
    ("kind", "n_classes"),
    [
        (OneVsOneClassifier, 2),
        (OneVsOneClassifier, 6),
        (OneVsRestClassifier, 6),
        (OutputCodeClassifier, 6),
    ],
)
def test_classes_are_predicted_as_well_as_without_probabilities(kind, n_classes, value):
    X, y, X_test, y_test = with_sentinels(n_classes, value)
    plain = kind(RidgeClassifier(), random_state=0).fit(X, y)
    model = kind(RidgeClassifier(), probability=True, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > plain.score(X_test, y_test) - 0.02
    assert log_loss(y_test, model.predict_proba(X_test)) < np.log(n_classes) / 4


@pytest.mark.parametrize("calibration", ["ensemble", "refit"])
def test_labels_get_far_better_probabilities_than_their_shares(calibration):
    X, y, X_test, y_test = with_sentinels(6, 2**31 - 1)
    Y, truth = np.eye(6, dtype=int)[y], np.eye(6, dtype=int)[y_test].ravel()
    model = OneVsRestClassifier(RidgeClassifier(), probability=True, calibration=calibration)
    loss = log_loss(truth, model.fit(X, Y).predict_proba(X_test).ravel())
    assert loss < log_loss(truth, np.full(len(truth), 1 / 6)) / 3


def test_a_few_gross_errors_leave_true_log_odds_unlimited():
    rng = np.random.default_rng(0)
    x, ones = rng.laplace(size=1000), np.ones(1000)
    positive = rng.logistic(size=1000) < x
    x[:2], positive[:2] = 8, False
    assert trusted_limit(Regressions(x, positive, ones, ones, np.array([1000]))) > x.max()
