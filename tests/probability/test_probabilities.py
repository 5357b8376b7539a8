"""Probabilities through the public estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shared_data import load_split
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from polytomy import CodebookClassifier, OneVsOneClassifier, couple

X, y = make_blobs(400, centers=4, cluster_std=1.5, random_state=0)
X_train, X_test, y_train, y_test = X[:200], X[200:], y[:200], y[200:]


class NearestMean(ClassifierMixin, BaseEstimator):
    """Gives labels only, and counts its fits."""

    n_fits = 0

    def fit(self, X, y):
        type(self).n_fits += 1
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[((X[:, None] - self.means_) ** 2).sum(axis=2).argmin(axis=1)]


class CountedBayes(GaussianNB):
    n_fits = 0

    def fit(self, X, y):
        type(self).n_fits += 1
        return super().fit(X, y)


LEARNERS = [SVC(), LogisticRegression(), Ridge(), DecisionTreeClassifier(), NearestMean()]


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
@pytest.mark.parametrize("codebook", ["ovo", "ovr", "ordinal", "exhaustive", "tree"])
def test_every_learner_and_codebook_gives_useful_probabilities(learner, codebook):
    model = CodebookClassifier(learner, codebook=codebook, probability=True, random_state=0)
    p = model.fit(X_train, y_train).predict_proba(X_test)
    assert np.all(p > 0)
    assert_allclose(p.sum(axis=1), 1)
    assert_allclose(model.predict_log_proba(X_test), np.log(p), atol=1e-12)
    assert_array_equal(model.predict(X_test), p.argmax(axis=1))
    assert log_loss(y_test, p) < 0.85 * np.log(4)


def test_it_has_far_less_log_loss_than_scikit_learns_calibration_on_digits():
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(scale(X), y, train_size=600, random_state=0)
    ours = OneVsOneClassifier(SVC(C=10), probability=True).fit(X_train, y_train)
    theirs = CalibratedClassifierCV(SVC(C=10), ensemble=False).fit(X_train, y_train)
    losses = [log_loss(y_test, model.predict_proba(X_test)) for model in (ours, theirs)]
    assert losses[0] < 0.55 * losses[1]


@pytest.mark.parametrize("learner", [SVC(C=1e4, gamma=100), KNeighborsClassifier(1)], ids=str)
def test_a_learner_that_memorises_noise_is_not_believed(learner):
    labels = np.random.default_rng(0).integers(3, size=len(X))
    model = OneVsOneClassifier(learner, probability=True).fit(X, labels)
    new_rows = np.random.default_rng(1).normal(X, 0.5)
    assert model.predict_proba(new_rows).max(axis=1).mean() < 0.4
    assert model.predict_proba(X).max(axis=1).mean() < 0.55


@pytest.mark.parametrize("cv", [4, GroupKFold(4)], ids=str)
def test_groups_keep_related_rows_from_vouching_for_each_other(cv):
    groups = np.repeat(np.arange(90), 4)
    labels = np.random.default_rng(0).integers(3, size=90)[groups]
    related = np.random.default_rng(1).normal(X[groups], 1e-3)
    model = OneVsOneClassifier(KNeighborsClassifier(1), probability=True)
    assert model.fit(related, labels).predict_proba(X).max(axis=1).mean() > 0.8
    model.set_params(cv=cv).fit(related, labels, groups=groups)
    assert model.predict_proba(X).max(axis=1).mean() < 0.55


def test_pure_coupling_makes_no_extra_fits_and_equals_couple():
    CountedBayes.n_fits = 0
    model = CodebookClassifier(
        CountedBayes(), probability=True, coupling="price", calibration=None
    ).fit(X_train, y_train)
    assert CountedBayes.n_fits == 6
    r = np.column_stack([column.predict_proba(X_test)[:, 1] for column in model.estimators_])
    assert_allclose(model.predict_proba(X_test), couple(r, model.codebook_, "price"), atol=1e-9)


def test_an_unsuitable_coupling_is_refused_before_any_fit():
    NearestMean.n_fits = 0
    model = CodebookClassifier(NearestMean(), codebook="ovr", probability=True, coupling="price")
    with pytest.raises(ValueError, match="needs a one-vs-one codebook"):
        model.fit(X, y)
    assert NearestMean.n_fits == 0


def test_without_probability_the_error_says_how_to_turn_it_on():
    with pytest.raises(AttributeError) as caught:
        OneVsOneClassifier(SVC()).fit(X, y).predict_proba(X)
    assert "probability=True" in f"{caught.value} {caught.value.__cause__}"


def test_calibration_does_not_undo_class_weight():
    def share(class_weight):
        model = OneVsOneClassifier(SVC(), probability=True, class_weight=class_weight)
        return model.fit(X_train, y_train).predict_proba(X_test)[:, 0].mean()

    assert share({0: 8}) > 1.4 * share(None)


def test_whole_weights_are_repeated_rows_on_the_same_folds():
    counts = np.random.default_rng(0).integers(0, 4, len(X_train))

    def probabilities(rows, weights):
        cv = [(np.flatnonzero(rows % 3 != k), np.flatnonzero(rows % 3 == k)) for k in range(3)]
        model = OneVsOneClassifier(Ridge(), probability=True, cv=cv)
        return model.fit(X[rows], y[rows], sample_weight=weights).predict_proba(X_test)

    rows = np.arange(len(X_train))
    assert_allclose(
        probabilities(rows, counts), probabilities(rows.repeat(counts), None), atol=1e-6
    )


@pytest.mark.parametrize("codebook", ["ovo", "ovr", "exhaustive"])
def test_with_one_row_a_class_each_row_is_its_own_class(codebook):
    model = CodebookClassifier(SVC(C=100), codebook=codebook, probability=True)
    assert_array_equal(model.fit(np.eye(4), [*"abcd"]).predict(np.eye(4)), [*"abcd"])


def test_the_rare_classes_of_abalone_keep_some_probability():
    X_train, y_train, X_test, _ = load_split("abalone")
    model = OneVsOneClassifier(SVC(), probability=True).fit(X_train[::3], y_train[::3])
    assert np.unique(y_train[::3], return_counts=True)[1].min() == 1
    assert model.predict_proba(X_test).min() > 1e-12


def test_costs_choose_the_class_of_least_expected_cost():
    iris = load_iris()
    names = iris.target_names
    costs = pd.DataFrame(1 - np.eye(3), index=names, columns=names)
    costs.loc["virginica", "versicolor"] = 50
    model = OneVsOneClassifier(SVC(), probability=True, costs=costs.iloc[::-1, [1, 2, 0]])
    p = model.fit(iris.data, names[iris.target]).predict_proba(iris.data)
    assert_array_equal(model.predict(iris.data), names[(p @ costs.to_numpy()).argmin(axis=1)])
    assert np.any(model.predict(iris.data) != names[p.argmax(axis=1)])
