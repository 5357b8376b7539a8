import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from polytomy.probability import make_folds

pytestmark = pytest.mark.filterwarnings("error")
SORTED = np.repeat([0, 1, 2, 3], [50, 20, 2, 1])


def held_out(folds):
    return [fold.test.tolist() for fold in folds]


def test_a_number_of_folds_stratifies_and_holds_out_each_row_once():
    folds = make_folds(5, SORTED)
    assert [np.bincount(SORTED[fold.test])[:2].tolist() for fold in folds] == [[10, 4]] * 5
    assert_array_equal(np.sort(np.concatenate(held_out(folds))), np.arange(72))  # not the lone row


def test_small_classes_lose_their_rows_in_the_same_folds():
    labels = np.repeat(np.arange(7), 2)
    assert [labels[fold.test].tolist() for fold in make_folds(5, labels)] == [list(range(7))] * 2


def test_folds_repeat_unless_the_seed_changes():
    assert held_out(make_folds(5, SORTED)) == held_out(make_folds(None, SORTED))
    assert held_out(make_folds(5, SORTED)) != held_out(make_folds(5, SORTED, random_state=1))


@pytest.mark.parametrize(
    "cv", [2, 5, 500, KFold(3), ShuffleSplit(4, random_state=0), TimeSeriesSplit(3)], ids=str
)
def test_every_fold_trains_on_every_class_and_on_none_of_its_test_rows(cv):
    weights = np.ones(len(SORTED))
    weights[[3, 55, 70]] = 0
    folds = make_folds(cv, SORTED, weights)
    assert folds
    for fold in folds:
        assert np.bincount(SORTED, weights * fold.train).all()
        assert len(fold.test)
        assert weights[fold.test].all()
        assert not fold.train[fold.test].any()


def test_rows_of_zero_weight_leave_the_folds_as_if_absent():
    kept = np.flatnonzero(np.arange(len(SORTED)) % 7 != 3)
    weighted = make_folds(5, SORTED, np.isin(range(len(SORTED)), kept) * 1.0)
    assert held_out(weighted) == [kept[fold.test].tolist() for fold in make_folds(5, SORTED[kept])]


@pytest.mark.parametrize("cv", [4, 50, GroupKFold(3)], ids=str)
def test_groups_stay_whole(cv):
    labels, groups = SORTED[:72], np.array(list("abcdefgh"))[np.arange(72) % 8]
    folds = make_folds(cv, labels, groups=groups)
    assert len(folds) >= 3
    for fold in folds:
        common = fold.train & (labels < 2)  # a rare class may have to stay behind
        assert not set(groups[common]) & set(groups[fold.test])


def test_classes_of_one_row_give_no_folds():
    assert make_folds(5, np.arange(4)) == []
    assert make_folds(5, np.arange(4), groups=np.arange(4)) == []


def test_given_pairs_are_followed():
    (fold,) = make_folds(iter([([0, 1], [3])]), np.array([0, 1, 0, 1]))
    assert (fold.train.tolist(), fold.test.tolist()) == ([True, True, False, False], [3])


def test_a_splitter_can_see_the_original_labels():
    class HoldOutFirstCat:
        def split(self, X, y, groups):
            yield [0, 2, 3], [list(y).index("cat")]

        def get_n_splits(self, X, y, groups):
            return 1

    y = np.array(["dog", "cat", "cat", "dog"])
    assert held_out(make_folds(HoldOutFirstCat(), np.array([1, 0, 0, 1]), y=y)) == [[1]]


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "at least 2 folds"),
        ("prefit", None, "cv"),
        ([([0, 1, 2], [2, 3])], None, "1 of its test rows among its training rows"),
        ([([0, 1], [4])], None, "row numbers below 4"),
        (2, [1, 1, 1, 1], "at least 2 groups"),
        (2, [1, 2], "groups must have shape"),
    ],
)
def test_bad_input_is_named(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        make_folds(cv, np.array([0, 1, 0, 1]), groups=groups)
