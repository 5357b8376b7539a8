import copy
import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

from polytomy.codebooks import Codebook, CodeMatrix, distances

OWN = [[1, -1, -1], [-1, 1, 1], [0, 1, -1]]
ANIMALS = ["cat", "dog", "fox"]


def random_matrix(seed):
    """Full, ternary, one-against-the-rest and pair columns, mixed."""
    rng = np.random.default_rng(seed)
    g = rng.choice([3, 4, 7, 40, 90])
    parts = [
        rng.choice([-1, 1], (g, rng.integers(4))),
        rng.choice([-1, 0, 1], (g, rng.integers(4))),
        (2 * np.eye(g, dtype=int) - 1)[:, : rng.integers(1, g)],
        Codebook.one_vs_one(g).matrix[:, : rng.integers(300)],
    ]
    matrix = rng.permutation(np.hstack(parts), axis=1)
    return matrix * rng.choice([-1, 1], matrix.shape[1])


def test_a_users_table_is_kept():
    codebook = Codebook(OWN, ANIMALS)
    assert codebook.matrix.tolist() == OWN
    assert codebook.classes.tolist() == ANIMALS
    assert codebook.shape == (3, 3)
    assert codebook.min_distance == 1.5
    assert (-codebook).matrix.tolist() == (-np.array(OWN)).tolist()


@pytest.mark.parametrize(
    "table",
    [
        np.array(OWN, dtype=float),
        sparse.csr_array(OWN),
        pd.DataFrame(OWN),
        pd.DataFrame(OWN, dtype="Int8"),
        pl.DataFrame(OWN, orient="row"),
    ],
)
def test_any_table_of_numbers_will_do(table):
    assert Codebook(table) == Codebook(OWN)
    assert not Codebook(table).has_labels


@pytest.mark.parametrize(
    ("matrix", "classes", "message"),
    [
        ([1, -1], None, r"shape is \(2,\)"),
        ([[1, -1], [1]], None, "table of"),
        ([["a", "b"], ["c", "d"]], None, "table of"),
        ([[1, -1]], None, "at least two classes"),
        ([[1, 2], [-1, 1]], ["a", "b"], "class 'a' has 2 in column 1"),
        ([[1], [257]], None, "has 257"),
        ([[1], [-0.5]], None, "has -0.5"),
        ([[1], [np.nan]], None, "has nan"),
        ([[1, 1, 0], [-1, 1, 0]], None, "One-sided columns: 1, 2"),
        (np.eye(3, dtype=bool), None, r"2 \* matrix - 1"),
        ([[1], [-1], [-1]], ANIMALS, "'dog' and 'fox'"),
        ([[1, 1], [-1, 0], [0, -1]], ANIMALS, "'dog' and 'fox'"),
        (np.empty((2, 0)), None, "0 and 1"),
        (OWN, ["a", "b"], "3 rows but 2 classes"),
        (OWN, ["a", "b", "a"], "Repeated: 'a'"),
        (OWN, ["a", "b", None], "missing"),
        (OWN, ["a", "b", pd.NA], "missing"),
        (OWN, [1, 2, np.nan], "missing"),
        (OWN, "abc", "flat list"),
        (pd.DataFrame({"fine": [1, -1], "odd": [1, 0]}), None, "One-sided columns: 'odd'"),
        (pd.DataFrame(OWN, ANIMALS), ANIMALS[::-1], "reorder"),
    ],
)
def test_a_bad_table_is_refused_by_name(matrix, classes, message):
    with pytest.raises(ValueError, match=message):
        Codebook(matrix, classes)


def test_a_codebook_never_changes():
    matrix, classes = np.array(OWN), np.array(ANIMALS)
    codebook = Codebook(matrix, classes)
    matrix[0, 0], classes[0] = 0, "ant"
    frame = codebook.to_frame()
    frame.iloc[0, 0] = 0
    assert codebook == Codebook(OWN, ANIMALS)
    for array in (codebook.matrix, codebook.classes, pickle.loads(pickle.dumps(codebook)).classes):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]
    with pytest.raises(AttributeError):
        codebook.matrix = matrix


def test_copies_are_equal_and_carry_no_caches():
    codebook = Codebook.one_vs_one([f"class {i}" for i in range(30)])
    bare = pickle.dumps(codebook)
    assert len(codebook.column_names) == codebook.matrix.shape[1] > codebook.min_distance
    assert pickle.dumps(codebook) == bare
    for other in (pickle.loads(bare), copy.deepcopy(codebook), clone(codebook, safe=False)):
        assert other == codebook
        assert hash(other) == hash(codebook)


def test_equality_is_by_content_and_not_by_storage():
    even = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])  # either sign could be the default
    assert -Codebook(even) == Codebook(-even)
    assert hash(-Codebook(even)) == hash(Codebook(-even))
    assert Codebook(even) != -Codebook(even)
    assert Codebook(even) != Codebook(even[:, ::-1])
    assert Codebook(even) != Codebook(even, list("abcd"))
    assert Codebook.one_vs_rest(4) != Codebook.one_vs_rest(5)
    assert Codebook.one_vs_one(3) != "ovo"


@pytest.mark.parametrize("seed", range(25))
def test_the_compact_form_agrees_with_the_matrix(seed, monkeypatch):
    monkeypatch.setattr(distances, "_BLOCK_CELLS", 200)
    matrix = random_matrix(seed)
    code, (g, length) = CodeMatrix.from_dense(matrix), matrix.shape
    assert np.array_equal(code.rows(np.arange(g)[::-1]), matrix[::-1])
    assert np.array_equal(code.dense(), matrix)
    varying, common = code.weighted(plus=0, minus=1)
    assert np.array_equal(varying + common, matrix < 0)

    pairs = list(combinations(range(g), 2))
    nearest = min((length - matrix[a] @ matrix[b]) / 2 for a, b in pairs)
    assert distances.min_distance(code) == nearest
    merged = [[a, b] for a, b in pairs if not np.any(matrix[a] * matrix[b] < 0)]
    found = distances.inseparable_pairs(code).tolist()
    assert found == merged[: max(len(found), 1)]


def test_designs_are_recognised_by_their_structure():
    assert Codebook([[1, -1, 0], [-1, 0, 1], [0, 1, -1]]).splits.is_one_vs_one
    assert Codebook([[-1, -1, -1], [1, 1, -1], [-1, 1, 1]][::-1]).splits.is_one_vs_rest
    assert not Codebook(OWN).splits.is_one_vs_one
    assert not Codebook(OWN).splits.is_one_vs_rest


def test_column_names_give_the_plus_side_first():
    assert Codebook.one_vs_one(ANIMALS).column_names == ("cat vs dog", "cat vs fox", "dog vs fox")
    assert (-Codebook.one_vs_rest(ANIMALS)).column_name(-1) == "rest vs fox"
    assert Codebook.one_vs_rest(["no", "yes"]).column_names == ("yes vs no",)
    assert Codebook.ordinal(4).column_names == ("rest vs 0", "2, 3 vs 0, 1", "3 vs rest")
    assert Codebook.ordinal(20).column_name(6) == "rest vs 0, 1, 2 and 4 more (column 6)"
    with pytest.raises(IndexError):
        Codebook.one_vs_one(3).column_name(3)


@pytest.mark.parametrize("design", ["one_vs_rest", "one_vs_one", "hadamard", "sparse_random"])
def test_column_names_are_distinct(design):
    codebook = getattr(Codebook, design)(40)
    names = [codebook.column_name(i) for i in range(codebook.shape[1])]
    assert tuple(names) == codebook.column_names
    assert len(set(names)) == len(names)


def test_joining_aligns_the_classes():
    named = Codebook(pd.DataFrame({"barks": [-1, 1], "purrs": [1, -1]}, ["cat", "dog"]))
    joined = Codebook.join(Codebook.one_vs_one(["dog", "cat"]), named, [[1], [-1]])
    assert joined.classes.tolist() == ["dog", "cat"]
    assert joined.matrix.tolist() == [[-1, 1, -1, 1], [1, -1, 1, -1]]
    assert joined.column_names == ("cat vs dog", "barks", "purrs", "dog vs cat")
    assert Codebook.one_vs_rest(3).join(Codebook(OWN, ANIMALS)).classes.tolist() == ANIMALS
    assert not Codebook.one_vs_rest(3).join(OWN).has_labels
    with pytest.raises(ValueError, match="'fox'"):
        named.join(Codebook(OWN, ANIMALS))
    with pytest.raises(ValueError, match="3 rows"):
        named.join(OWN)


def test_a_single_column_can_be_joined():
    tame = pd.DataFrame({"tame": [-1, 1, 1]}, ["fox", "dog", "cat"])
    joined = Codebook.one_vs_rest(ANIMALS).join(tame)
    assert joined.to_frame()["tame"].tolist() == [1, 1, -1]
    with pytest.raises(ValueError, match="One-sided columns: 'tame'"):
        joined.join(tame.clip(upper=0))


def test_the_notebook_table_is_escaped_and_short():
    html = Codebook.one_vs_one(["<script>", "a&b", *map(str, range(200))])._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt; vs a&amp;b" in html
    assert len(html) < 20_000
    assert len(repr(Codebook.one_vs_rest(["x" * 1000, *map(str, range(200))]))) < 120


@pytest.mark.parametrize(
    ("design", "g", "last", "distance"),
    [("one_vs_one", 1000, "998 vs 999", 249_750.5), ("one_vs_rest", 5000, "4999 vs rest", 2)],
)
def test_large_designs_never_become_dense(design, g, last, distance):
    tracemalloc.start()
    codebook = getattr(Codebook, design)(np.arange(g)).reorder(np.arange(g)[::-1])
    codebook.validate()
    assert (codebook.column_name(-1), codebook.min_distance) == (last, distance)
    assert len(repr(codebook) + codebook._repr_html_()) < 20_000
    assert pickle.loads(pickle.dumps(codebook)) == codebook
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < g * codebook.shape[1] / 4
    assert codebook.column_names[-1] == last


def test_an_enormous_matrix_is_refused():
    with pytest.raises(ValueError, match="40,000 x 40,000"):
        _ = Codebook.one_vs_rest(40_000).matrix


@pytest.mark.parametrize(
    "damage",
    [
        {"code_matrix": None},
        {"code_matrix": CodeMatrix.from_dense(np.array([[1], [1], [-1]]))},
        {"code_matrix": CodeMatrix(sparse.csc_array(2 * np.array(OWN)), np.zeros(3, dtype=int))},
        {"code_matrix": CodeMatrix(sparse.csc_array(np.eye(3, dtype=int)), np.ones(3, dtype=int))},
        {"labels": np.array(["a", "b"])},
        {"labels": np.array(["a", "b", "a"])},
        {"labels": ANIMALS},
        {"names": ("a", "b")},
        {"names": (1, 2, 3)},
    ],
)
def test_validate_finds_damage(damage):
    sound, damaged = Codebook(OWN, ANIMALS), Codebook.__new__(Codebook)
    state = sound.__getstate__()
    damaged.__setstate__(state)
    state["state"] |= damage
    with pytest.raises(ValueError, match=r"inconsistent|classes apart|Repeated"):
        damaged.__setstate__(state)
