"""What `to_onnx`, skl2onnx and `polytomy export` take, and what they refuse."""

import json
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from graphs import assert_agrees, onnx, run
from samples import LabelsOnly, blobs, logistic, python
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import polytomy
from polytomy import (
    ExportError,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    to_onnx,
)
from polytomy.cli import main
from polytomy.decoding import graph as decoding_graph
from polytomy.engines.generic import graph as generic_graph
from polytomy.tensors import operations

skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)

X, numbers = blobs(spread=1.5)
y = np.array(["ash", "elm", "fir", "oak"])[numbers]
SINGLE = X.astype(np.float32)
FRAME = pd.DataFrame(X, columns=["a", "b c", "label"])
MIXED = FRAME.assign(colour=np.array(["Red", "green", "blue"])[(numbers + (X[:, 0] > 0)) % 3])


def by_column(frame):
    return {name: frame[[name]].to_numpy() for name in frame}


def test_a_frame_of_numbers_is_one_matrix_and_the_file_names_its_columns():
    graph = assert_agrees(OneVsOneClassifier(SVC()).fit(FRAME, y), FRAME, feed=X)
    metadata = {entry.key: json.loads(entry.value) for entry in graph.metadata_props}
    assert metadata == {"classes": sorted(set(y)), "feature_names": list(FRAME)}


def test_whole_numbers_are_taken_as_float64():
    whole = (3 * X).astype(int)
    assert_agrees(OneVsOneClassifier(SVC()).fit(whole, y), whole.tolist(), feed=1.0 * whole)


@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(),
        StandardScaler(with_mean=False),
        StandardScaler(with_std=False),
        MinMaxScaler((-1, 2), clip=True),
        MaxAbsScaler(),
        RobustScaler(),
        RobustScaler(with_centering=False, with_scaling=False),
    ],
    ids=repr,
)
def test_scalers_and_shared_engines_need_no_skl2onnx(scaler, monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    monkeypatch.delitem(sys.modules, "polytomy.export.learners", raising=False)
    model = make_pipeline(scaler, OneVsOneClassifier()).fit(X, y)
    assert_agrees(model, 2 * X)
    assert_agrees(model, SINGLE, 1e-4)
    with pytest.raises(ExportError, match=r"PCA.* needs skl2onnx"):
        to_onnx(make_pipeline(scaler, PCA(), OneVsOneClassifier()).fit(X, y), X)


@pytest.mark.parametrize("step", [Binarizer(), *map(Normalizer, ["l1", "l2", "max"])], ids=repr)
def test_a_row_of_zeros(step):
    model = make_pipeline(step, OneVsRestClassifier(logistic(1))).fit(X, y)
    assert_agrees(model, np.vstack([X, np.zeros(3)]))
    assert_agrees(model, np.vstack([SINGLE, np.zeros(3, np.float32)]), 1e-4)


@pytest.mark.parametrize("in_training", [False, True])
@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeClassifier(min_samples_leaf=9),
        DecisionTreeRegressor(min_samples_leaf=9),
        RandomForestClassifier(3, min_samples_leaf=5),
        ExtraTreesClassifier(3, min_samples_leaf=5),
        HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_trees_send_missing_values_their_own_way(learner, in_training):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    model = OneVsRestClassifier(learner, random_state=0).fit(holed if in_training else X, y)
    assert_agrees(model, np.vstack([X[:2], holed]), 1e-4)


@pytest.mark.parametrize("learner", [NuSVC(), GaussianNB(), BaggingClassifier(n_estimators=2)])
def test_other_learners_graphs_fail_on_missing_values(learner):
    graph = to_onnx(OneVsOneClassifier(learner, random_state=0).fit(X, y), SINGLE)
    with pytest.raises(Exception, match="X holds NaN or infinity"):
        run(graph, np.float32([[0, np.nan, 0]]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "learner",
    [GaussianNB(), MultinomialNB(), ComplementNB(), BernoulliNB(), MLPClassifier(5, max_iter=30)],
    ids=repr,
)
def test_far_rows_whose_probabilities_are_all_tiny(learner, dtype):
    rows = np.maximum(SINGLE, 0)
    model = OneVsRestClassifier(learner, random_state=0).fit(rows.astype(dtype), y)
    far = 30 * np.random.default_rng(0).standard_normal((100, 3), np.float32)
    assert_agrees(model, np.vstack([rows, far]), 1e-4)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (TfidfVectorizer(sublinear_tf=True), "sublinear_tf"),
        (TfidfVectorizer(stop_words=["of"], ngram_range=(1, 2)), "stop_words"),
    ],
)
def test_flaws_of_skl2onnx_are_refused_though_the_sample_hides_them(step, reason):
    rows = [f"{name} tree" for name in y]
    with pytest.raises(ExportError, match=reason):
        to_onnx(make_pipeline(step, OneVsRestClassifier(logistic(1))).fit(rows, y), rows)


def test_nested_pipelines_and_searches():
    search = GridSearchCV(
        make_pipeline(PCA(2), OneVsOneClassifier()), {"pca__whiten": [True]}, cv=2
    )
    assert_agrees(
        make_pipeline(StandardScaler(), "passthrough", search).fit(X + 1e9, y), X + 1e9, 1e-6
    )


@pytest.mark.parametrize("kind", [polytomy.GridSearchCV, polytomy.RaceSearchCV])
def test_our_searches_export_their_best_model(kind):
    search = kind(OneVsOneClassifier(SVC()), {"estimator__C": [0.01, 1]}, cv=2).fit(X, y)
    assert_agrees(search, X)
    import_module("polytomy.export.converters")
    labels = run(skl2onnx.to_onnx(search, X), X)[0]
    np.testing.assert_array_equal(labels, search.best_estimator_.predict(X))


@pytest.mark.parametrize("inside", [False, True])
def test_a_column_transformer_gets_an_input_for_each_column(inside):
    step = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), list(FRAME)))
    if inside:
        model = OneVsRestClassifier(make_pipeline(step, logistic(1)))
    else:
        model = make_pipeline(step, OneVsRestClassifier(logistic(1)))
    graph = assert_agrees(model.fit(MIXED, y), MIXED, 1e-6, feed=by_column(MIXED))
    assert [output.name for output in graph.graph.output] == ["label_", "probabilities"]


def test_missing_text_is_refused_by_its_column_and_exports_once_it_is_filled():
    gaps = MIXED.assign(colour=MIXED.colour.mask(np.arange(len(y)) % 5 == 4))
    step = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), list(FRAME)))
    model = make_pipeline(step, OneVsRestClassifier(logistic(1)))
    with pytest.raises(ExportError, match=r"column 'colour' .* missing text as ''"):
        to_onnx(model.fit(gaps, y), gaps)
    filled = gaps.fillna({"colour": ""})
    assert_agrees(model.fit(filled, y), filled, 1e-6, feed=by_column(filled))


def test_texts():
    texts = [f"Éa {name} a {MIXED.colour[k]}, ёлка-{k % 3}1 Ёлка" for k, name in enumerate(y)]
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2)), OneVsRestClassifier(logistic(1))
    ).fit(texts, y)
    assert_agrees(model, texts, 1e-5, feed=np.array(texts, dtype=object))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (OneVsOneClassifier(LabelsOnly()), "lacks a converter for LabelsOnly"),
        (make_pipeline(FunctionTransformer(np.sin), OneVsOneClassifier()), "FunctionTransformer"),
        (OneVsOneClassifier(probability=True, coupling="hastie_tibshirani"), "iterates"),
        (OneVsOneClassifier(decoding="loss_based", loss=np.cos), "loss function.*cos"),
        (OneVsOneClassifier(decoding="loss_based", loss=np.vectorize(abs)), "loss function"),
    ],
)
def test_what_has_no_exact_graph_is_refused_with_the_reason(model, reason):
    with pytest.raises(ExportError, match=f"can't be exported: .*{reason}"):
        to_onnx(model.fit(X, y), X)


def test_a_graph_too_large_for_a_file_is_refused_before_it_is_built():
    with pytest.raises(ExportError, match="only 2 GB"):
        operations.dense(sparse.csr_array((10**5, 10**5)), np.float32)


def test_labels_that_onnx_has_no_type_for():
    graph = assert_agrees(OneVsOneClassifier().fit(X, numbers.astype(np.longdouble)), X)
    assert json.loads(graph.metadata_props[0].value) == [0, 1, 2, 3]
    with pytest.raises(ExportError, match=r"UTF-8.*ud800"):
        to_onnx(OneVsOneClassifier().fit(X, np.where(numbers, y, "\ud800")), X)


def test_bad_arguments():
    model = OneVsOneClassifier().fit(X, y)
    for unfitted in (OneVsOneClassifier(), GridSearchCV(model, {})):
        with pytest.raises(NotFittedError):
            to_onnx(unfitted, X)
    with pytest.raises(TypeError, match="got SVC"):
        to_onnx(SVC().fit(X, y), X)
    with pytest.raises(ValueError, match="no rows"):
        to_onnx(model, X[:0])
    with pytest.raises(ValueError, match="X has 2 features"):
        to_onnx(model, X[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        to_onnx(model, np.vstack([X, [0, np.nan, 0]]))


@pytest.mark.parametrize("sample", [X, SINGLE], ids=["float64", "float32"])
def test_the_check_catches_slightly_wrong_scores(monkeypatch, sample):
    monkeypatch.setattr(decoding_graph, "tie_break", lambda total: total / (3 * abs(total) + 4))
    with pytest.raises(ExportError, match="disagrees with it on row 0"):
        to_onnx(OneVsOneClassifier().fit(X, y), sample)


def test_the_check_catches_wrong_labels(monkeypatch):
    monkeypatch.setattr(polytomy.estimators.graph, "_as_labels", lambda c: c[::-1].astype(object))
    with pytest.raises(ExportError, match="disagrees"):
        to_onnx(OneVsOneClassifier(probability=True).fit(X, y), X)


def test_the_check_lets_rounding_decide_rows_on_a_boundary():
    model = OneVsOneClassifier(RidgeClassifier()).fit(X, y)
    w, b = model.coef_[0], model.intercept_[0]
    to_onnx(model, X - np.outer(X @ w + b, w) / (w @ w))


def test_a_subclass_with_other_answers_is_refused():
    class Contrary(OneVsOneClassifier):
        def predict(self, X):
            return self.classes_[self.decision_function(X).argmin(axis=1)]

    with pytest.raises(ExportError, match="disagrees"):
        to_onnx(Contrary().fit(X, y), X)


@pytest.mark.parametrize("opset", [13, 17, None])
@pytest.mark.parametrize(
    "last",
    [
        OneVsRestClassifier(SVC()),
        OneVsOneClassifier(SVC(), probability=True),
        OutputCodeClassifier(DecisionTreeClassifier(max_depth=3), random_state=0),
    ],
    ids=repr,
)
def test_skl2onnx_converts_a_pipeline_that_ends_in_ours(last, opset):
    model = make_pipeline(StandardScaler(), last).fit(X, y)
    graph = skl2onnx.to_onnx(model, SINGLE[:1], target_opset=opset, options={"zipmap": False})
    onnx.checker.check_model(graph, full_check=True)
    rows = np.tile(SINGLE, (4, 1))
    labels, values = run(graph, rows)
    method = getattr(model, "predict_proba", model.decision_function)
    np.testing.assert_array_equal(labels, model.predict(rows))
    np.testing.assert_allclose(values, method(rows), atol=1e-4)


def test_skl2onnx_needs_no_import_beforehand():
    code = """
import numpy, polytomy, skl2onnx, sklearn.linear_model, sklearn.pipeline
X = numpy.eye(3)
last = polytomy.OneVsOneClassifier(sklearn.linear_model.SGDClassifier())
model = sklearn.pipeline.make_pipeline(last).fit(X, list("abc"))
graph = skl2onnx.to_onnx(model, X, options={id(last): {"zipmap": False}})
print(*(output.name for output in graph.graph.output))
"""
    assert python(code) == "label probabilities"


def test_skl2onnx_gives_raw_scores_and_takes_ours_inside_its_own():
    model = OneVsRestClassifier(logistic(1)).fit(X, numbers)
    graph = skl2onnx.to_onnx(model, X, options={"raw_scores": True})
    np.testing.assert_allclose(run(graph, X)[1], model.decision_function(X))
    members = [("a", model), ("b", OneVsOneClassifier(probability=True))]
    both = VotingClassifier(members, voting="soft", flatten_transform=False).fit(X, numbers)
    graph = skl2onnx.to_onnx(both, SINGLE, target_opset=18, options={"zipmap": False})
    np.testing.assert_allclose(run(graph, SINGLE)[1], both.predict_proba(X), atol=1e-5)


def test_a_wrong_graph_of_a_learner_is_caught_under_skl2onnx_too(monkeypatch):
    right = generic_graph._scores
    monkeypatch.setattr(generic_graph, "_scores", lambda *arguments: -right(*arguments))
    with pytest.raises(ExportError, match="disagrees"):
        skl2onnx.to_onnx(OneVsOneClassifier(DecisionTreeClassifier()).fit(X, y), SINGLE)


@pytest.fixture
def fit_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fit(table, *options):
        table.assign(tree=y).to_csv("train.csv", index=False)
        assert main(["fit", "train.csv", "--target", "tree", "-o", "model", *options]) == 0

    return fit


@pytest.mark.parametrize("learner", ["svm", "logistic", "tree"])
def test_the_command_exports_its_preprocessing(fit_table, learner):
    fit_table(MIXED.mask(np.eye(*MIXED.shape, dtype=bool)), "--learner", learner, "--probability")
    tree = "sklearn.tree._tree.Tree"
    assert main(["export", "model", "-o", "model.onnx", "--trust", tree]) == 0
    new = MIXED[:40].assign(colour=["RED", "red", "Green", "blue", "mauve", "", "NA", "Red"] * 5)
    new.loc[::3, "a"] = np.nan
    labels, probabilities = run(onnx.load("model.onnx"), by_column(new))
    model = polytomy.load("model", trusted=[tree])
    with pytest.warns(UserWarning, match="weren't in training"):
        expected = model.predict(new), model.predict_proba(new)
    np.testing.assert_array_equal(labels, expected[0])
    np.testing.assert_allclose(probabilities, expected[1], atol=1e-9)


def test_the_command_refuses_dates_and_loses_nothing(fit_table, tmp_path, capsys):
    fit_table(FRAME.assign(day=pd.date_range("2020-01-01", periods=len(y))))
    (tmp_path / "model.onnx").write_text("earlier")
    assert main(["export", "model", "-o", "model.onnx"]) == 1
    assert "it reads dates from 'day'" in capsys.readouterr().err
    assert (tmp_path / "model.onnx").read_text() == "earlier"
    assert main(["export", "model", "-o", "model"]) == 1
    assert "would overwrite an input" in capsys.readouterr().err


@pytest.mark.parametrize("labels", [X[:, 0] > X[:, 0].mean(), X.mean(0) < X], ids=["two", "tags"])
def test_a_learners_own_threshold_is_refused(labels):
    model = OneVsRestClassifier(FixedThresholdClassifier(logistic(1), threshold=0.9))
    with pytest.raises(ExportError, match="thresholds of their own"):
        to_onnx(model.fit(X, labels), X)


def text_model(texts, **options):
    steps = TfidfVectorizer(**options), OneVsRestClassifier(RidgeClassifier())
    return make_pipeline(*steps).fit(texts, list("abbc"))


@pytest.mark.parametrize("odd", ["ΟΔΟΣ", "ΟΔΟΣ, card", "İzmir"])
def test_text_that_would_be_lowered_differently_fails_the_run(odd):
    texts = ["οδος", "card", "card İzmir".lower(), "ΣΩΣΤΑ"]
    model, lowered = text_model(texts), np.array([*texts, odd.lower(), ""], object)
    graph = assert_agrees(model, lowered, 1e-5)
    with pytest.raises(Exception, match=r"send text\.lower"):
        run(graph, np.array(["card", odd], object))


def test_a_final_sigma_is_harmless_where_no_term_has_a_sigma():
    texts = ["road", "card", "card lost", "bill"]
    assert_agrees(text_model(texts), np.array([*texts, "ΟΔΟΣ bill"], object), 1e-5)


def test_stop_words_that_keep_their_case_are_refused():
    texts = ["road", "card", "card lost", "bill"]
    with pytest.raises(ExportError, match="lowercase=False"):
        to_onnx(text_model(texts, stop_words=["lost"], lowercase=False), texts)


@pytest.mark.filterwarnings("ignore:.*weren't in training")
def test_the_commands_graph_reads_any_capitals_as_predict_does_or_fails(fit_table):
    values = ["McCoy", "mccoy", "Na", "Straße", "οδος", "ёлка", "İzmir", "Café"]
    fit_table(
        FRAME.assign(colour=np.resize(values, len(y))),
        "--learner=ridge",
        "--no-tune",
        "--probability",
    )
    assert main(["export", "model", "-o", "model.onnx"]) == 0
    graph, model = onnx.load("model.onnx"), polytomy.load("model")
    spellings = [*values, "mCcOY", "NA", "nA", "", "sTRAsse", "STRAßE", "ΟΔΟΣ", "cAFÉ", "ель"]
    new = FRAME[: len(spellings)].assign(colour=spellings)
    np.testing.assert_allclose(run(graph, by_column(new))[1], model.predict_proba(new), atol=1e-9)
    assert len(run(graph, by_column(new[:0]))[0]) == 0
    for odd in "ёЛка", "οΔος":
        with pytest.raises(Exception, match="colour holds a category in unusual capitals"):
            run(graph, by_column(new.assign(colour=odd)))
