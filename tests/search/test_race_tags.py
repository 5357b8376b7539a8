"""Searches on lists of tags, under scikit-learn's named scores."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.naive_bayes import BernoulliNB

from polytomy import GridSearchCV, OneVsRestClassifier, RaceSearchCV, load, save

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
Y = X + rng.normal(0, 0.7, X.shape) > 0.3
TAGS = [np.array(list("abcd"))[row].tolist() for row in Y]


def race(scoring):
    grid = {"estimator__alpha": [1, 100]}
    return RaceSearchCV(OneVsRestClassifier(RidgeClassifier()), grid, scoring=scoring)


@pytest.mark.parametrize("scoring", ["f1_micro", "f1_macro", "recall_weighted", "accuracy"])
def test_tags_score_as_their_matrix_does(scoring):
    on_tags, on_matrix = race(scoring).fit(X, TAGS), race(scoring).fit(X, Y)
    assert on_tags.best_params_ == on_matrix.best_params_
    assert on_tags.best_score_ == pytest.approx(on_matrix.best_score_)
    assert on_tags.score(X, TAGS) == pytest.approx(get_scorer(scoring)(on_matrix, X, Y))


def test_a_new_tag_counts_as_missed_by_a_saved_race(tmp_path):
    save(race("recall_micro").fit(X, TAGS), tmp_path / "race")
    fitted = load(tmp_path / "race")
    expected = fitted.score(X, TAGS) * Y.sum() / (Y.sum() + len(Y))
    assert fitted.score(X, [[*row, "new"] for row in TAGS]) == pytest.approx(expected)


def test_a_score_that_needs_a_matrix_is_refused():
    with pytest.raises(ValueError, match="can't score lists of tags"):
        race("roc_auc").fit(X, TAGS)


@pytest.mark.parametrize("learner", [RidgeClassifier(), BernoulliNB()], ids=["shared", "generic"])
@pytest.mark.parametrize(
    ("scoring", "refit"),
    [("f1_macro", True), (["accuracy", "f1_micro"], "f1_micro"), ({"f": "f1_micro"}, "f")],
)
def test_a_grid_scores_tags_as_their_matrix(learner, scoring, refit, tmp_path):
    model, grid = OneVsRestClassifier(learner), {"estimator__alpha": [1, 100]}
    on_tags, on_matrix = (
        GridSearchCV(model, grid, scoring=scoring, refit=refit).fit(X, y) for y in (TAGS, Y)
    )
    assert (on_tags.scoring, on_tags.cv) == (scoring, None)
    for name in (name for name in on_matrix.cv_results_ if "_test_" in name):
        np.testing.assert_allclose(on_tags.cv_results_[name], on_matrix.cv_results_[name])
    save(on_tags, tmp_path / "grid")
    assert load(tmp_path / "grid").score(X, TAGS) == pytest.approx(on_matrix.score(X, Y))


def test_a_regressors_lists_are_no_tags():
    search = GridSearchCV(Ridge(), {"alpha": [1e-6]}, scoring="r2").fit(X, X.tolist())
    assert search.score(X, X.tolist()) == pytest.approx(1)
