import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from polytomy.probability import cost_matrix

CLASSES = np.array(["a", "b"])


def test_a_frame_is_aligned_on_both_axes_and_may_have_other_classes():
    costs = pd.DataFrame([[1, 2, 3], [4, 5, 6], [7, 8, 9]], index=[*"bca"], columns=[*"cba"])
    assert_array_equal(cost_matrix(costs, CLASSES), [[9, 8], [3, 2]])


def test_boolean_classes_are_labels_and_not_a_mask():
    costs = pd.DataFrame([[0, 1], [2, 0]], index=[True, False], columns=[True, False])
    assert_array_equal(cost_matrix(costs, np.array([False, True])), [[0, 2], [1, 0]])


def test_the_callers_array_is_copied():
    costs = np.eye(2)
    assert not np.shares_memory(cost_matrix(costs, CLASSES), costs)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (np.eye(3), r"each of the 2 classes \('a', 'b'\)"),
        ([[0, np.nan], [1, 0]], "finite"),
        ([[0, "x"], [1, 0]], "matrix of numbers"),
        ({"a": 1}, "matrix of numbers"),
        (pd.DataFrame(np.eye(2), columns=[*"ab"]), "lacks 'a', 'b' in its index"),
        (pd.DataFrame(np.eye(2), index=[*"ab"], columns=[*"aa"]), "repeats 'a' in its columns"),
    ],
)
def test_bad_costs_are_named(costs, message):
    with pytest.raises(ValueError, match=message):
        cost_matrix(costs, CLASSES)
