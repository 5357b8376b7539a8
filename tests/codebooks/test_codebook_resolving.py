import numpy as np
import pandas as pd
import pytest

from polytomy.codebooks import DESIGNS, Codebook, as_codebook, resolve

OWN = [[1, -1, -1], [-1, 1, 1], [0, 1, -1]]
LEVELS = np.array(["high", "low", "medium"], dtype=object)


def resolved(codebook, classes, **options):
    labels = np.arange(3 * len(classes)) % len(classes)
    X = np.random.default_rng(0).normal(size=(len(labels), 2))
    return resolve(codebook, np.asarray(classes), X=X, labels=labels, **options)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_name_gives_the_classes_of_y(name):
    classes = np.array([-3, 2, 10, 11, 40], dtype=np.int16)
    codebook = resolved(name, classes, random_state=0)
    codebook.validate()
    assert codebook.classes.dtype == classes.dtype
    assert codebook.classes.tolist() == classes.tolist()
    assert classes.flags.writeable
    assert codebook == resolved(name, classes, random_state=0)


@pytest.mark.parametrize(
    "codebook", [*DESIGNS, [[1, 1], [-1, -1]], Codebook.ordinal(["yes", "no"])], ids=str
)
def test_two_classes_have_one_codebook(codebook):
    assert resolved(codebook, ["no", "yes"]).matrix.tolist() == [[-1], [1]]


def test_labelled_rows_match_by_label_and_others_by_position():
    frame = pd.DataFrame(OWN, ["low", "medium", "high"], ["x", "y", "z"])
    for given in (frame, Codebook(frame)):
        codebook = resolved(given, LEVELS)
        assert codebook.matrix.tolist() == [OWN[2], OWN[0], OWN[1]]
        assert codebook.classes.dtype == object
        assert codebook.column_names == ("x", "y", "z")
    for given in (OWN, np.array(OWN), pd.DataFrame(OWN), Codebook(OWN)):
        assert resolved(given, LEVELS) == Codebook(OWN, LEVELS)


def test_ordinal_follows_the_order_and_never_the_spelling():
    order = pd.Index(["none", "low", "medium", "high"])
    assert resolved("ordinal", LEVELS, order=order).matrix.tolist() == [[1, 1], [-1, -1], [1, -1]]
    assert resolved("ordinal", [1, 2, 3], order=[3, 2, 1]).matrix[0].tolist() == [1, 1]
    assert resolved("ordinal", [2, 10, 33]) == Codebook.ordinal([2, 10, 33])
    with pytest.raises(ValueError, match=r"Codebook\.ordinal.*ordered categorical"):
        resolved("ordinal", LEVELS)


@pytest.mark.parametrize(
    ("codebook", "classes", "message"),
    [
        ("ova", LEVELS, "Unknown codebook 'ova'.*'ovr'"),
        (None, LEVELS, "design's name"),
        (Codebook.one_vs_one, LEVELS, "design's name"),
        ("ovo", ["only"], "1 class"),
        (OWN, [1, 2, 3, 4], "3 rows, but y has 4 classes"),
        (OWN, [1, 2], "3 rows, but y has 2 classes"),
        (Codebook(OWN, ["low", "mid", "high"]), LEVELS, "codebook: 'medium'. Not in y: 'mid'"),
        (Codebook(OWN, LEVELS), ["high", "low"], "Not in y: 'medium'"),
        (Codebook(OWN, [0, 1, 2]), [1, 2, 3], "codebook: 3. Not in y: 0"),
        (Codebook(OWN, ["1", "2", "4"]), [1, 2, 3], "codebook: 3. Not in y: '4'"),
        (Codebook(OWN, [1, 2, 3]), ["01", "1", "2"], "Not in y: 3"),
    ],
)
def test_what_does_not_fit_y_is_refused(codebook, classes, message):
    with pytest.raises(ValueError, match=message):
        resolved(codebook, classes)


def test_names_infer_the_classes_from_the_columns():
    assert as_codebook("ovo", 4950) == Codebook.one_vs_one(100)
    assert as_codebook("one_vs_rest", 7) == Codebook.one_vs_rest(7)
    assert as_codebook("ordinal", 3) == Codebook.ordinal(4)
    assert as_codebook("ovr", 1) == as_codebook("ovo", 1) == Codebook([[-1], [1]])
    assert as_codebook("ovr", 2).matrix.tolist() == [[1, -1], [-1, 1]]


def test_a_codebook_for_arrays_keeps_its_rows_and_signs():
    assert as_codebook([[1], [-1]], 1).matrix.tolist() == [[1], [-1]]
    assert as_codebook(pd.DataFrame(OWN, list("cab")), 3) == Codebook(OWN, list("cab"))


@pytest.mark.parametrize(
    ("codebook", "n_columns", "message"),
    [
        ("ovo", 4, "3 classes give 3, and 4 give 6"),
        ("ovo", 0, "at least one column"),
        ("dense_random", 9, "trained with"),
        ("other", 3, "Unknown"),
        ([[1, 1], [-1, 1]], 2, "One-sided"),
        (OWN, 4, "3 columns, but got 4"),
    ],
)
def test_a_codebook_must_fit_the_columns(codebook, n_columns, message):
    with pytest.raises(ValueError, match=message):
        as_codebook(codebook, n_columns)


def test_numbered_classes_get_advice_that_works():
    codebook, numbers = Codebook.ordinal(["low", "medium", "high"]), np.arange(3)
    with pytest.raises(ValueError, match="cross_val_predict"):
        resolve(codebook, numbers, X=None, labels=numbers)
    by_position = codebook.reorder(sorted(codebook.classes)).matrix
    resolved = resolve(by_position, numbers, X=None, labels=numbers)
    assert resolved.matrix.tolist() == [[1, 1], [-1, -1], [1, -1]]
