"""Groups and weights reach the learners that can use them."""

import numpy as np
import pytest
import sklearn
from samples import Recorder, blobs, name_of
from sklearn import multiclass
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import RFECV
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import metadata_routing

import polytomy
from polytomy import OneVsOneClassifier, OneVsRestClassifier

X, y = blobs()
GROUPS = np.arange(len(y)) % 6


@pytest.mark.parametrize(
    "learner",
    [
        RidgeClassifierCV(),
        CalibratedClassifierCV(GaussianNB(), cv=2),
        StackingClassifier([("a", GaussianNB())], GaussianNB(), cv=2),
    ],
    ids=name_of,
)
def test_a_learner_that_refuses_groups_does_not_get_them(learner):
    model = OneVsRestClassifier(learner, probability=True, cv=2)
    expected = model.fit(X, y).column_scores(X)
    np.testing.assert_array_equal(model.fit(X, y, groups=GROUPS).column_scores(X), expected)


@pytest.mark.parametrize(
    "learner",
    [GridSearchCV(GaussianNB(), {}, cv=GroupKFold(2)), RFECV(RidgeClassifier(), cv=GroupKFold(2))],
    ids=name_of,
)
def test_a_learner_whose_folds_need_groups_gets_them(learner):
    pair = OneVsOneClassifier(learner).fit(X, y, groups=GROUPS).estimators_[0]
    alone = learner.fit(X[y < 2], y[y < 2], groups=GROUPS[y < 2])
    np.testing.assert_array_equal(*(m.cv_results_["split0_test_score"] for m in (pair, alone)))


@pytest.mark.skipif(not hasattr(metadata_routing, "AutoRequestMixin"), reason="needs 1.10")
def test_weights_need_no_request_where_scikit_learns_need_none():
    with sklearn.config_context(enable_metadata_routing=True):
        theirs, ours = (
            cross_validate(
                module.OneVsOneClassifier(SVC(tol=1e-8)), X, y, params={"sample_weight": 1.0 + y**3}
            )["test_score"]
            for module in (multiclass, polytomy)
        )
    np.testing.assert_allclose(ours, theirs)


class EveryOtherRow(BaseEstimator):
    def fit_resample(self, X, y):
        self.sample_indices_ = np.arange(len(y))[::-2]
        return X[::-2], y[::-2]


class Midpoints(BaseEstimator):
    def fit_resample(self, X, y):
        return np.vstack([X, X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)]), np.r_[y, 0, 1]


def test_weights_follow_the_rows_that_a_resampler_picks():
    weights = 1.0 + np.arange(len(y))
    steps = [("pick", EveryOtherRow()), ("scale", StandardScaler()), ("last", Recorder())]
    model = OneVsOneClassifier(Pipeline(steps)).fit(X, y, weights, last__note="kept")
    pair, picked = model.estimators_[0], np.flatnonzero(y < 2)[::-2]
    np.testing.assert_array_equal(pair["last"].weights_, weights[picked])
    np.testing.assert_allclose(pair["scale"].mean_, np.average(X[picked], 0, weights[picked]))
    assert pair["last"].params_ == {"note": "kept"}


def test_a_new_row_takes_the_weight_of_its_side_or_is_refused():
    learner = Pipeline([("add", Midpoints()), ("last", Recorder())])
    last = OneVsOneClassifier(learner, class_weight={1: 7}).fit(X, y).estimators_[0]["last"]
    np.testing.assert_array_equal(last.weights_, np.where(last.y_, 7, 1))
    with pytest.raises(ValueError, match="'add' makes new rows from rows of unequal weight"):
        OneVsRestClassifier(learner, class_weight={1: 7}).fit(X, y)


def test_with_imbalanced_learn_itself():
    imblearn = pytest.importorskip("imblearn")
    sampler, weights = imblearn.under_sampling.RandomUnderSampler(random_state=0), 1.0 + GROUPS
    learner = imblearn.pipeline.make_pipeline(sampler, GaussianNB())
    model = OneVsRestClassifier(learner).fit(X, y, weights)
    rows, sides = sampler.fit_resample(X, y == 0)
    alone = GaussianNB().fit(rows, sides, weights[sampler.sample_indices_])
    np.testing.assert_allclose(model.estimators_[0].predict_proba(X), alone.predict_proba(X))
