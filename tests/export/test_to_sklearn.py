"""`to_sklearn` against the model, and against scikit-learn's wrapper fitted on the same data."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import LabelsOnly, blobs, logistic, name_of
from sklearn import multiclass
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import polytomy
from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier

X, y = blobs()
FRAME, WORDS = pd.DataFrame(X, columns=["a", "b", "c"]), np.array(["p", "q", "r", "s"])[y]
LEARNERS = [SVC(), logistic(1), GaussianNB(), make_pipeline(StandardScaler(), SVC())]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [WORDS, y > 1], ids=["four", "two"])
@pytest.mark.parametrize("learner", LEARNERS, ids=name_of)
@pytest.mark.parametrize("name", ["OneVsRest", "OneVsOne", "OutputCode"])
def test_the_wrapper_predicts_as_the_model_does(name, learner, labels):
    model = getattr(polytomy, f"{name}Classifier")(learner, random_state=0).fit(FRAME, labels)
    wrapper = model.to_sklearn()
    assert type(wrapper) is getattr(multiclass, f"{name}Classifier")
    assert b"polytomy" not in pickle.dumps(wrapper)
    assert wrapper.feature_names_in_.tolist() == list(FRAME)
    np.testing.assert_array_equal(wrapper.predict(FRAME), model.predict(FRAME))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(
            wrapper.predict_proba(FRAME), model.predict_proba(FRAME), atol=1e-9
        )


@pytest.mark.parametrize("design", ["OneVsRest", "OneVsOne"])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_it_equals_scikit_learns_own_fit(design, kernel):
    learner, rows = SVC(kernel=kernel, tol=1e-7), X if kernel == "rbf" else X @ X.T
    ours = getattr(polytomy, f"{design}Classifier")(learner).fit(rows, y).to_sklearn()
    theirs = getattr(multiclass, f"{design}Classifier")(learner).fit(rows, y)
    np.testing.assert_allclose(
        ours.decision_function(rows), theirs.decision_function(rows), atol=1e-3
    )


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("learner", [SVC(), logistic(1)], ids=name_of)
def test_multilabel_with_constant_labels(learner):
    X, Y = make_multilabel_classification(60, 6, random_state=0)
    Y[:, 1], Y[:, 3] = 0, 1
    model = OneVsRestClassifier(learner).fit(X, Y)
    np.testing.assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.parametrize("option", [{"threshold": 0.3}, {"min_labels": 1}, {"probability": True}])
def test_a_multilabel_model_that_decides_otherwise_is_refused(option):
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(ValueError, match="has no equivalent"):
        OneVsRestClassifier(**option).fit(X, X > 0).to_sklearn()


def test_the_two_learn_on_apart():
    model = OneVsRestClassifier(SGDClassifier(loss="modified_huber", random_state=0)).fit(X, y)
    before = model.column_scores(X)
    model.to_sklearn().partial_fit(X, y[::-1])
    np.testing.assert_array_equal(model.column_scores(X), before)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (OneVsOneClassifier(probability=True), "can't calibrate"),
        (OneVsRestClassifier(logistic(1), costs=1 - np.eye(4)), "no costs"),
        (OneVsOneClassifier(decoding="dag"), "by 'dag'"),
        (CodebookClassifier(codebook="ternary_complete", decoding="euclidean"), "without zeros"),
        (OneVsOneClassifier(class_weight={0: 0}), "no training rows"),
        (OneVsRestClassifier(LabelsOnly()), "decision_function or predict_proba"),
        (OneVsRestClassifier(Ridge()), "regressor"),
    ],
)
def test_a_model_without_an_equivalent_is_refused(model, reason):
    with pytest.raises(NotFittedError):
        model.to_sklearn()
    with pytest.raises(ValueError, match=f"no equivalent.*{reason}"):
        model.fit(X, y).to_sklearn()


@pytest.mark.filterwarnings("error")
def test_feature_names_can_be_replaced_or_dropped():
    model = OneVsOneClassifier().fit(FRAME, y)
    expected = model.predict(FRAME)
    with pytest.raises(ValueError, match="needs 3 names"):
        model.feature_names_in_ = ["x"]
    model.feature_names_in_ = list("xyz")
    assert np.all(model.predict(FRAME.set_axis(list("xyz"), axis=1)) == expected)
    model.feature_names_in_ = None
    assert np.all(model.predict(X) == expected)


@pytest.mark.parametrize("labels", [y > 1, np.column_stack([y > 1, y > 0])], ids=["two", "tags"])
def test_a_learners_own_threshold_is_refused(labels):
    model = OneVsRestClassifier(FixedThresholdClassifier(logistic(1), threshold=0.9))
    with pytest.raises(ValueError, match=r"its wrappers .* threshold"):
        model.fit(X, labels).to_sklearn()
