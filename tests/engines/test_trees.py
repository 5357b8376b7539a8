"""Trees and forests that are asked directly, against their own `predict_proba`."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from polytomy import OneVsOneClassifier
from polytomy.engines.generic import trees

LEARNERS = [
    DecisionTreeClassifier(max_depth=2),
    ExtraTreeClassifier(max_depth=2),
    RandomForestClassifier(3, max_depth=2, class_weight="balanced"),
    ExtraTreesClassifier(3, max_depth=2),
]


def with_gaps(X):
    return np.where(np.arange(X.size).reshape(X.shape) % 7 == 0, np.nan, X)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("form", [np.asarray, with_gaps, pd.DataFrame, sparse.csc_matrix])
def test_scores_are_the_learners_own_to_the_last_bit(learner, form):
    X, y = blobs(spread=2)
    X = form(X)
    model = OneVsOneClassifier(learner, random_state=0).fit(X, y, sample_weight=1.5 + y % 2)
    assert all(map(trees.is_plain, model.estimators_))
    expected = np.hstack([np.diff(tree.predict_proba(X)) for tree in model.estimators_])
    np.testing.assert_array_equal(model.column_scores(X), expected)


@pytest.mark.parametrize("learner", LEARNERS[::2])
def test_bad_input_is_still_refused(learner):
    X, y = blobs()
    model = OneVsOneClassifier(learner).fit(X, y)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(X[:, :2])
    with pytest.raises(ValueError, match="infinity"):
        model.predict(X + np.inf)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y).predict(frame[["b", "a", "c"]])


@pytest.mark.skipif(not hasattr(LEARNERS[0], "categorical_features"), reason="needs 1.10")
@pytest.mark.parametrize("learner", LEARNERS[::2])
def test_each_tree_encodes_its_own_categories(learner):
    y = np.arange(100) % 5
    X = np.column_stack([2 * y + np.arange(100) % 2, np.zeros(100)])
    learner = clone(learner).set_params(categorical_features=[0], max_features=None)
    model = OneVsOneClassifier(learner, random_state=0).fit(X, y)
    expected = np.hstack([np.diff(tree.predict_proba(X)) for tree in model.estimators_])
    np.testing.assert_array_equal(model.column_scores(X), expected)
    assert model.score(X, y) == 1


def test_a_subclass_is_asked_in_the_usual_way():
    class Undecided(DecisionTreeClassifier):
        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

    X, y = blobs()
    assert not OneVsOneClassifier(Undecided()).fit(X, y).column_scores(X).any()


def test_a_learner_set_up_for_many_classes_is_named():
    class ThreeClasses(DecisionTreeClassifier):
        def predict_proba(self, X):
            return np.full((len(X), 3), 1 / 3)

    X, y = blobs()
    with pytest.raises(ValueError, match=r"ThreeClasses gave .* multiclass settings"):
        OneVsOneClassifier(ThreeClasses()).fit(X, y).predict(X)
