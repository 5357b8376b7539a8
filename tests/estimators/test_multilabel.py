"""Probabilities, thresholds, weights and updates of multilabel models."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import LabelsOnly, Recorder, logistic, name_of
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import polytomy
from polytomy import LabelTreeClassifier, OneVsRestClassifier
from polytomy.estimators import label_folds
from polytomy.probability import label_scores

NAMES = np.array(list("abcdefgh"), dtype=object)


def draw(n_rows, seed):
    """Rows, their labels, and the true probabilities. Later labels are rarer."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    p = expit(X @ np.random.default_rng(0).normal(size=(5, 8)) - np.linspace(0, 4, 8))
    return X, (rng.random(p.shape) < p).astype(int), p


(X, Y, _), (X_new, Y_new, P_new) = draw(300, 1), draw(1500, 2)


def tags(Y):
    return [set(NAMES[: Y.shape[1]][row > 0]) for row in Y]


def ovr(learner=None, **options):
    return OneVsRestClassifier(RidgeClassifier() if learner is None else learner, **options)


def tree(learner=None, **options):
    return LabelTreeClassifier(learner or RidgeClassifier(), arity=2, leaf_size=2, **options)


def loss(p):
    return -np.log(np.where(Y_new, p, 1 - p)).mean()


def scores_of(model, X):
    return getattr(model, "predict_proba", model.decision_function)(X)


@pytest.mark.parametrize(
    "learner",
    [LinearSVC(), SVC(), GaussianNB(), make_pipeline(StandardScaler(), RidgeClassifier())],
    ids=name_of,
)
def test_probabilities_come_near_the_true_ones(learner):
    model = ovr(learner, probability=True).fit(X, Y)
    p = model.predict_proba(X_new)
    assert loss(p) < loss(P_new) + (0.07 if isinstance(learner, SVC) else 0.03)
    assert_array_equal(model.predict(X_new), p > 0.5)
    assert_allclose(model.decision_function(X_new), logit(p), atol=1e-6)
    model.set_params(calibration="refit").fit(X, Y)
    assert_allclose(model.column_scores(X_new), ovr(learner).fit(X, Y).column_scores(X_new))


def test_calibration_is_out_of_fold_even_with_copied_rows():
    noise = np.random.default_rng(0).normal(size=X.shape)
    model = ovr(KNeighborsClassifier(1), probability=True).fit(
        np.tile(noise, (2, 1)), np.tile(Y, (2, 1))
    )
    assert np.abs(model.predict_proba(X_new) - Y.mean(axis=0)).mean() < 0.04


def test_engines_and_block_sizes_agree(monkeypatch):
    expected = ovr(probability=True, engine="generic").fit(X, Y).predict_proba(X_new)
    monkeypatch.setattr(label_folds, "_PIECE", 200)
    assert_allclose(ovr(probability=True).fit(X, Y).predict_proba(X_new), expected, atol=0.01)


@pytest.mark.parametrize("learner", [LinearSVC(), SVC(), GaussianNB(), LabelsOnly()], ids=name_of)
@pytest.mark.filterwarnings("ignore:Label", "ignore::RuntimeWarning")
@pytest.mark.parametrize("n_rows", [3, 40])
def test_labels_of_one_row_or_none_get_sound_probabilities(learner, n_rows, tmp_path):
    dirty = np.column_stack([Y[:n_rows, :2], np.eye(n_rows)[:, :2], np.zeros(n_rows)])
    model = ovr(learner, probability=True, threshold="f1").fit(X[:n_rows], dirty)
    p = model.predict_proba(X)
    assert np.all((p >= 0) & (p <= 1))
    assert not p[:, -1].any()
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), p > model.thresholds_)


def test_calibration_follows_the_weights_but_not_their_scale():
    weights, learner = np.where(Y[:, 0], 5.0, 1.0), GaussianNB()
    first, second = (
        ovr(learner, probability=True).fit(X, Y, scale * weights).predict_proba(X)
        for scale in (1, 1e6)
    )
    assert_allclose(first, second, atol=1e-6)
    assert weights @ first[:, 0] == pytest.approx(weights @ Y[:, 0], rel=0.05)


def test_only_our_own_folds_are_averaged_by_default():
    def coef(**options):
        return ovr(probability=True, **options).fit(X, Y).coef_

    assert_array_equal(coef(), coef(calibration="ensemble"))
    assert_allclose(coef(engine="generic"), coef(), atol=1e-8)
    assert_allclose(coef(cv=KFold(3)), ovr().fit(X, Y).coef_)
    assert not np.allclose(coef(), ovr().fit(X, Y).coef_)


def test_an_ensemble_is_the_mean_of_its_folds():
    rare = np.column_stack([Y, np.arange(300) == 0])
    model = ovr(probability=True, calibration="ensemble", cv=KFold(3)).fit(X, rare)
    folds = [ovr().fit(X[rows], Y[rows]).coef_ for rows, _ in KFold(3).split(X)]
    assert_allclose(model.coef_[:8], np.mean(folds, axis=0))
    assert_allclose(model.coef_[8], RidgeClassifier().fit(X, rare[:, 8]).coef_.ravel())
    assert loss(model.predict_proba(X_new)[:, :8]) < loss(P_new) + 0.03


@pytest.mark.parametrize("kind", [ovr, tree])
@pytest.mark.parametrize("probability", [False, True])
def test_f1_thresholds_raise_macro_f1(kind, probability, tmp_path):
    model = kind(probability=probability, threshold="f1").fit(X, Y)
    polytomy.save(model, tmp_path / "model")
    predicted = polytomy.load(tmp_path / "model").predict(X_new)
    assert_array_equal(predicted, scores_of(model, X_new) > model.thresholds_)
    plain = kind().fit(X, Y).predict(X_new)
    assert (
        f1_score(Y_new, predicted, average="macro") > f1_score(Y_new, plain, average="macro") + 0.03
    )
    _, scores = model.predict_top(X_new, 2)
    assert_allclose(scores, -np.sort(-scores_of(model, X_new))[:, :2])


@pytest.mark.parametrize(
    "model", [ovr(), ovr(logistic(1)), ovr(probability=True), tree()], ids=repr
)
def test_thresholds_and_min_labels_change_after_fitting(model):
    scores, each = scores_of(model.fit(X, tags(Y)), X_new), np.linspace(0.1, 0.8, 8)
    usual = np.full(8, 0.5 * hasattr(model, "predict_proba"))
    for threshold, cutoffs in [
        (0.3, 0.3),
        (each, each),
        (pd.Series(each, NAMES)[::-1], each),
        ({"b": 0.2}, np.where(NAMES == "b", 0.2, usual)),
    ]:
        assert model.set_params(threshold=threshold).predict(X_new) == tags(scores > cutoffs)
        assert_allclose(model.thresholds_, cutoffs)
    model.set_params(threshold=0.4, min_labels=2)
    assert model.predict(X_new) == tags((scores > 0.4) | (scores >= np.sort(scores)[:, [-2]]))
    with pytest.raises(ValueError, match="fit the model again"):
        model.set_params(threshold="f1").predict(X)


def test_no_threshold_changes_a_constant_label():
    with pytest.warns(UserWarning, match="Label 8, not 9"):
        model = ovr(logistic(1)).fit(X, np.column_stack([Y, np.ones(300), np.zeros(300)]))
    for options in ({"threshold": 0}, {"threshold": 1}, {"min_labels": 99}):
        assert np.all(model.set_params(**options).predict(X)[:, 8:] == [1, 0])


@pytest.mark.parametrize(
    "learner",
    [
        FixedThresholdClassifier(logistic(1), threshold=0.2),
        FixedThresholdClassifier(KNeighborsClassifier(), threshold=0.4),
        make_pipeline(StandardScaler(), FixedThresholdClassifier(LinearSVC(), threshold=-0.5)),
        TunedThresholdClassifierCV(GaussianNB(), cv=2, thresholds=4),
    ],
    ids=name_of,
)
def test_a_learners_own_threshold_is_honoured(learner):
    model = ovr(learner).fit(X, Y[:, :3])
    expected = [clone(learner).fit(X, y).predict(X_new) for y in Y.T[:3]]
    assert_array_equal(model.predict(X_new).T, expected)
    assert not hasattr(model, "thresholds_")
    assert_array_equal(model.set_params(threshold=0.5).predict(X), scores_of(model, X) > 0.5)


@pytest.mark.parametrize("engine", ["shared", "generic"])
@pytest.mark.parametrize("learner", [RidgeClassifier(), SVC(tol=1e-7)], ids=name_of)
@pytest.mark.parametrize("class_weight", ["balanced", {"b": 4}])
def test_class_weight_weights_each_labels_own_problem(engine, learner, class_weight):
    model = ovr(learner, class_weight=class_weight, engine=engine).fit(X, tags(Y[:, :3]))
    for name, y, scores in zip(NAMES, Y.T, model.decision_function(X).T, strict=False):
        own = class_weight if class_weight == "balanced" else {0: 1, 1: class_weight.get(name, 1)}
        expected = clone(learner).set_params(class_weight=own).fit(X, y).decision_function(X)
        assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_each_labels_balanced_svc_can_be_taken_out(convert):
    model = ovr(SVC(class_weight="balanced")).fit(convert(X), Y[:, :3])
    for svc, scores in zip(model.estimators_, model.decision_function(X).T, strict=True):
        assert_allclose(svc.decision_function(convert(X)), scores, atol=1e-6)
        assert_array_equal(svc.predict(convert(X)), scores > 0)


def test_class_weight_multiplies_the_calibrated_odds_and_reaches_a_tree():
    plain, weighted = (
        ovr(probability=True, class_weight=weight).fit(X, Y).decision_function(X)
        for weight in (None, {2: 3})
    )
    assert (weighted - plain)[:, 2].mean() == pytest.approx(np.log(3), abs=0.15)
    counts = [
        tree(class_weight=weight).fit(X, Y).predict(X).sum(axis=0) for weight in (None, {7: 9})
    ]
    assert_array_equal(counts[1] > counts[0], np.arange(8) == 7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, tags, pd.DataFrame])
def test_partial_fit_equals_a_learner_for_each_label(form):
    learner, order = SGDClassifier(random_state=0), np.argsort(Y[:, 7], kind="stable")
    model, alone = ovr(learner), [clone(learner) for _ in range(8)]
    for step, rows in enumerate(np.array_split(order, 3)):
        model.partial_fit(X[rows], form(Y[rows]), classes=NAMES if form is tags else None)
        model = pickle.loads(pickle.dumps(model))
        expected = [
            item.partial_fit(X[rows], y, [0, 1]) for item, y in zip(alone, Y[rows].T, strict=True)
        ]
        expected = np.column_stack([item.decision_function(X) for item in expected])
        expected[:, 7] = -1 if step < 2 else expected[:, 7]  # no row has had it yet
        assert_allclose(model.decision_function(X), expected)
    assert type(model.predict(X)) is type(form(Y))


def test_partial_fit_refuses_what_it_cannot_learn():
    model = ovr(SGDClassifier())
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, tags(Y))
    with pytest.raises(ValueError, match="no folds"):
        ovr(SGDClassifier(), threshold="f1").partial_fit(X, Y)
    model.partial_fit(X[:1], [["a", "b"]], classes=["c", "b", "a"]).partial_fit(X[:1], [["c"]])
    with pytest.raises(ValueError, match="y contains 'z'"):
        model.partial_fit(X[:1], [{"z"}])


def test_two_labels_are_each_against_the_rest():
    model = pickle.loads(pickle.dumps(ovr().fit(X, tags(Y[:, :2]))))
    assert model.codebook_.column_names == ("a vs rest", "b vs rest")


def test_add_classes_fits_only_what_has_changed():
    model, changed = ovr(Recorder()).fit(X, tags(Y[:, :5])), Y.copy()
    changed[0, 2] ^= 1
    for rows, y, n_fits in [(X, Y, 3), (X, changed, 1), (X + 1, changed, 8)]:
        before = Recorder.fits
        model.add_classes(rows, tags(y))
        assert Recorder.fits - before == n_fits
        assert_array_equal([item.y_ for item in model.estimators_], y.T)
    with pytest.raises(ValueError, match="no row of 'h'"):
        model.add_classes(X, tags(Y[:, :7]))


@pytest.mark.parametrize("learner", [LinearSVC(), SVC(tol=1e-7)], ids=name_of)
def test_add_classes_equals_a_new_fit(learner):
    model = ovr(learner, probability=True).fit(X, Y[:, :5]).add_classes(X, Y)
    assert_allclose(model.predict_proba(X), clone(model).fit(X, Y).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("learner", [RidgeClassifier(), SVC()], ids=name_of)
def test_remove_classes_leaves_the_other_labels_alone(learner):
    model = ovr(learner, probability=True, threshold="f1").fit(X, tags(Y))
    p, predicted = model.predict_proba(X), model.predict(X)
    model = pickle.loads(pickle.dumps(model.remove_classes(["a", "d"])))
    assert_allclose(model.predict_proba(X), np.delete(p, [0, 3], axis=1))
    assert model.predict(X) == [row - {"a", "d"} for row in predicted]


def test_a_tree_is_refitted_without_the_removed_labels():
    model = tree().fit(X, tags(Y))
    with pytest.raises(ValueError, match="Pass the training data"):
        model.remove_classes("h")
    assert model.remove_classes("h", X, tags(Y)).predict(X) == tree().fit(
        X, tags(Y[:, :7])
    ).predict(X)


def test_explain_lists_the_labels_and_the_best_one_left_out():
    model = ovr(logistic(1), threshold=0.3).fit(X, tags(Y))
    table, p = model.explain(X), model.predict_proba(X)
    assert list(map(set, table["labels"])) == model.predict(X)
    assert_allclose([*table["labels"][0].values()], -np.sort(-p[0][p[0] > 0.3]))
    assert table["runner_up"].tolist() == NAMES[(p * (p <= 0.3)).argmax(axis=1)].tolist()
    assert_allclose(table["runner_up_score"], (p * (p <= 0.3)).max(axis=1))
    assert_allclose(table["runner_up_threshold"], 0.3)
    assert model.set_params(threshold=0).explain(X)["runner_up"].isna().all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, tags, pd.DataFrame])
def test_compare_agrees_with_scikit_learns_measures(form):
    train, test = np.arange(200), np.arange(200, 300)
    row = polytomy.compare(X, form(Y), RidgeClassifier(), cv=[(train, test)]).loc["ovr"]
    p = ovr(probability=True, random_state=0).fit(X[train], Y[train]).predict_proba(X[test])
    for average in ("micro", "macro"):
        assert row[f"{average}_f1"] == pytest.approx(f1_score(Y[test], p > 0.5, average=average))
    assert row["accuracy"] == pytest.approx(np.all(Y[test] == (p > 0.5), axis=1).mean())
    assert row["precision_at_1"] == pytest.approx(Y[test, p.argmax(axis=1)].mean())
    assert row["log_loss"] == pytest.approx(-np.log(np.where(Y[test], p, 1 - p)).sum() / 100)


def test_compare_ranks_taggers_whose_folds_lack_a_tag():
    y = [*tags(Y)[:-1], {"once"}]
    models = {"plain": ovr(threshold=5), "f1": ovr(threshold="f1")}
    table = polytomy.compare(X, y, codebooks=models, probability=False, rank_by="macro_f1")
    assert table["verdict"].to_dict() == {"plain": "worse", "f1": "best"}


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (ovr(threshold="best"), Y, "threshold must be a number"),
        (ovr(threshold=np.nan), Y, "threshold must be a number"),
        (ovr(threshold=[0.1, 0.2]), Y, "there are 8 labels"),
        (ovr(threshold={"z": 0.1}), tags(Y), "threshold names 'z'"),
        (ovr(threshold=-1, probability=True), Y, "from 0 to 1"),
        (ovr(probability=True, cv=StratifiedKFold()), Y, "Pass a number as cv"),
        (ovr(min_labels=-1), Y, "min_labels must be"),
        (ovr(class_weight="even"), Y, "class_weight must be"),
        (ovr(threshold=0.2), Y[:, 0], "threshold is for a multilabel y"),
        (ovr(probability=True, calibration="temperature"), Y, "calibration must be"),
        (ovr(probability=True, coupling="price"), Y, "coupling is for one class"),
        (ovr(SVC(), probability=True, calibration="ensemble"), Y, "linear learner"),
        (tree(FixedThresholdClassifier(LinearSVC())), Y, "set threshold on the tree"),
    ],
)
def test_bad_parameters_are_refused(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)


def test_a_fit_with_folds_holds_no_rows_by_labels_array(monkeypatch):
    monkeypatch.setattr(label_folds, "_PIECE", 2**19)
    monkeypatch.setattr(label_scores, "_WAITING_ENTRIES", 2**16)
    rng, (n_rows, n_labels) = np.random.default_rng(0), (12_000, 1500)
    y = sparse.csr_array(sparse.eye_array(n_labels).tocsr()[np.arange(n_rows) % n_labels])
    rows = rng.normal(size=(n_rows, 2))
    tracemalloc.start()
    model = ovr(probability=True, threshold="f1", cv=2, n_jobs=1).fit(rows, y)
    model.predict_top(rows, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_rows * n_labels * 8
