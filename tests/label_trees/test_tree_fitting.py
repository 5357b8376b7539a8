"""A tree's shape, and its nodes against scikit-learn's learners on the same rows."""

import numpy as np
import pytest
from dirty_data import dirty
from samples import Recorder, Troubled, blobs, logistic, name_of
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from tagged import leaves, texts

from polytomy import LabelTreeClassifier, OneVsRestClassifier
from polytomy.engines.linear import siblings

X, Y, y = texts()
SMALL = {"arity": 4, "leaf_size": 5}


def groups(nested):
    inner = [child for child in nested if isinstance(child, list)]
    return [nested, *(group for child in inner for group in groups(child))]


def node_problems(model, Y):
    """Each node's rows and labels, from the codebook alone."""
    for signs in model.codebook_.matrix.T:
        is_top = signs.all()
        rows = np.flatnonzero(Y[:, signs != 0].any(axis=1) | is_top)
        yield rows, Y[rows][:, signs > 0].any(axis=1).astype(int)


@pytest.mark.parametrize(("arity", "leaf_size"), [(2, 1), (3, 4), (4, 10), (16, 3), (5, 39)])
def test_a_learned_tree_is_balanced_and_within_its_limits(arity, leaf_size):
    tree = LabelTreeClassifier(arity=arity, leaf_size=leaf_size).fit(X, Y).taxonomy_
    assert sorted(leaves(tree)) == list(range(40))
    for group in groups(tree):
        sizes = [len(leaves(child)) for child in group]
        assert 2 <= len(group) <= (leaf_size if sum(sizes) <= leaf_size else arity)
        assert max(sizes) - min(sizes) <= 1


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.csr_array.toarray])
def test_clustering_finds_the_topics(form):
    tree = LabelTreeClassifier(arity=4, leaf_size=10).fit(form(X), y).taxonomy_
    assert sorted(map(sorted, tree)) == [list(range(topic, 40, 4)) for topic in range(4)]


@pytest.mark.parametrize(
    ("learner", "reference"),
    [
        (LinearSVC(), {"tol": 1e-8}),
        (LinearSVC(C=0.3, class_weight="balanced", intercept_scaling=2), {"tol": 1e-8}),
        (LinearSVC(fit_intercept=False, class_weight={0: 1, 1: 3}), {"tol": 1e-8}),
        (LinearSVC(C=300), {"tol": 1e-8, "max_iter": 10**5, "dual": False}),
        (logistic(5), {"tol": 1e-10, "max_iter": 1000}),
        (RidgeClassifier(), {"tol": 1e-10}),
        (SGDClassifier(random_state=0, tol=None, max_iter=5), {}),
    ],
    ids=name_of,
)
def test_each_node_is_the_learner_on_its_parents_rows(learner, reference):
    unlabelled = Y * (np.arange(len(Y)) % 9 > 0)[:, None]
    weights = None if learner.class_weight else np.random.default_rng(0).uniform(0.5, 2, len(Y))
    model = LabelTreeClassifier(learner, prune=0, arity=2, leaf_size=20)
    model.fit(X, unlabelled, weights)
    for node, (rows, sides) in list(enumerate(node_problems(model, unlabelled)))[::4]:
        expected = clone(learner).set_params(**reference)
        expected.fit(X[rows], sides, sample_weight=None if weights is None else weights[rows])
        error = np.linalg.norm(model.estimators_[node].coef_ - expected.coef_)
        assert error <= 0.012 * np.linalg.norm(expected.coef_)
        assert model.intercept_[node] == pytest.approx(expected.intercept_, abs=0.01)


def test_text_needs_no_sturdier_solver_and_an_unproved_node_warns(monkeypatch):
    with pytest.warns(
        ConvergenceWarning, match=r"max_iter=1 .* of 52 binary problems: .* siblings"
    ):
        LabelTreeClassifier(LinearSVC(max_iter=1, C=10), **SMALL).fit(X, Y)
    monkeypatch.setattr(siblings, "LinearEngine", None)
    for C in (1, 100):
        model = LabelTreeClassifier(LinearSVC(C=C), **SMALL).fit(X[:, :240], Y)
        assert (max(node.n_iter_ for node in model.estimators_) < 35) == (C == 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(5))
def test_on_dirty_data_siblings_are_solved_as_well_as_flat_columns(seed):
    rows, classes, weights, C, _ = dirty(seed, 1000, 120, 12, density=0.15)
    signs, costs = 2 * np.eye(12)[classes] - 1, C * (np.ones(1000) if weights is None else weights)

    def objectives(kind):
        model = kind(LinearSVC(C=C), prune=0).fit(rows, classes, weights)
        coef = sparse.csr_array(model.coef_).toarray().astype(float)
        losses = np.maximum(1 - signs * (rows @ coef.T + model.intercept_), 0) ** 2
        return costs @ losses + ((coef**2).sum(axis=1) + model.intercept_**2) / 2

    assert np.all(objectives(LabelTreeClassifier) <= 1.0001 * objectives(OneVsRestClassifier))


def test_with_few_labels_it_is_one_vs_rest():
    features, classes = blobs(5)
    for target in (classes, classes > 1, np.eye(5, dtype=int)[classes]):
        tree = LabelTreeClassifier(n_trees=3).fit(features, target)
        flat = OneVsRestClassifier(LinearSVC()).fit(features, target)
        np.testing.assert_allclose(
            tree.decision_function(features), flat.decision_function(features), atol=1e-6
        )
        np.testing.assert_array_equal(tree.predict(features), flat.predict(features))


def test_the_model_does_not_depend_on_the_threads_but_on_the_seed():
    one, two, other = (
        LabelTreeClassifier(n_trees=2, n_jobs=n_jobs, random_state=seed, **SMALL).fit(X, Y)
        for n_jobs, seed in [(1, 1), (2, 1), (1, 2)]
    )
    assert one.taxonomy_ == two.taxonomy_ != other.taxonomy_
    assert (one.coef_ != two.coef_).nnz == 0


def test_whole_weights_equal_repeated_rows():
    counts = np.random.default_rng(0).integers(3, size=len(y))
    rows = np.arange(len(y)).repeat(counts)
    model = LabelTreeClassifier(LinearSVC(tol=1e-7), arity=4, leaf_size=10)
    weighted, repeated = clone(model).fit(X, Y, counts), model.fit(X[rows], Y[rows])
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=1e-4
    )


def test_a_class_of_no_weight_has_no_node():
    model = LabelTreeClassifier(class_weight={3: 0}, **SMALL).fit(X, y)
    assert 3 not in model.predict(X)
    assert model.score(X[y != 3], y[y != 3]) > 0.95
    assert not model.codebook_.matrix[3].any()
    assert model.taxonomy_[-1] == 3
    assert np.all(model.predict_top(X[:5], 40)[0][:, -1] == 3)


def test_a_taxonomy_gives_the_columns():
    features, classes = blobs(5)
    names = np.array(["ant", "bee", "cat", "dog", "eel"])[classes]
    taxonomy = {
        "insects": {"bee", "ant"},
        "others": [{"pets": ("cat", "dog", "rat")}, ["eel"]],
        "none": [],
    }
    model = LabelTreeClassifier(Recorder(), taxonomy=taxonomy)
    with pytest.raises(AttributeError, match="linear learner"):
        model.fit(features, names).coef_  # noqa: B018
    assert model.taxonomy_ == [["ant", "bee"], [["cat", "dog"], "eel"]]
    assert model.codebook_.column_names[4:6] == ("cat, dog vs eel", "eel vs cat, dog")
    np.testing.assert_array_equal(model.estimators_[5].X_, features[classes >= 2])
    np.testing.assert_array_equal(model.estimators_[5].y_, classes[classes >= 2] == 4)


def test_fit_arguments_are_cut_to_each_node():
    features, classes = blobs(4)
    held = {"X_val": features[:30], "y_val": classes[:30], "marks": np.arange(len(classes))}
    model = LabelTreeClassifier(Recorder(), taxonomy=[[0, 1], [2, 3]]).fit(
        features, classes, **held
    )
    given = model.estimators_[5].params_
    np.testing.assert_array_equal(given["marks"], np.flatnonzero(classes >= 2))
    np.testing.assert_array_equal(given["X_val"], features[:30][classes[:30] >= 2])
    np.testing.assert_array_equal(given["y_val"], classes[:30][classes[:30] >= 2] == 3)


def test_a_learner_gets_x_as_it_was_given():
    words = [f"w{label} w{label % 2}x" for label in y[:200] % 4]
    learner = make_pipeline(CountVectorizer(), MultinomialNB())
    model = LabelTreeClassifier(learner, taxonomy=[[0, 2], [1, 3]]).fit(words, y[:200] % 4)
    assert model.score(words, y[:200] % 4) == 1
    with pytest.raises(ValueError, match=r"vectoriser before the classifier.*taxonomy="):
        LabelTreeClassifier(learner, leaf_size=2).fit(words, y[:200] % 4)


def test_a_precomputed_kernel_gives_the_same_model():
    features, classes = blobs(6)
    given, plain = (
        LabelTreeClassifier(SVC(kernel=kernel), taxonomy=[[0, 1, 2], [3, [4, 5]]], beam=1)
        .fit(data, classes)
        .decision_function(data[:20])
        for kernel, data in [("precomputed", features @ features.T), ("linear", features)]
    )
    np.testing.assert_allclose(given, plain, atol=1e-2)


def test_trouble_in_a_node_names_its_labels():
    features, classes = blobs(4)
    model = LabelTreeClassifier(Troubled(), taxonomy=[[0, 1], [2, 3]])
    with pytest.warns(RuntimeWarning, match="uneasy.*6 of 6.*'0, 1 vs siblings'"):
        model.fit(features, classes)
    with pytest.raises(FloatingPointError, match="'0, 1 vs siblings'"):
        model.fit(features * 1000, classes)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"arity": 1}, "arity must be an integer of at least 2"),
        ({"leaf_size": 2.5}, "leaf_size must"),
        ({"beam": 0}, "beam must"),
        ({"n_trees": True}, "n_trees must"),
        ({"prune": -1}, "prune must"),
        ({"prune": "yes"}, "prune must"),
        ({"prune": 0.1, "estimator": SVC()}, "prune is for .* linear"),
        ({"engine": "shared", "estimator": SVC()}, "only linear learners"),
        ({"taxonomy": "abc"}, "nested lists or dicts"),
        ({"taxonomy": [[0, 1], [1, 2, 3]]}, "Repeated: 1"),
        ({"taxonomy": {0: [1, 2], 9: [3]}}, "not in the taxonomy: 0"),
        ({"taxonomy": [0, 1, 2, 3], "n_trees": 2}, "n_trees=1"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        LabelTreeClassifier(**parameters).fit(*blobs(4))
