"""The beam search against brute force, and everything that a fitted tree must do."""

import pickle

import numpy as np
import pytest
from samples import LabelsOnly, blobs, logistic, name_of
from scipy.special import log_expit, logit
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from tagged import texts

import polytomy
from polytomy import LabelTreeClassifier
from polytomy.estimators.trees.engine import TreeEngine

X, Y, y = texts()
T, Y_TEST, y_test = texts(200, seed=1)
SMALL = {"arity": 3, "leaf_size": 4}
RAGGED = [0, [1, 2, [3, 4, [5, 6]]], [list(range(7, 20)), [20, list(range(21, 40))]]]


def brute_force(model, rows, beam):
    """Each tree's cost for the labels that a plain search reaches, and infinity for the others."""
    signs, z = model.codebook_.matrix, model.column_scores(rows).astype(float)
    costs = -log_expit(z) if hasattr(model, "predict_proba") else np.maximum(1 - z, 0) ** 2
    members, universes = ([frozenset(np.flatnonzero(c)) for c in m.T] for m in (signs > 0, signs))
    found = np.full((len(z), len(signs)), np.inf)
    for row in range(len(z)):
        level = [(0.0, frozenset(range(len(signs))))]
        while level:
            paths = [
                (cost + costs[row, node], members[node])
                for cost, labels in level
                for node in range(len(members))
                if universes[node] == labels
            ]
            for cost, labels in paths:
                if len(labels) == 1:
                    found[row, min(labels)] = cost
            level = sorted((path for path in paths if len(path[1]) > 1), key=lambda p: p[0])[:beam]
    return found


@pytest.mark.parametrize("shape", [SMALL, {"taxonomy": RAGGED}], ids=["learned", "ragged"])
@pytest.mark.parametrize("learner", [LinearSVC(C=0.1), logistic(3)], ids=name_of)
@pytest.mark.parametrize("is_dense", [False, True])
def test_scores_are_those_of_a_plain_beam_search(shape, learner, is_dense):
    train, test = (part[:, :240].toarray() if is_dense else part for part in (X, T[:25]))
    model = LabelTreeClassifier(learner, **shape).fit(train, Y)
    for beam in (1, 3, 100):
        costs = brute_force(model, test, beam)
        scores, is_reached = model.set_params(beam=beam).decision_function(test), costs < np.inf
        assert is_reached.all() == (beam == 100 or (beam == 3 and "taxonomy" in shape))
        expected = logit(np.exp(-costs)) if hasattr(model, "predict_proba") else 1 - np.sqrt(costs)
        np.testing.assert_allclose(scores[costs < np.inf], expected[is_reached], atol=1e-4)
        lowest = np.where(is_reached, scores, 0).min(axis=1, keepdims=True)
        assert np.all((scores < lowest)[~is_reached])


def test_trees_are_averaged():
    model = LabelTreeClassifier(logistic(3), n_trees=3, beam=100, **SMALL).fit(X, Y)
    log_p, signs = log_expit(model.column_scores(T)), model.codebook_.matrix
    tree = model._fit.models.nodes.tree
    roots = tree.families.copy()
    for node in range(tree.n_nodes):
        parent = tree.parents[tree.families[node]]
        roots[node] = roots[node] if parent < 0 else roots[parent]
    each = [np.exp(log_p @ ((signs > 0) & (roots == root)).T) for root in range(3)]
    assert not np.allclose(each[0], each[1])
    np.testing.assert_allclose(model.predict_proba(T), np.mean(each, axis=0), rtol=1e-4)


@pytest.mark.parametrize("target", [y, Y], ids=["classes", "labels"])
@pytest.mark.parametrize("options", [{"beam": 2}, {"n_trees": 2}, {"estimator": logistic(9)}])
def test_every_method_gives_one_answer(target, options):
    model = LabelTreeClassifier(**SMALL, **options).fit(X, target)
    scores = model.decision_function(T)
    chosen = scores.argmax(axis=1) if target is y else scores > 0
    np.testing.assert_array_equal(model.predict(T), chosen)
    values = model.predict_proba(T) if hasattr(model, "predict_proba") else scores
    for k in (1, 5, 40):
        labels, best = model.predict_top(T, k)
        np.testing.assert_allclose(best, -np.sort(-values)[:, :k], atol=1e-12)
        np.testing.assert_allclose(best, np.take_along_axis(values, labels, axis=1), atol=1e-12)
        assert all(len(set(row)) == k for row in labels)
    assert Y_TEST[np.arange(200), labels[:, 0]].mean() > 0.9
    np.testing.assert_allclose(model.decision_function(T[[7]]), scores[[7]])


def test_a_threshold_chooses_among_the_labels_reached_but_min_labels_is_always_met():
    model = LabelTreeClassifier(arity=4, leaf_size=10, beam=1).fit(X, Y)
    scores = model.decision_function(T)
    np.testing.assert_array_equal(model.set_params(threshold=-0.7).predict(T), scores > -0.7)
    assert set(model.set_params(threshold=-99.0).predict(T).sum(axis=1)) == {10}
    assert set(model.set_params(min_labels=15).predict(T).sum(axis=1)) == {15}


def test_ties_are_settled_alike_by_every_method():
    features, classes = blobs(9, spread=3)
    model = LabelTreeClassifier(LabelsOnly(), **SMALL).fit(features, classes)
    winners = model.predict(features)
    np.testing.assert_array_equal(winners, model.decision_function(features).argmax(axis=1))
    np.testing.assert_array_equal(winners, model.predict_top(features, 3)[0][:, 0])


@pytest.mark.parametrize("learner", [LinearSVC(), GaussianNB()], ids=name_of)
def test_constant_labels_and_nodes_disturb_no_other(learner):
    features, classes = blobs(3, spread=0.1)
    tags = [{"all", "abb"[label]} | ({"sub"} if label > 1 else set()) for label in classes]
    model = LabelTreeClassifier(learner, taxonomy=["all", "a", ["b", "sub"]])
    with pytest.warns(UserWarning, match="all is present in all"):
        model.fit(features, tags)
    assert model.predict(features) == tags
    assert set(model.predict_top(features, 1)[0].ravel()) == {"all"}
    assert model.estimators_[2].predict(features[:1]) == 1  # every row of its parent has "b"


def test_the_column_report_judges_nodes_on_their_parents_rows():
    model = LabelTreeClassifier(**SMALL).fit(X, Y)
    report, signs = model.column_report(T, Y_TEST).sort_index(), model.codebook_.matrix
    is_judged, is_member = Y_TEST @ np.abs(signs) > 0, Y_TEST @ (signs > 0) > 0
    is_wrong = is_judged & ((model.column_scores(T) > 0) != is_member)
    np.testing.assert_array_equal(report["rows"], is_judged.sum(axis=0))
    np.testing.assert_array_equal(report["errors"], is_wrong.sum(axis=0))


def test_calibrated_probabilities_match_flat_ones():
    learner = LinearSVC()
    options = {"probability": True, "cv": 3, "random_state": 0}
    rows = slice(400)
    tree = LabelTreeClassifier(learner, arity=4, leaf_size=10, beam=2, **options)
    flat = polytomy.OneVsRestClassifier(learner, **options)
    ours, theirs = (model.fit(X[rows], y[rows]).predict_proba(T) for model in (tree, flat))
    np.testing.assert_allclose(ours.sum(axis=1), 1)
    np.testing.assert_array_equal(tree.predict(T), ours.argmax(axis=1))
    assert log_loss(y_test, ours) < 1.1 * log_loss(y_test, theirs)


@pytest.mark.parametrize("learner", [LinearSVC(), logistic(3)], ids=name_of)
def test_labels_that_the_search_misses_keep_their_share_of_the_probability(learner):
    rng = np.random.default_rng(0)  # labels that nothing in X explains, which a narrow beam misses
    train, test = (each | (rng.random(each.shape) < 0.03) for each in (Y, Y_TEST))
    options = {"probability": True, "threshold": "f1", "cv": 3, "random_state": 0}
    tree = LabelTreeClassifier(learner, arity=4, leaf_size=10, beam=1, **options).fit(X, train)
    flat = polytomy.OneVsRestClassifier(learner, **options).fit(X, train)
    ours, theirs = tree.predict_proba(T), flat.predict_proba(T)
    assert ours.sum() == pytest.approx(test.sum(), rel=0.12)
    assert log_loss(test.ravel(), ours.ravel()) < 1.1 * log_loss(test.ravel(), theirs.ravel())
    np.testing.assert_array_equal(tree.predict(T), ours > tree.thresholds_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tree)).predict_proba(T), ours)


def test_tags_are_binarized_as_for_one_vs_rest():
    model = LabelTreeClassifier(**SMALL).fit(X, [set(np.flatnonzero(row)) for row in Y])
    predicted = model.label_binarizer_.transform(model.predict(T))
    np.testing.assert_array_equal(predicted.toarray(), model.decision_function(T) > 0)


def test_a_model_is_saved_and_pickled(tmp_path):
    model = LabelTreeClassifier(n_trees=2, **SMALL).fit(X, Y)
    scores = model.decision_function(T)
    polytomy.save(model, tmp_path / "tree")
    for copy in (polytomy.load(tmp_path / "tree"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(T), scores)


@pytest.mark.parametrize(
    ("part", "index", "value"),
    [
        ("starts", 1, 0),
        ("starts", -1, 99),
        ("labels", -1, 40),
        ("labels", -1, -1),
        ("labels", 0, 0),
    ],
)
def test_a_damaged_tree_is_refused(part, index, value):
    model = LabelTreeClassifier(**SMALL).fit(X, Y)
    getattr(model._fit.models.nodes.tree, part)[index] = value
    with pytest.raises(ValueError, match="inconsistent tree"):
        pickle.loads(pickle.dumps(model))


def test_a_fit_shows_progress_and_resumes_from_memory(tmp_path, monkeypatch, capsys):
    model = LabelTreeClassifier(memory=tmp_path, verbose=1, arity=4, leaf_size=10)
    first = clone(model).fit(X, Y)
    assert "44/44" in capsys.readouterr().err
    monkeypatch.setattr(TreeEngine, "solve", None)
    assert (model.fit(X, Y).coef_ != first.coef_).nnz == 0
    with pytest.raises(TypeError, match="not callable"):
        model.set_params(prune=0.3).fit(X, Y)


def test_classes_are_added_and_removed_by_a_refit():
    model = LabelTreeClassifier(**SMALL).fit(X[y < 30], y[y < 30]).add_classes(X, y)
    np.testing.assert_array_equal(model.predict(T), clone(model).fit(X, y).predict(T))
    assert 0 not in model.remove_classes(0, X, y).predict(T)
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize("target", [y, Y], ids=["classes", "labels"])
def test_a_search_scores_trees_over_the_default_learner(target):
    grid = {"estimator__C": [0.1, 1], "leaf_size": [10, 20]}
    ours, theirs = (
        kind(LabelTreeClassifier(beam=1), grid, cv=2).fit(X, target)
        for kind in (polytomy.GridSearchCV, GridSearchCV)
    )
    assert type(ours.best_estimator_.estimator) is LinearSVC
    scores = ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"]
    np.testing.assert_allclose(*scores)


def test_it_is_not_passed_off_as_one_vs_rest():
    with pytest.raises(ValueError, match="label tree"):
        LabelTreeClassifier(**SMALL).fit(X, Y).to_sklearn()


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [LabelTreeClassifier(arity=2, leaf_size=2), LabelTreeClassifier(GaussianNB(), leaf_size=2)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_learners_own_threshold_is_refused_before_and_after_the_fit():
    model = LabelTreeClassifier(FixedThresholdClassifier(logistic(1), threshold=0.2), **SMALL)
    with pytest.raises(ValueError, match="set threshold on the tree"):
        model.fit(X, Y[:, :6])
    model.set_params(threshold=0.5).fit(X, Y[:, :6])
    with pytest.raises(ValueError, match="set threshold on the tree"):
        model.set_params(threshold=None).predict(T)


@pytest.mark.filterwarnings("ignore:Label not")
@pytest.mark.parametrize(
    ("n_common", "n_single", "C"),
    [(40, 20, 0.01), (160, 0, 0.001)],
    ids=["labels of one row deepen the tree", "fewer rows shift the scores"],
)
def test_probabilities_beat_the_shares_under_a_heavy_penalty(n_common, n_single, C):
    (rows, tags, _), (new, truth, _) = (texts(600, n_common, 5, seed=seed) for seed in (0, 1))
    is_kept = np.random.default_rng(0).random((2, *tags.shape)) < np.geomspace(1, 0.1, n_common)
    tags, truth = tags * is_kept[0], (truth * is_kept[1]).ravel()
    tree = LabelTreeClassifier(LinearSVC(C=C), leaf_size=40, probability=True, cv=3, random_state=0)
    tree.fit(rows, np.hstack([tags, np.eye(600, n_single, dtype=int)]))
    chances = tree.predict_proba(new)[:, :n_common].ravel()
    shares = np.tile((tags.sum(axis=0) + 0.5) / 601, 600)
    assert log_loss(truth, chances) < 0.9 * log_loss(truth, shares)
    assert chances.sum() == pytest.approx(truth.sum(), rel=0.25)


def test_a_search_keeps_the_folds_of_a_refit_apart_from_those_that_are_averaged():
    model = polytomy.OneVsRestClassifier(LinearSVC(C=0.01), probability=True, cv=2, random_state=0)
    options = {"param_grid": {"calibration": ["ensemble", "refit"]}, "scoring": brier}
    ours, theirs = (
        kind(model, cv=2, **options).fit(X, Y[:, :5]).cv_results_
        for kind in (polytomy.GridSearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], rtol=1e-3)


def brier(model, rows, truth):
    return -np.mean((model.predict_proba(rows) - truth) ** 2)
