"""Leaving rows unanswered."""

import numpy as np
import pytest
from samples import blobs, logistic
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polytomy import (
    LabelTreeClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    confidence,
    confidence_cutoff,
    predict_if_sure,
)
from polytomy.estimators.abstention import lowest_cutoff

X, y = blobs(6, rows=400, features=4, spread=1.2)
TRAIN, TUNE, TEST = np.flatnonzero(y[:400] < 5), slice(400, 1400), slice(1400, None)


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(SVC()),
        OneVsRestClassifier(logistic(1)),
        OneVsOneClassifier(SVC(), probability=True),
        OutputCodeClassifier(SVC(), random_state=0),
        LabelTreeClassifier(SVC(), arity=2, leaf_size=2),
        make_pipeline(StandardScaler(), OneVsRestClassifier(SVC())),
    ],
    ids=repr,
)
def test_new_rows_meet_the_error_rate_with_an_unknown_class_among_them(model):
    predicted = model.fit(X[TRAIN], y[TRAIN]).predict(X[TEST])
    is_wrong = predicted != y[TEST]
    rate = 0.6 * is_wrong.mean()
    answers = predict_if_sure(model, X[TEST], confidence_cutoff(model, X[TUNE], y[TUNE], rate))
    np.testing.assert_array_equal(answers.data, predicted)
    assert is_wrong[~answers.mask].mean() == pytest.approx(rate, abs=0.04)
    assert roc_auc_score(~is_wrong, confidence(model, X[TEST])) > 0.65


def test_confidence_is_a_smooth_minimum_of_the_winners_margins():
    model = OneVsRestClassifier(logistic(100)).fit(X, y).set_params(decoding="loss_based")
    margins = model.column_scores(X) * (2 * np.eye(6)[model.predict(X)] - 1)
    loss = np.linalg.norm(np.maximum(1 - margins, 0), 4, axis=1)
    assert 0 < np.mean(loss > 0) < 1
    np.testing.assert_allclose(confidence(model, X), np.where(loss, 1 - loss, margins.min(axis=1)))


def test_the_rate_is_met_on_average_with_few_rows():
    rng, rates = np.random.default_rng(0), []
    for _ in range(300):
        scores = rng.random(200)
        cutoff = lowest_cutoff(scores, rng.random(200) < 0.5 * (1 - scores) ** 2, 0.1)
        rates.append((1 - max(cutoff, 0)) ** 2 / 6)  # the true error above the cut-off
    assert 0.085 < np.mean(rates) < 0.105


def test_equal_scores_are_answered_together():
    scores, is_wrong = np.repeat([2.0, 1.0], 20), np.arange(40) >= 30
    assert lowest_cutoff(scores, is_wrong, 0.1) == 1.5
    assert lowest_cutoff(scores, is_wrong, 0.3) == -np.inf
    with pytest.raises(ValueError, match=r"the lowest that these 40 rows can show is 0\.048"):
        lowest_cutoff(scores, is_wrong, 0.01)


def test_bad_arguments_are_refused():
    model = OneVsRestClassifier(RidgeClassifier()).fit(X, y)
    with pytest.raises(ValueError, match="between 0 and 1"):
        confidence_cutoff(model, X, y, 5)
    with pytest.raises(ValueError, match="and y has 3"):
        confidence_cutoff(model, X, y[:3], 0.1)
    with pytest.raises(ValueError, match=r"y has '0', .* and it predicts 0"):
        confidence_cutoff(model, X, y.astype(str), 0.1)
    with pytest.raises(ValueError, match="cutoff must be a number"):
        predict_if_sure(model, X, np.nan)
    with pytest.raises(TypeError, match="one of polytomy's"):
        confidence(RidgeClassifier().fit(X, y), X)
    with pytest.raises(ValueError, match="one class per row"):
        confidence(model.fit(X, X > 0), X)
