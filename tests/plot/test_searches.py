"""The picture of a search."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from samples import blobs
from sklearn.svm import SVC

from polytomy import GridSearchCV, plot

X, Y = blobs(3, spread=2)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_every_candidate_has_a_cell_with_its_score(ax):
    search = GridSearchCV(SVC(), {"C": [0.01, 1], "gamma": [0.1, 0.10001, 50.0]}).fit(X, Y)
    cells = plot.search(search, ax=ax).images[0].get_array()
    np.testing.assert_array_equal(cells, search.cv_results_["mean_test_score"].reshape(2, 3).T)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.1", "0.10001", "50"]


@pytest.mark.filterwarnings("ignore:One or more")
@pytest.mark.parametrize(("grid", "score"), [({}, 1.0), ({"C": [1, 2], "gamma": [1, 2]}, np.nan)])
def test_nothing_to_draw(ax, grid, score):
    search = GridSearchCV(SVC(), grid, scoring=lambda *_: score).fit(X, Y)
    with pytest.raises(ValueError, match="nothing to draw"):
        plot.search(search, ax=ax)
