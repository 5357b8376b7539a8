"""Every `graph.py` against the code that it mirrors: onnxruntime must give the model's answers."""

from dataclasses import replace

import numpy as np
import pytest
from dirty_data import dirty
from graphs import assert_agrees, onnx, run
from samples import ALL_DESIGNS, blobs, logistic, name_of
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier, to_onnx
from polytomy.decoding import LOSSES, METHODS
from polytomy.engines.kernel_svm import graph as kernel_graph
from polytomy.probability.multinomial import Multinomial
from polytomy.probability.row_temperature import RowTemperature

X, y = blobs(n_classes=5, spread=1.5)
NEW = 3 * np.random.default_rng(1).normal(size=(300, 3))  # more than one block
WORDS = np.array(["pear", "äpple", "7", "", "fig tree"])
SINGLE = 2e-3


def fit(learner, design="ovo", X=X, y=y, weights=None, **options):
    model = CodebookClassifier(learner, codebook=design, random_state=0, n_jobs=1, **options)
    return model.fit(X, y, weights)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("design", ALL_DESIGNS)
@pytest.mark.parametrize(
    "learner", [SVC(), logistic(1), DecisionTreeClassifier(max_depth=4)], ids=name_of
)
def test_engines_designs_and_probabilities(learner, design, probability):
    model = fit(learner, design, probability=probability)
    graph = assert_agrees(model, NEW, 1e-4 if model.engine_ == "generic" else 1e-9)
    assert [output.name for output in graph.graph.output] == [
        "label",
        "probabilities" if hasattr(model, "predict_proba") else "scores",
    ]
    domains = {entry.domain for entry in graph.opset_import}
    assert domains <= ({"", "ai.onnx.ml"} if model.engine_ == "generic" else {""})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("gamma", ["scale", 0.3])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_kernels(kernel, gamma, dtype):
    model = fit(SVC(kernel=kernel, gamma=gamma, coef0=0.5), X=X.astype(dtype), probability=True)
    graph = assert_agrees(model, NEW.astype(dtype), 1e-4 if dtype == np.float32 else 1e-9)
    wanted = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    assert graph.graph.input[0].type.tensor_type.elem_type == wanted


def test_a_precomputed_kernel():
    assert_agrees(fit(SVC(kernel="precomputed"), X=X @ X.T), NEW @ X.T)


@pytest.mark.parametrize("gamma", ["scale", 0.01])
@pytest.mark.parametrize(("n_classes", "n_features"), [(60, 4), (4, 80)])
def test_many_classes_and_many_features(n_classes, n_features, gamma):
    X, y = blobs(n_classes, rows=8, features=n_features, spread=2)
    assert_agrees(fit(SVC(gamma=gamma), X=X, y=y), X + 0.3)


def test_a_large_one_vs_one_graph_grows_with_its_pairs():
    X, y = blobs(200, rows=2, features=2)
    model = fit(RidgeClassifier(), X=X, y=y, probability=True, cv=2)
    graph = assert_agrees(model, X[:40] + 0.1)
    assert graph.ByteSize() < 8 * 200 * model.codebook_.shape[1] / 4  # a quarter of one matrix


@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize(
    "learner", [SVC(), SVC(gamma=1), SVC(kernel="linear"), LinearSVC()], ids=repr
)
def test_a_model_of_sparse_rows_takes_dense_ones(learner, density):
    rows = sparse.random(160, 1200 if density < 0.1 else 30, density, "csr", random_state=0)
    assert_agrees(fit(learner, X=rows[:100], y=np.arange(100) % 10), rows[80:])


@pytest.mark.parametrize("gamma", ["scale", 0.3])
@pytest.mark.parametrize("flaw", ["offset", "far feature"])
def test_features_near_1e9(flaw, gamma):
    shift = 1e9 if flaw == "offset" else np.outer(np.arange(len(X)) % 3, [1e9, 0, 0])
    assert_agrees(fit(SVC(gamma=gamma), X=X + shift), X + 0.2 + shift)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(16))
def test_dirty_data(seed):
    X, y, weights, C, _ = dirty(seed, 60, 5, 4)
    model = fit(SVC(C=min(C, 100), gamma=("scale", 0.1)[seed % 2]), X=X, y=y, weights=weights)
    to_onnx(model, X * X.dtype.type(1 + 1e-10))  # which compares them
    labels = run(to_onnx(model, X[:1]), X)[0]
    assert np.mean(labels == model.predict(X)) > 0.95


@pytest.mark.parametrize("gamma", ["scale", 0.3])
def test_a_row_whose_square_overflows_is_only_far_away(gamma):
    rows = np.float32([[3e38, -3e38, 0], [1e20, 0, 0], [0, 0, 0]])
    assert_agrees(fit(SVC(gamma=gamma)), rows, SINGLE)


@pytest.mark.parametrize("method", METHODS)
def test_decoders(method):
    model = fit(SVC(), "ovr" if method == "argmax" else "ovo", decoding=method)
    assert_agrees(model, NEW, exact_ties=True)


@pytest.mark.parametrize("loss", [*LOSSES, lambda u: np.where(u < 0, 1 - u, np.exp(-abs(u)))])
@pytest.mark.parametrize("method", ["loss_based", "loss_weighted"])
def test_losses(method, loss):
    model = fit(RidgeClassifier(), "sparse_random", decoding=method, loss=loss)
    assert_agrees(model, np.vstack([NEW, 1e4 * NEW[:20]]))


@pytest.mark.parametrize("method", ["vote", "dag", "hamming", "loss_weighted", "euclidean"])
def test_exact_ties_go_as_in_the_model(method):
    grid = np.random.default_rng(0).integers(3, size=(len(y), 3)).astype(float)
    model = fit(DecisionTreeClassifier(), X=X, decoding=method)
    assert model.predict(NEW).tolist() == run(to_onnx(model, NEW), NEW)[0].tolist()
    # At the origin every pair is drawn, so only the classes' precedence is left.
    model = fit(RidgeClassifier(fit_intercept=False), X=grid, decoding=method)
    assert_agrees(model, np.zeros((2, 3)), exact_ties=True)


@pytest.mark.parametrize("design", ["ovo", "ovr", "exhaustive"])
def test_equal_probabilities_go_to_the_class_that_the_scores_favour(design):
    model = fit(RidgeClassifier(), design, probability=True)
    calibrator = model._fit.calibrator
    flat = Multinomial.plain(np.zeros(2), 5, 5)
    model._fit = replace(model._fit, calibrator=replace(calibrator, second_stage=flat))
    assert len(set(model.predict(NEW))) > 2
    assert_agrees(model, NEW, exact_ties=True)


def test_every_term_of_the_calibration():
    model, rng = fit(RidgeClassifier(), probability=True), np.random.default_rng(0)
    stage = Multinomial(*(rng.normal(size=shape) for shape in (2, 5, 5, (5, 3), (3, 5))))
    calibrator = replace(
        model._fit.calibrator,
        sigmoids=replace(model._fit.calibrator.sigmoids, limit=1.5),
        second_stage=stage,
        row_temperature=RowTemperature(np.array([1.5, -1]), np.array([0.5, 2])),
    )
    model._fit = replace(model._fit, calibrator=calibrator)
    assert_agrees(model, NEW)


@pytest.mark.parametrize("design", ["ovo", "ovr", "exhaustive"])
def test_few_rows_keep_the_decoders_winner(design):
    X, y = blobs(5, rows=3, spread=2.5)
    model = fit(RidgeClassifier(), design, X, y, probability=True, cv=3)
    assert model._fit.calibrator.keeps_winner
    assert_agrees(model, NEW, exact_ties=True)


@pytest.mark.parametrize("calibration", ["multinomial", "temperature", None])
@pytest.mark.parametrize(
    ("design", "coupling"), [("ovo", "wu_lin_weng"), ("ovo", "price"), ("ovr", "normalize")]
)
def test_couplings(design, coupling, calibration):
    assert_agrees(
        fit(SVC(), design, probability=True, coupling=coupling, calibration=calibration), NEW
    )


def test_a_regression_straight_on_the_columns():
    assert_agrees(fit(SVC(), "dense_random", probability=True, coupling=None), NEW)


@pytest.mark.parametrize("probability", [False, True])
def test_costs(probability):
    costs = np.random.default_rng(0).exponential(size=(5, 5)) * (1 - np.eye(5))
    model = fit(logistic(1), "ovr", probability=probability, costs=costs)
    assert np.any(model.predict(NEW) != model.predict_proba(NEW).argmax(axis=1))
    assert_agrees(model, NEW)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("design", ["ovo", "ovr", "ordinal"])
@pytest.mark.parametrize("absent", [[1], [0, 2, 3]])
def test_classes_without_weight_and_their_unfitted_columns(absent, design, probability):
    model = fit(logistic(1), design, weights=1.0 - np.isin(y, absent), probability=probability)
    assert not set(run(assert_agrees(model, NEW), NEW)[0]) & set(absent)


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("design", ["ovo", "ovr"])
@pytest.mark.parametrize("learner", [SVC(), logistic(1)], ids=name_of)
def test_two_classes(learner, design, probability):
    assert_agrees(fit(learner, design, y=y > 1, probability=probability), NEW)


@pytest.mark.parametrize(
    "labels",
    [WORDS.astype(object), np.arange(5) * -3.0, np.uint8([9, 7, 5, 3, 255]), np.arange(5) << 60],
)
def test_labels_keep_their_values(labels):
    assert_agrees(fit(RidgeClassifier(), y=labels[y]), NEW, exact_ties=True)


def test_columns_that_partial_fit_has_not_reached():
    model = OneVsOneClassifier(SGDClassifier(random_state=0))
    assert_agrees(model.partial_fit(X[y < 3], y[y < 3], classes=range(5)), NEW)


GENERIC = [
    DecisionTreeClassifier(max_depth=3),
    RandomForestClassifier(10),
    GradientBoostingClassifier(n_estimators=5),
    GaussianNB(),
    KNeighborsClassifier(3),
    NuSVC(nu=0.2),
    Ridge(),
    SGDClassifier(loss="log_loss"),
    SGDClassifier(loss="modified_huber", alpha=1),
    make_pipeline(StandardScaler(), logistic(1)),
    make_pipeline(StandardScaler(), LinearSVC()),
    make_pipeline(StandardScaler(), SVC()),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("design", ["ovo", "ovr"])
@pytest.mark.parametrize("learner", GENERIC, ids=repr)
def test_learners_that_skl2onnx_converts(learner, design, dtype):
    model = fit(learner, design, X[y < 3].astype(dtype), y[y < 3])
    assert_agrees(model, NEW.astype(dtype), 1e-4)


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize("learner", [SVC(), logistic(1), DecisionTreeClassifier()], ids=name_of)
def test_multilabel_with_constant_labels(learner):
    X, Y = make_multilabel_classification(150, 6, n_classes=6, random_state=0)
    Y[:, 1], Y[:, 4] = 0, 1
    model = OneVsRestClassifier(learner).fit(X[:100], Y[:100])
    labels, values = run(to_onnx(model, X[:2]), X)
    method = getattr(model, "predict_proba", model.decision_function)
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_allclose(values, method(X), atol=1e-9)


@pytest.mark.filterwarnings("ignore:Label")
@pytest.mark.parametrize(
    "options",
    [
        {"threshold": -0.3},
        {"threshold": "f1", "min_labels": 3},
        {"threshold": "f1", "probability": True},
        {"threshold": 0.9, "probability": True, "min_labels": 6},
    ],
    ids=str,
)
def test_multilabel_thresholds_and_probabilities(options):
    X, Y = make_multilabel_classification(150, 6, n_classes=6, random_state=0)
    Y[:, 1], Y[:, 4] = 0, 1
    model = OneVsRestClassifier(RidgeClassifier(), **options).fit(X[:100], Y[:100])
    labels, values = run(to_onnx(model, X), X)
    method = getattr(model, "predict_proba", model.decision_function)
    np.testing.assert_array_equal(labels, model.predict(X))
    np.testing.assert_allclose(values, method(X), atol=1e-9)


def test_any_number_of_rows():
    model = fit(SVC(), probability=True)
    graph, size = to_onnx(model, X), kernel_graph.block_rows(model._fit.models)
    rows = np.resize(NEW, (2 * size + 1, 3))
    for n_rows in (0, 1, size, size + 1, 2 * size, 2 * size + 1):
        labels, values = run(graph, rows[:n_rows])
        assert labels.tolist() == model.predict(rows)[:n_rows].tolist()
        assert values.shape == (n_rows, 5)


@pytest.mark.parametrize("n_rows", [1, 300])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_run_fails_on_values_that_the_model_refuses(value, n_rows):
    rows = NEW[:n_rows].copy()
    rows[-1, 1] = value
    with pytest.raises(Exception, match="X holds NaN or infinity"):
        run(to_onnx(fit(SVC()), X), rows)
