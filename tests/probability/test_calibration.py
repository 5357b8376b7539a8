"""The calibrator alone, on evidence simulated from known class probabilities."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles.ternary import DESIGNS, consistent, one_vs_one, one_vs_rest
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

from polytomy import Codebook, couple
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.decoding import Decoder
from polytomy.probability import Calibrator, Stages, stages
from polytomy.probability.row_temperature import RowTemperature

pytestmark = pytest.mark.filterwarnings(
    "error",
    "ignore:.*`iprint` options:DeprecationWarning",  # from scikit-learn 1.6, as the reference
)
PAIR = np.array([[-1], [1]])
METHODS = [
    *[(design, "auto", "auto") for design in DESIGNS],
    ("ovo", "hastie_tibshirani", None),
    ("ovo", "wu_lin_weng", "temperature"),
    ("ovo", "price", "multinomial"),
    ("ovo", None, "multinomial"),
    ("ovr", None, "multinomial"),
    ("ovr", "normalize", None),
    ("tree", "bradley_terry", "temperature"),
]


def simulate(matrix, n_rows, seed=0):
    """True class probabilities, labels drawn from them, and each column's true log-odds."""
    random = np.random.default_rng(seed)
    p = softmax(2 * random.normal(size=(n_rows, len(matrix))), axis=1)
    labels = (p.cumsum(axis=1) < random.uniform(size=(n_rows, 1))).sum(axis=1)
    return p, labels, logit(consistent(p, matrix))


class WithDecoder(Calibrator):
    def log_proba(self, evidence):
        return super().log_proba(evidence, Decoder(self.code))


def fit(matrix, evidence, labels, weights=None, rows=None, **options):
    rows = np.arange(len(labels)) if rows is None else rows
    blocks = [block for block in np.array_split(rows, 3) if len(block)]
    code = CodeMatrix.from_dense(matrix)
    calibrator = Stages(code, **options).fit(
        lambda reduce, wanted: [
            reduce(rows, np.asfortranarray(evidence[rows]))
            for rows in (block[wanted[block]] for block in blocks)
        ],
        labels,
        weights,
        Decoder(code),
    )
    calibrator.validate()
    return WithDecoder(**vars(calibrator))


def divergence(p, log_q):
    return (p * (np.log(p) - log_q)).sum(axis=1).mean()


@pytest.mark.parametrize(("design", "coupling", "calibration"), METHODS)
class TestEveryMethod:
    @pytest.fixture(autouse=True)
    def _stages(self, design, coupling, calibration):
        self.matrix = matrix = DESIGNS[design](4)
        self.fit = lambda *data, **more: fit(
            matrix, *data, coupling=coupling, calibration=calibration, **more
        )

    def test_the_truth_is_recovered_from_distorted_columns(self):
        p, labels, log_odds = simulate(self.matrix, 4000)
        random = np.random.default_rng(1)
        slopes, shifts = random.uniform(0.5, 2, (2, self.matrix.shape[1]))
        evidence = (slopes * log_odds + shifts - 1).astype(np.float32)
        log_q = self.fit(evidence, labels).log_proba(evidence)
        assert divergence(p, log_q) < 0.05  # the class shares alone are at 0.6

    def test_the_scale_of_margins_does_not_matter(self):
        _, labels, evidence = simulate(self.matrix, 100)
        expected = self.fit(evidence, labels).log_proba(evidence)
        for scaled in (1e-4 * evidence, 1e3 * evidence):
            assert_allclose(self.fit(scaled, labels).log_proba(scaled), expected, atol=1e-6)

    def test_the_scale_of_weights_does_not_matter(self):
        _, labels, evidence = simulate(self.matrix, 100)
        uneven = np.random.default_rng(2).integers(0, 4, 100)
        for weights, unit in ((None, np.ones(100)), (uneven, uneven)):
            expected = self.fit(evidence, labels, weights).log_proba(evidence)
            for scale in (1e-200, 1000, 1e200):
                scaled = self.fit(evidence, labels, scale * unit).log_proba(evidence)
                assert_allclose(scaled, expected, atol=1e-6)

    def test_misleading_held_out_rows_do_not_reverse_the_scores(self):
        _, labels, log_odds = simulate(self.matrix, 500)
        log_p = self.fit(-log_odds, labels).log_proba(3.0 * np.vstack([self.matrix, -self.matrix]))
        assert np.all(log_p[:4].diagonal() > log_p[4:].diagonal() - 0.01)  # flat, at worst

    def test_a_row_held_out_twice_counts_once(self):
        _, labels, evidence = simulate(self.matrix, 100)
        twice = self.fit(evidence, labels, rows=np.r_[0:100, 0:40]).log_proba(evidence)
        assert_allclose(twice, self.fit(evidence, labels).log_proba(evidence), atol=1e-7)

    @pytest.mark.parametrize("own_probabilities", [False, True])
    def test_extreme_evidence_gives_probabilities(self, own_probabilities):
        _, labels, evidence = simulate(self.matrix, 60)
        calibrator = self.fit(evidence, labels, own_probabilities=own_probabilities)
        extreme = np.random.default_rng(3).choice([-1e30, -1000, 0, 708], evidence.shape)
        extreme[0] = -1000
        p = np.exp(calibrator.log_proba(extreme.astype(np.float32)))
        assert p.dtype == np.float64
        assert np.all(p > 0)
        assert_allclose(p.sum(axis=1), 1)

    @pytest.mark.parametrize("size", [1.0, 708.0])
    def test_bare_labels_are_softened_to_their_error_rate(self, size):
        _, labels, log_odds = simulate(self.matrix, 2000)
        evidence = size * np.sign(log_odds)
        p = np.exp(self.fit(evidence, labels, own_probabilities=size > 1).log_proba(evidence))
        if size == 1 or self.fit(evidence, labels).second_stage:  # else nothing is fitted
            assert p.max(axis=1).mean() == pytest.approx(np.mean(p.argmax(1) == labels), abs=0.08)

    def test_without_held_out_rows_the_scores_keep_their_order(self):
        codes = self.matrix.astype(float)
        calibrator = self.fit(codes, np.arange(4), rows=np.arange(0))
        assert_array_equal(calibrator.log_proba(codes).argmax(axis=1), np.arange(4))

    def test_constant_evidence_gives_about_the_class_shares(self):
        labels = np.repeat(np.arange(4), [400, 300, 200, 100])
        evidence = np.zeros((1000, self.matrix.shape[1]))
        p = np.exp(self.fit(evidence, labels).log_proba(evidence[:1]))
        assert_allclose(p[0], [0.4, 0.3, 0.2, 0.1], atol=0.03)

    def test_a_row_does_not_depend_on_its_batch_or_on_pickling(self):
        _, labels, evidence = simulate(self.matrix, 50)
        calibrator = self.fit(evidence, labels)
        together = calibrator.log_proba(evidence)
        copy = pickle.loads(pickle.dumps(calibrator))
        assert_allclose(np.vstack([copy.log_proba(row[None]) for row in evidence]), together, 1e-7)


def test_with_many_rows_two_classes_get_platts_sigmoid():
    _, labels, log_odds = simulate(PAIR, 20_000)
    margins = 0.3 * log_odds + 0.4
    expected = LogisticRegression(tol=1e-8).fit(margins, labels).predict_proba(margins)
    assert_allclose(np.exp(fit(PAIR, margins, labels).log_proba(margins)), expected, atol=0.005)


def test_with_many_rows_the_textbook_form_is_a_logistic_regression_on_the_scores():
    random = np.random.default_rng(0)
    p, labels, _ = simulate(one_vs_rest(3), 20_000)
    scores = np.log(p) @ (np.eye(3) + random.uniform(-0.4, 0.4, (3, 3))) + 1
    expected = LogisticRegression(tol=1e-8).fit(scores, labels).predict_proba(scores)
    calibrator = fit(one_vs_rest(3), scores, labels, coupling=None, calibration="multinomial")
    assert np.abs(np.exp(calibrator.log_proba(scores)) - expected).mean() < 0.003


def test_misleading_held_out_rows_do_not_reverse_a_margin():
    _, labels, log_odds = simulate(PAIR, 500)
    log_p = fit(PAIR, -log_odds, labels).log_proba(np.linspace(-5, 5, 11)[:, None])
    assert np.all(np.diff(log_p[:, 1]) > 0)


def test_weights_move_the_probabilities_as_a_change_of_prior_would():
    p, labels, evidence = simulate(one_vs_one(3), 5000)
    factors = np.array([5.0, 1, 1])
    tilted = p * factors / (p @ factors)[:, None]
    for weights in (factors[labels], factors[labels] / 1e6):
        log_q = fit(one_vs_one(3), evidence, labels, weights).log_proba(evidence)
        assert divergence(tilted, log_q) < 0.005


def test_a_class_without_held_out_rows_can_still_win():
    matrix = one_vs_one(4)
    _, labels, evidence = simulate(matrix[:3, [0, 1, 3]], 300)
    evidence = np.insert(evidence, [2, 3, 3], 3.0, axis=1)  # all beat the last class
    calibrator = fit(matrix, evidence, np.append(labels, 3), rows=np.arange(300))
    assert calibrator.log_proba(3.0 * matrix[3:]).argmax() == 3


def test_pure_coupling_of_own_probabilities_scores_nothing_and_weights_pairs_by_size():
    matrix, labels = one_vs_one(3), np.repeat([0, 1, 2], [5, 20, 100])
    pure = Stages(CodeMatrix.from_dense(matrix), "hastie_tibshirani", None, own_probabilities=True)
    r = np.array([[0.9, 0.4, 0.7]])
    assert not pure.needs_folds
    expected = couple(r, matrix, "hastie_tibshirani", weights=[25, 105, 120])
    decoder = Decoder(pure.code)
    assert_allclose(
        np.exp(pure.fit(None, labels, None, decoder).log_proba(logit(r), decoder)), expected
    )


def test_past_its_memory_limit_calibration_samples_the_rows(monkeypatch):
    monkeypatch.setattr(stages, "_MAX_NUMBERS", 4 * 1000)
    p, labels, evidence = simulate(one_vs_one(4), 20_000)
    sampled = fit(one_vs_one(4), evidence / 3, labels).log_proba(evidence / 3)
    monkeypatch.undo()
    whole = fit(one_vs_one(4), evidence / 3, labels).log_proba(evidence / 3)
    assert divergence(p, whole) < divergence(p, sampled) < 0.02


def test_memory_is_far_below_rows_times_pairs():
    g, labels = 120, np.arange(2400) % 120
    plus, minus = np.triu_indices(g, 1)

    def held_out(reduce):
        for rows in np.split(np.arange(2400), 75):
            scores = np.random.default_rng(rows[0]).normal(size=(g, 32))
            scores[labels[rows], np.arange(32)] += 3
            yield reduce(rows, (scores[plus] - scores[minus]).T)

    tracemalloc.start()
    code = Codebook.one_vs_one(g).splits
    Stages(code).fit(lambda reduce, _: list(held_out(reduce)), labels, None, Decoder(code))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2400 * len(plus) * 8 / 3


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (one_vs_one(3), {"calibration": "isotonic"}, "Unknown calibration 'isotonic'"),
        (one_vs_one(3), {"coupling": "platt"}, "Unknown coupling 'platt'"),
        (one_vs_one(3), {"coupling": "normalize"}, "needs a one-vs-rest codebook"),
        (one_vs_rest(3), {"coupling": "wu_lin_weng"}, "needs a one-vs-one codebook"),
        (one_vs_one(3), {"coupling": None, "calibration": None}, "needs calibration='multinomial'"),
        (one_vs_one(60), {"coupling": None}, "106,200 weights .* limit of 100,000"),
    ],
)
def test_an_unsuitable_method_is_refused_at_once(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        Stages(CodeMatrix.from_dense(matrix), **options)


def test_a_damaged_calibrator_is_refused():
    _, labels, evidence = simulate(one_vs_one(4), 50)
    good = fit(one_vs_one(4), evidence, labels)
    stage, sigmoids = good.second_stage, good.sigmoids
    for change in [
        {"code": CodeMatrix.from_dense(one_vs_rest(4))},
        {"code": None},
        {"coupling": "normalize"},
        {"coupling": "price"},
        {"coupling": None},
        {"coupling": np.zeros(2)},
        {"column_weights": np.zeros(6)},
        {"row_temperature": stage},
        {"row_temperature": RowTemperature(np.ones(2), np.ones(3))},
        {"second_stage": None},
        {"second_stage": sigmoids},
        {"second_stage": replace(stage, basis=stage.basis[1:])},
        {"second_stage": replace(stage, intercepts=stage.intercepts * np.nan)},
        {"sigmoids": replace(sigmoids, slopes=sigmoids.slopes[1:])},
        {"sigmoids": replace(sigmoids, limit="1")},
    ]:
        with pytest.raises(ValueError, match="inconsistent"):
            replace(good, **change).validate()


def test_sampling_keeps_a_rare_class_and_its_weight(monkeypatch):
    monkeypatch.setattr(stages, "_MAX_NUMBERS", 3 * 600)
    labels = np.repeat([0, 1, 2], [20_000, 5000, 3])
    balanced = (len(labels) / 3 / np.bincount(labels))[labels]
    evidence = np.zeros((len(labels), 3))
    log_p = fit(one_vs_one(3), evidence, labels, balanced).log_proba(evidence[:1])
    assert_allclose(np.exp(log_p), 1 / 3, atol=0.03)  # three rows say little


def test_the_default_learns_that_strong_rows_overstate_their_case():
    p, labels, log_odds = simulate(one_vs_one(8), 4000)
    evidence = log_odds * np.where(np.arange(4000) % 2, 1, 4)[:, None]
    default = fit(one_vs_one(8), evidence, labels).log_proba(evidence)
    constant = fit(one_vs_one(8), evidence, labels, coupling="wu_lin_weng").log_proba(evidence)
    assert divergence(p, default) < 0.6 * divergence(p, constant)


def test_freedoms_that_only_fit_noise_mostly_give_way_to_the_temperature():
    freed = []
    for seed in range(20):
        _, labels, evidence = simulate(one_vs_rest(6), 120, seed)
        calibrator = fit(one_vs_rest(6), evidence, labels)
        stage = calibrator.second_stage
        groups = stage.intercepts, stage.own_slopes, stage.mixing
        freed.append(
            [calibrator.row_temperature is not None, *(np.any(np.abs(g) > 1e-6) for g in groups)]
        )
    assert np.all(np.mean(freed, axis=0) <= 0.5)


def test_one_wild_margin_does_not_spoil_the_rest():
    p, labels, evidence = simulate(one_vs_one(3), 2000)
    wild = evidence.copy()
    wild[0] *= -1e6
    assert divergence(p, fit(one_vs_one(3), wild, labels).log_proba(evidence)) < 0.05
