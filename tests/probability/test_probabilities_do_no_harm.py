"""Probabilities on few rows, heavy weights, copied rows and tied scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import multiclass
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from polytomy import (
    Codebook,
    CodebookClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    load,
    save,
)
from polytomy.decoding import Decoder
from polytomy.estimators.copies import find_originals
from polytomy.probability import Stages
from polytomy.probability.winners import with_winners_on_top

X, y = load_digits(return_X_y=True)
X = X / 16
X_test, y_test = X[1000:], y[1000:]
DESIGNS = ["ovo", "ovr", "tree", "dense_random"]
OPTIONS = [{}, {"calibration": "temperature"}, {"calibration": None}, {"coupling": None}]


def first_rows(counts):
    return np.concatenate([np.flatnonzero(y == label)[:n] for label, n in enumerate(counts)])


def calibrated(learner, codebook, **options):
    return CodebookClassifier(
        learner, codebook=codebook, probability=True, random_state=0, **options
    )


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("codebook", DESIGNS)
class TestEveryMethod:
    @pytest.mark.parametrize("counts", [[1, 1], [2, 2], [3, 3], [1, 6]], ids=str)
    def test_few_rows_keep_the_decoders_winner(self, codebook, options, counts):
        rows = first_rows(counts * 5)
        model = calibrated(LogisticRegression(), codebook, class_weight="balanced", **options)
        p = model.fit(X[rows], y[rows]).predict_proba(X_test[:200])
        plain = model.set_params(probability=False).fit(X[rows], y[rows]).predict(X_test[:200])
        assert_array_equal(p.argmax(axis=1), plain)
        assert_allclose(p.sum(axis=1), 1)

    def test_two_rows_balanced_against_many_beat_a_guess(self, codebook, options):
        rows = first_rows([2, 2] + [40] * 8)
        model = calibrated(LogisticRegression(), codebook, class_weight="balanced", **options)
        p = model.fit(X[rows], y[rows]).predict_proba(X_test)
        assert log_loss(y_test, p) < np.log(10) / 2

    def test_heavy_weights_change_nothing_but_the_learner(self, codebook, options):
        light = calibrated(RidgeClassifier(1), codebook, **options).fit(X[:100], y[:100])
        heavy = calibrated(RidgeClassifier(1000), codebook, **options)
        heavy.fit(X[:100], y[:100], sample_weight=np.full(100, 1000))
        assert_allclose(heavy.predict_proba(X[-50:]), light.predict_proba(X[-50:]), atol=1e-4)

    def test_copies_change_nothing_but_the_learner(self, codebook, options):
        rows = np.tile(np.arange(100), 3)
        learner = KNeighborsClassifier(1, algorithm="brute")
        once, thrice = (calibrated(learner, codebook, cv=2, **options) for _ in range(2))
        noisy = np.random.default_rng(0).normal(X[:100], 0.3)
        expected = once.fit(noisy, y[:100]).predict_proba(X[-20:])
        assert_allclose(thrice.fit(noisy[rows], y[rows]).predict_proba(X[-20:]), expected)


def test_a_clear_gain_on_few_rows_overrules_the_decoder():
    labels = np.repeat(np.arange(30), 6)
    evidence = 4 * np.eye(30)[labels] - 2
    evidence[:, 0] += 5  # so the decoder always answers 0
    code = Codebook.one_vs_rest(30).splits
    calibrator = Stages(code).fit(
        lambda reduce, _: [reduce(np.arange(180), evidence)], labels, None, Decoder(code)
    )
    assert_array_equal(calibrator.log_proba(evidence, Decoder(code)).argmax(axis=1), labels)


def test_a_winner_shares_the_probability_of_only_those_still_above_it():
    p = np.array([[0.5, 0.25, 0.1, 0.15], [0.4, 0.35, 0.2, 0.05], [0.1, 0.2, 0.6, 0.1]])
    expected = [[0.3, 0.25, 0.3, 0.15], [0.95 / 3] * 3 + [0.05], p[2]]
    assert_allclose(np.exp(with_winners_on_top(np.log(p.T), np.array([2, 2, 2]))).T, expected)


def test_a_saved_model_still_keeps_the_decoders_winner(tmp_path):
    rows = first_rows([2] * 10)
    model = calibrated(RidgeClassifier(), "tree").fit(X[rows], y[rows])
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X_test), model.predict_proba(X_test))


@pytest.mark.parametrize("calibration", ["auto", "temperature", None])
@pytest.mark.parametrize("codebook", DESIGNS)
def test_classes_of_one_row_get_about_their_share(codebook, calibration):
    rows = first_rows([10, 1] * 5)
    model = calibrated(SVC(), codebook, calibration=calibration)
    p = model.fit(X[rows], y[rows]).predict_proba(X_test)
    is_single = y_test % 2 == 1
    assert log_loss(y_test[is_single], p[is_single], labels=range(10)) < 1.1 * np.log(len(rows))
    # The cap is twice their share on the held-out rows, and these are other rows.
    assert p[~is_single, 1::2].sum(axis=1).mean() < 1.1 * 2 * 5 / len(rows)


def test_one_row_against_one_class_gets_about_its_share():
    rows = first_rows([30, 1])
    p = OneVsOneClassifier(SVC(), probability=True).fit(X[rows], y[rows]).predict_proba(X_test)
    assert p[y_test == 1, 1].mean() > 1 / 31 > p[y_test == 0, 1].mean() / 3


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)], ids=["number", "KFold"])
def test_oversampled_noise_is_not_believed(cv):
    random = np.random.default_rng(0)
    noise, labels = random.normal(size=(400, 5)), np.repeat([0, 1, 2], [120, 40, 40])
    rows = np.r_[0:200, random.integers(120, 200, 160)]
    model = OneVsOneClassifier(KNeighborsClassifier(1), probability=True, cv=cv)
    assert model.fit(noise[rows], labels[rows]).predict_proba(noise[200:]).max(axis=1).mean() < 0.5


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        sparse.csc_array,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).assign(word="same"),
        lambda X: [str(row) for row in X],
    ],
)
def test_copies_are_found_in_any_form_of_data(form):
    rows = np.r_[0:50, 0:50:2]
    assert_array_equal(find_originals(form(X[rows]), y[rows], None, None, False), rows)
    assert find_originals(form(X[:50]), y[:50], None, None, False) is None


def test_a_few_repeats_are_accidents_only_among_discrete_features():
    rows = np.r_[0:100, 0:3]
    assert find_originals(X[rows] > 0.5, y[rows], None, None, False) is None
    continuous = np.random.default_rng(0).normal(X[:100])
    assert_array_equal(find_originals(continuous[rows], y[rows], None, None, False), rows)


def test_copies_are_found_in_a_kernel():
    rows = np.r_[0:50, 0:50:2]
    assert_array_equal(find_originals(X[rows] @ X[rows].T, y[rows], None, None, True), rows)


@pytest.mark.parametrize("sharpness", [1, 100])
def test_natural_repeats_are_observations_of_their_own(sharpness):
    random = np.random.default_rng(0)
    truth = softmax(sharpness * random.normal(size=(12, 3)), axis=1)
    kinds = random.integers(12, size=1500)
    labels = (truth[kinds].cumsum(axis=1) < random.uniform(size=(1500, 1))).sum(axis=1)
    model = OneVsRestClassifier(RidgeClassifier(), probability=True).fit(np.eye(12)[kinds], labels)
    assert np.abs(model.predict_proba(np.eye(12)) - truth).mean() < 0.04


@pytest.mark.parametrize(("n_rows", "copies", "relabelled"), [(25, 20, 0.0), (300, 3, 0.05)])
def test_a_table_that_was_stacked_on_itself_beats_guessing(n_rows, copies, relabelled):
    random = np.random.default_rng(2)
    labels = np.arange(1300) % 5
    points = 0.7 * random.normal(size=(5, 8))[labels] + random.normal(size=(1300, 8))
    rows = np.tile(np.arange(n_rows), copies)
    noise = random.integers(5, size=len(rows))
    given = np.where(random.random(len(rows)) < relabelled, noise, labels[rows])
    model = OneVsOneClassifier(SVC(C=10), probability=True).fit(points[rows], given)
    assert log_loss(labels[300:], model.predict_proba(points[300:])) < np.log(5)


@pytest.mark.parametrize("options", [{}, {"probability": True, "calibration": None}], ids=str)
def test_among_equal_probabilities_the_larger_margin_wins(options):
    learner = SGDClassifier(loss="modified_huber", random_state=0)
    theirs = multiclass.OneVsRestClassifier(learner).fit(X[:200], y[:200])
    ours = OneVsRestClassifier(learner, **options).fit(X[:200], y[:200])
    assert np.sum((theirs.decision_function(X_test) > 1).sum(axis=1) != 1) > 50  # tied rows
    assert_array_equal(ours.predict(X_test), theirs.predict(X_test))
    assert_array_equal(ours.predict_proba(X_test).argmax(axis=1), theirs.predict(X_test))


def test_logistic_margins_stay_log_odds_where_probabilities_round_to_one():
    bare, piped = (
        OneVsOneClassifier(learner, probability=True, calibration=None, engine="generic")
        .fit(X[:60], y[:60] % 3)
        .predict_log_proba(100 * X[:20])
        for learner in (LogisticRegression(), make_pipeline(LogisticRegression()))
    )
    assert_allclose(piped, bare, atol=1e-5)


@pytest.mark.parametrize("counts", [[60, 30], [60, 50, 40, 30]], ids=str)
@pytest.mark.parametrize("kind", [OneVsOneClassifier, OneVsRestClassifier])
@pytest.mark.parametrize("learner", [SVC(C=1e-3), RidgeClassifier(alpha=1e5)], ids=["svc", "ridge"])
def test_scores_that_huddle_around_an_intercept_are_still_read(learner, kind, counts):
    rows, known = first_rows(counts), y_test < len(counts)
    models = kind(learner, probability=True), CalibratedClassifierCV(learner, ensemble=False)
    ours, theirs = (
        log_loss(y_test[known], model.fit(X[rows], y[rows]).predict_proba(X_test[known]))
        for model in models
    )
    assert ours < min(1.2 * theirs, np.log(len(counts)) / 2)


@pytest.mark.parametrize("kind", [OneVsOneClassifier, OneVsRestClassifier])
def test_one_huge_cell_does_not_flatten_the_probabilities(kind):
    dirty = X[:300].copy()
    dirty[7, 20] = 1e10
    plain = kind(RidgeClassifier()).fit(dirty, y[:300])
    model = kind(RidgeClassifier(), probability=True).fit(dirty, y[:300])
    assert model.score(X_test, y_test) > plain.score(X_test, y_test) - 0.05
    assert log_loss(y_test, model.predict_proba(X_test)) < 1


def test_margins_far_beyond_those_seen_are_no_surer():
    model = OneVsRestClassifier(RidgeClassifier(), probability=True).fit(X[:300], y[:300])
    assert_allclose(
        *(model.predict_log_proba(size * X_test[:20]) for size in (1e6, 1e7)), atol=1e-9
    )
    assert model.predict_log_proba(1e6 * X_test[:20]).min() > -300


def test_labels_are_read_from_scores_that_huddle_around_an_intercept():
    Y, truth = np.eye(10, dtype=int)[y[:100]], np.eye(10, dtype=int)[y_test].ravel()
    ours = OneVsRestClassifier(SVC(C=0.001), probability=True).fit(X[:100], Y)
    theirs = multiclass.OneVsRestClassifier(CalibratedClassifierCV(SVC(C=0.001))).fit(X[:100], Y)
    loss, rival = (log_loss(truth, model.predict_proba(X_test).ravel()) for model in (ours, theirs))
    assert loss < rival
