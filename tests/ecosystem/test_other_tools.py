"""SHAP, eli5, MAPIE, Optuna and imbalanced-learn, mostly against scikit-learn's own wrapper."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs, logistic
from sklearn import multiclass
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polytomy import OneVsOneClassifier, OneVsRestClassifier, to_onnx

X, y = blobs(spread=1.5)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
LEARNER = logistic(1, tol=1e-9, max_iter=1000)


def both_fitted():
    kinds = OneVsRestClassifier, multiclass.OneVsRestClassifier
    return [kind(LEARNER).fit(FRAME, y) for kind in kinds]


@pytest.mark.parametrize("explainer", ["KernelExplainer", "SamplingExplainer", "Explainer"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names, but Logistic")
def test_shap_explains_a_model_fitted_on_a_frame(explainer):
    def values(model):
        np.random.seed(0)  # noqa: NPY002, as SHAP draws from NumPy's global generator
        return getattr(pytest.importorskip("shap"), explainer)(model.predict_proba, FRAME[::10])(
            FRAME[:2]
        ).values

    ours, theirs = both_fitted()
    np.testing.assert_allclose(values(ours), values(theirs), atol=1e-4)
    assert ours.feature_names_in_.tolist() == list(FRAME)


@pytest.mark.filterwarnings("error::UserWarning")
def test_shap_values_add_up_to_calibrated_probabilities():
    model = OneVsOneClassifier(logistic(1), probability=True).fit(FRAME, y)
    explainer = pytest.importorskip("shap").KernelExplainer(model.predict_proba, FRAME[::10])
    totals = explainer.shap_values(FRAME[:3], silent=True).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, model.predict_proba(FRAME[:3]), atol=1e-9)


def test_shaps_linear_explainer_reads_coef():
    model = both_fitted()[0]
    values = pytest.importorskip("shap").LinearExplainer(model, FRAME).shap_values(FRAME[:2])
    np.testing.assert_allclose(values, (X[:2] - X.mean(axis=0))[:, :, None] * model.coef_.T)


def test_eli5_shows_the_top_words_of_each_class():
    eli5, topics = pytest.importorskip("eli5"), ["bank", "rain", "soup"]
    texts = [f"{topic} and more {other}" for topic in topics for other in ("news", "talk")]
    tfidf = TfidfVectorizer().fit(texts)
    model = OneVsRestClassifier(LEARNER).fit(tfidf.transform(texts), np.repeat(topics, 2))
    weights = eli5.explain_weights(model.to_sklearn(), vec=tfidf)
    best = [target.feature_weights.pos[0] for target in weights.targets]
    assert [item.feature for item in best] == topics
    np.testing.assert_allclose([item.weight for item in best], model.coef_.max(axis=1))
    one = eli5.explain_prediction(model.to_sklearn(), "rain talk", vec=tfidf)
    expected = model.predict_proba(tfidf.transform(["rain talk"]))[0]
    np.testing.assert_allclose([target.proba for target in one.targets], expected)


def test_mapie_gives_the_same_sets():
    def sets(model):
        conformal = pytest.importorskip("mapie.classification").SplitConformalClassifier(
            model, prefit=True
        )
        return conformal.conformalize(FRAME[::2], y[::2]).predict_set(FRAME[1::2] + 0.1)[1]

    ours, theirs = map(sets, both_fitted())
    assert 0 < ours.mean() < 1
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_optuna_searches_the_learners_parameters():
    choices = pytest.importorskip("optuna.distributions").CategoricalDistribution([1e-3, 0.3, 1e3])
    model = OneVsOneClassifier(SVC())
    search = pytest.importorskip("optuna_integration").OptunaSearchCV(
        model, {"estimator__gamma": choices}, cv=3, n_trials=8, random_state=0
    )
    assert search.fit(X, y).best_params_ == {"estimator__gamma": 0.3}
    expected = cross_val_score(model.set_params(**search.best_params_), X, y, cv=3).mean()
    assert search.best_score_ == pytest.approx(expected)
    assert to_onnx(search, X).graph.output[0].name == "label"


def test_imbalanced_learn_resamples_before_and_inside():
    make_pipeline = pytest.importorskip("imblearn.pipeline").make_pipeline
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE(random_state=0)

    def probabilities(kind):
        models = (
            make_pipeline(StandardScaler(), smote, kind(LEARNER)),
            kind(make_pipeline(StandardScaler(), smote, LEARNER)),
        )
        return [model.fit(X, y).predict_proba(X) for model in models], models

    ours, models = probabilities(OneVsRestClassifier)
    np.testing.assert_allclose(ours, probabilities(multiclass.OneVsRestClassifier)[0], atol=1e-4)
    pytest.importorskip("onnxruntime")
    for model in models:  # a sampler has no part in a prediction
        assert to_onnx(model, X).graph.output[1].name == "probabilities"
