"""The pictures hold the right numbers, and draw with any labels."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from polytomy import Codebook, CodebookClassifier, GridSearchCV, compare, plot, scaling_study

X, codes = make_blobs([50, 40, 30], cluster_std=2, random_state=0)
NAMES = np.array([r"$\bad{$", "_hidden", "x" * 200])
y = NAMES[codes]


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return CodebookClassifier(LogisticRegression(), probability=True, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def table():
    return compare(X, y, RidgeClassifier(), {NAMES[0]: "ovr", "b": "ovo"}, cv=2)


@pytest.fixture(scope="module")
def study():
    designs = {NAMES[0]: "ovr", "_b": "ovo"}
    return scaling_study(RidgeClassifier(), designs, n_classes=[3, 6], n_samples=60, repeats=1)


@pytest.fixture
def pictures(model, table, study):
    return {
        "codebook": (model,),
        "comparison": (table,),
        "scaling": (study,),
        "reliability": (model, X, y),
        "pair_difficulty": (model, X, y),
        "binary_problems": (model, X, y),
        "search": (GridSearchCV(RidgeClassifier(), {"alpha": [1, 2]}, cv=2).fit(X, y),),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", plot.__all__)
def test_drawing_on_new_and_on_given_axes(name, pictures):
    given = Figure().add_subplot()
    assert np.ravel(getattr(plot, name)(*pictures[name], ax=given)).tolist() == [given]
    assert given.has_data()
    assert not plt.get_fignums()
    np.ravel(getattr(plot, name)(*pictures[name]))[0].figure.canvas.draw()  # parses all the text
    assert len(plt.get_fignums()) == 1


def test_codebook():
    matrix = [[1, -1, -1], [-1, 1, 1], [0, 1, -1]]
    assert_array_equal(plot.codebook(matrix).images[0].get_array(), matrix)
    chosen = plot.codebook(matrix, columns=[2, 0]).images[0].get_array()
    assert_array_equal(chosen, np.array(matrix)[:, [2, 0]])
    with pytest.raises(ValueError, match="from 0 to 2"):
        plot.codebook(matrix, columns=[3])


def test_a_huge_codebook_is_cut_and_says_so():
    ax = plot.codebook(Codebook.one_vs_one(1000))
    assert ax.get_title() == "1,000 classes, 1,000 of 499,500 binary problems"
    assert len(ax.get_yticks()) < 60


def test_scaling_has_solid_times_on_the_left_and_dashed_learners_on_the_right(study):
    left, right = plot.scaling(study).figure.axes
    assert [line.get_linestyle() for line in left.lines + right.lines] == ["-"] * 4 + ["--"] * 2
    assert sorted(t for line in left.lines for t in line.get_ydata()) == sorted(study["fit_time"])
    assert [list(line.get_ydata()) for line in right.lines] == [[3, 6], [3, 15]]
    assert len(left.get_legend().get_texts()) == 6


def test_comparison(table):
    (ax,) = plot.comparison(table, "log_loss")
    assert [bar.lines[0].get_xdata()[0] for bar in ax.containers] == table["log_loss"].tolist()
    with pytest.raises(ValueError, match="measures"):
        plot.comparison(table, "f1")
    with pytest.raises(ValueError, match="needs 2 axes"):
        plot.comparison(table, ["accuracy", "log_loss"], ax=ax)


def test_reliability_equals_scikit_learns_curve(model):
    confidence, is_right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    share, mean = calibration_curve(is_right, confidence, n_bins=5, strategy="quantile")
    line = plot.reliability(model, X, y, n_bins=5).containers[0].lines[0]
    assert_allclose(line.get_xydata(), np.column_stack([mean, share]))
    with pytest.raises(ValueError, match="probability=True"):
        plot.reliability(CodebookClassifier().fit(X, y), X, y)


def test_pair_difficulty_is_the_balanced_error_between_two_classes(model):
    cells = plot.pair_difficulty(model, X, y).images[0].get_array()
    for pair in ([0, 1], [0, 2], [1, 2]):
        rows = np.isin(codes, pair)
        chosen = np.array(pair)[model.predict_proba(X[rows])[:, pair].argmax(axis=1)]
        assert_allclose(cells[*pair], 100 - 100 * balanced_accuracy_score(codes[rows], chosen))


def test_with_many_classes_the_hardest_pair_comes_first():
    centres = 10 * np.eye(30)
    centres[23] = centres[7]
    data, labels = make_blobs(600, centers=centres, random_state=0)
    model = CodebookClassifier(RidgeClassifier(), codebook="ovr").fit(data[:300], labels[:300])
    ticks = plot.pair_difficulty(model, data[300:], labels[300:]).get_yticklabels()
    assert [tick.get_text() for tick in ticks[:2]] == ["7", "23"]
    assert len(ticks) == 20


@pytest.mark.filterwarnings("error")
def test_binary_problems_draw_each_side_and_the_boundary():
    frame = pd.DataFrame(X, columns=["width", "height"])
    model = CodebookClassifier(RidgeClassifier()).fit(frame, y)
    axes = plot.binary_problems(model, frame, y)
    assert (len(axes), axes[0].get_xlabel()) == (3, "width")
    _, boundary, left_out, minus, plus = axes[0].collections
    for points, code in [(plus, 0), (minus, 1), (left_out, 2)]:
        assert_allclose(points.get_offsets(), X[codes == code])
    on_line = pd.DataFrame(boundary.get_paths()[0].vertices, columns=frame.columns)
    assert_allclose(model.column_scores(on_line)[:, 0], 0, atol=1e-9)


def test_data_that_does_not_suit(model):
    with pytest.raises(ValueError, match="two features"):
        plot.binary_problems(model, np.hstack([X, X]), y)
    with pytest.raises(ValueError, match="none of the model's classes"):
        plot.pair_difficulty(model, X, codes)


def test_counts_may_be_numpys_integers(model):
    assert len(plot.pair_difficulty(model, X, y, max_classes=np.int64(2)).get_yticklabels()) == 2
    (curve,) = plot.reliability(model, X, y, n_bins=np.int64(3)).containers
    assert len(curve[0].get_xdata()) == 3


def test_an_unfitted_classifier_has_no_codebook_to_draw():
    with pytest.raises(ValueError, match="not fitted"):
        plot.codebook(CodebookClassifier())


def test_a_search_is_drawn_as_its_best_model():
    steps = [
        ("scale", StandardScaler()),
        ("model", CodebookClassifier(RidgeClassifier(), codebook="ovr")),
    ]
    search = GridSearchCV(Pipeline(steps), {"model__estimator__alpha": [1, 10]}, cv=2).fit(X, y)
    scaler, best = search.best_estimator_
    drawn, expected = (plot.codebook(item).images[0].get_array() for item in (search, best))
    assert_array_equal(drawn, expected)
    assert len(plot.binary_problems(search, X, y)) == 3
    assert plot.pair_difficulty(search, X, y).images
    scores = plot.codebooks._scores_on_mesh(search, X.T, np.arange(3))
    assert_allclose(scores.T, best.column_scores(scaler.transform(X)))


@pytest.mark.parametrize("draw", [plot.binary_problems, plot.pair_difficulty, plot.reliability])
def test_a_search_without_a_model_is_refused(draw):
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1]}, cv=2, refit=False).fit(X, y)
    with pytest.raises(ValueError, match="refit=True"):
        draw(search, X, y)
