"""Calibration and thresholds of many labels, against the law that the labels were drawn from."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, log_expit, logit
from sklearn.metrics import f1_score

from polytomy.probability import (
    LabelScores,
    f1_thresholds,
    fit_label_calibrator,
    label_scores,
    make_label_folds,
)
from polytomy.probability.sigmoids import Regressions

INTERCEPTS = np.linspace(-8, -2, 120) + np.random.default_rng(0).normal(0, 0.3, 120)


def draw(n_rows, seed=0, link=lambda scores: 2 * scores):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n_rows, len(INTERCEPTS)))
    p = expit(link(scores) + INTERCEPTS)
    return scores, rng.random(p.shape) < p, p


def calibrate(scores, Y, kept=None):
    given = scores if kept is None else sparse.csr_array((scores[kept], kept.nonzero()), Y.shape)
    held_out = LabelScores.of(given, sparse.csr_array(Y), np.ones(len(Y))).condensed()
    return fit_label_calibrator(held_out, (Y.sum(axis=0) + 0.5) / (len(Y) + 1)), held_out


def excess_loss(p, log_odds):
    def loss(z):
        return -(p * log_expit(z) + (1 - p) * log_expit(-z)).sum()

    return loss(log_odds) / loss(logit(p)) - 1


def test_shrinking_beats_a_sigmoid_for_each_label():
    (scores, Y, _), (new, _, p) = draw(400), draw(2000, seed=1)
    ones, counts = np.ones(Y.size), np.full(120, 400)
    positives = Y.sum(axis=0)
    targets = np.where(Y, (positives + 1) / (positives + 2), 1 / (402 - positives))  # Platt's
    alone = Regressions(scores.T.ravel(), targets.T.ravel(), ones, ones, counts)
    slopes, intercepts = alone.fit(np.array([[1.0], [-3.0]]).repeat(120, 1), np.full(2, 1e-6))
    ours = excess_loss(p, calibrate(scores, Y)[0].log_odds(new))
    assert ours < min(0.02, 0.7 * excess_loss(p, slopes * new + intercepts))


def test_the_curve_follows_scores_that_are_not_linear_in_log_odds():
    scores, Y, p = draw(3000, link=lambda scores: 4 * np.tanh(scores))
    calibrator, _ = calibrate(scores, Y)
    straight = scores * calibrator.sigmoids.slopes + calibrator.sigmoids.intercepts
    assert excess_loss(p, calibrator.log_odds(scores)) < 0.8 * excess_loss(p, straight)
    np.testing.assert_allclose(calibrator.scores_at(calibrator.log_odds(scores[0])), scores[0])


def test_thresholds_come_near_the_best_possible_f1():
    (scores, Y, _), (new, truth, p) = draw(600), draw(5000, seed=1)
    calibrator, held_out = calibrate(scores, Y)
    ours = calibrator.log_odds(new) > f1_thresholds(calibrator, held_out)
    ranked = -np.sort(-p, axis=0)
    best = (2 * ranked.cumsum(axis=0) / (np.arange(1, 5001)[:, None] + p.sum(axis=0))).max(axis=0)
    assert f1_score(truth, ours, average="macro") > 0.93 * best.mean()


def test_candidates_calibrate_like_all_the_scores():
    scores, Y, p = draw(2000)
    kept = scores > 0.5
    calibrator, held_out = calibrate(scores, Y, kept)
    assert excess_loss(p[kept], calibrator.log_odds(scores[kept], kept.nonzero()[1])) < 0.01
    assert np.count_nonzero(held_out.scores == -np.inf) == np.count_nonzero(Y & ~kept)
    assert np.isfinite(f1_thresholds(calibrator, held_out)).all()


def test_gathering_keeps_each_labels_weight_and_mean_score(monkeypatch):
    monkeypatch.setattr(label_scores, "_WAITING_ENTRIES", 10_000)
    scores, Y, _ = draw(3000)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 3000)
    blocks = np.array_split(np.arange(3000), 30)
    parts = (LabelScores.of(scores[at], sparse.csr_array(Y[at]), weights[at]) for at in blocks)
    held_out = LabelScores.gathered(parts)
    assert len(held_out.labels) < Y.sum() + 60 * 120
    for values, expected in [(1, Y * 0 + 1), (held_out.scores, scores), (held_out.positive, Y)]:
        totals = np.bincount(held_out.labels, held_out.weights * values)
        np.testing.assert_allclose(totals, weights @ expected, atol=1e-8)


@pytest.mark.parametrize("size", [0.0, 1e-9, 1.0, 1e30])
@pytest.mark.parametrize("sign", [1, -1])
def test_perfect_and_useless_scores_give_a_sound_calibration(size, sign):
    Y = draw(100)[1]
    calibrator, held_out = calibrate(sign * size * (2.0 * Y - 1), Y)
    calibrator.validate()
    predicted = calibrator.log_odds(size * (2.0 * Y - 1)) > f1_thresholds(calibrator, held_out)
    if size and sign > 0:
        np.testing.assert_array_equal(predicted, Y)


def test_folds_spread_a_rare_label():
    Y = np.column_stack([np.arange(100) < 5, np.arange(100) % 2, np.arange(100) > 89]) > 0
    folds = make_label_folds(5, sparse.csr_array(Y))
    assert [Y[fold.test][:, [0, 2]].sum(axis=0).tolist() for fold in folds] == [[1, 2]] * 5
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(100))
    for fold in make_label_folds(3, sparse.csr_array(Y), groups=np.arange(100) // 10):
        assert not set(fold.test // 10) & set(np.flatnonzero(fold.train) // 10)


def test_low_candidates_are_thinned_and_keep_their_weight():
    rng = np.random.default_rng(0)
    scores, Y = rng.normal(size=(400, 500)), rng.random((400, 500)) < 0.01
    found = LabelScores.of(sparse.csr_array(scores), sparse.csr_array(Y), np.ones(400))
    assert len(found.labels) < Y.size / 3
    np.testing.assert_array_equal(np.sort(found.scores[found.positive]), np.sort(scores[Y]))
    np.testing.assert_allclose(np.bincount(found.labels, found.weights), 400, rtol=0.2)
    assert np.average(found.scores, weights=found.weights) == pytest.approx(0, abs=0.02)
