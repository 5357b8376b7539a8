import csv
import io

import numpy as np
import pandas as pd
import pytest

from polytomy.codebooks import Codebook, resolve

OWN = [[1, -1, -1], [-1, 1, 1], [0, 1, -1]]
FORMULAS = ["=1+1", "@SUM(A1)", "-x", "+x", " =1", "\t=1", "'=1"]


def written(codebook):
    stream = io.StringIO()
    codebook.to_csv(stream)
    return stream.getvalue()


def read(text):
    return Codebook.from_csv(io.StringIO(text))


def test_a_frame_round_trip_keeps_classes_and_names():
    frame = pd.DataFrame(OWN, pd.CategoricalIndex(["fox", "cat", "dog"]), ["a", "b", "c"])
    codebook = Codebook.from_frame(frame)
    assert codebook.classes.tolist() == ["fox", "cat", "dog"]
    assert codebook.column_names == ("a", "b", "c")
    assert codebook.to_frame().to_dict() == frame.to_dict()
    assert not Codebook(Codebook(OWN).to_frame()).has_labels


def test_generated_names_stay_true_after_a_round_trip():
    codebook = Codebook.one_vs_one(["a", "b", "c"])
    for restored in (Codebook(codebook.to_frame()), read(written(codebook))):
        assert restored.join(-restored).column_names[2:4] == ("b vs c", "b vs a")


@pytest.mark.parametrize(
    "classes",
    [
        [10, 2, -3],
        [-1, 0, 1],
        [0, 1],
        ["007", "7", "1.10"],
        ["NA", "null", "None"],
        ['a,"b"', "c;d", "e\nf", " g ", "é\r", "'h", ""],
        FORMULAS,
        5,
    ],
)
@pytest.mark.parametrize("design", ["one_vs_one", "ordinal"])
def test_a_csv_round_trip_keeps_labels_as_typed(tmp_path, design, classes):
    codebook = getattr(Codebook, design)(classes)
    codebook.to_csv(tmp_path / "codebook.csv")
    restored = Codebook.from_csv(tmp_path / "codebook.csv")
    assert restored == codebook
    assert restored.has_labels == codebook.has_labels


@pytest.mark.parametrize(
    "classes", [[2, 10, 33], ["10", "2", "33"], [0.1, 2.0, 1e-7], ["01", "02", "03"]]
)
def test_labels_from_a_file_match_those_of_y(classes):
    codebook = Codebook(OWN, classes)
    resolved = resolve(read(written(codebook)), np.array(classes), X=None, labels=None)
    assert resolved == codebook


def test_no_text_becomes_a_formula():
    frame = Codebook.one_vs_rest(FORMULAS).to_frame().set_axis(FORMULAS, axis=1)
    header, *rows = csv.reader(io.StringIO(written(Codebook(frame))))
    assert all(cell.startswith("'") for cell in header[1:] + [row[0] for row in rows])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffclass,x,y,z\r\na,1,-1,-1\r\nb,-1,1,1\r\nc,0,1,-1\r\n",
        "Klasse;x, y, z, w;y;z\na;+1;-1;-1\nb;-1;+1;+1\nc;0;+1;-1",
        "\tx\ty\tz\na\t1.0\t-1.0\t-1.0\nb\t-1.0\t1.0\t1.0\nc\t0.0\t1.0\t-1.0\n",
        "\ufeffa, 1, -1, -1\n\nb, -1, 1, 1\nc, 0, 1, \u22121\n\n",
        'a  | 1 | -1 | -1\n"b" | -1 | 1 | 1\nc  | 0 | 1 | -1\n',
        "a   1 -1 -1\nb  -1  1  1\nc   0  1 -1\n",
        ",x,y,z,,\na,1,-1,-1,,\nb,-1,1,1,,\nc,0,1,-1,,\n,,,,,\n",
        pd.DataFrame(OWN, list("abc")).to_csv(),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "codebook.csv").write_bytes(text.encode())
    assert Codebook.from_csv(str(tmp_path / "codebook.csv")) == Codebook(OWN, list("abc"))


@pytest.mark.parametrize("matrix", [OWN, Codebook.hadamard(6).matrix])
def test_a_bare_matrix_matches_by_position(tmp_path, matrix):
    np.savetxt(tmp_path / "bare.csv", matrix, delimiter=",")
    codebook = Codebook.from_csv(tmp_path / "bare.csv")
    assert codebook == Codebook(matrix)
    assert not codebook.has_labels


def test_headers_that_pandas_writes():
    ordinal, one_vs_one = Codebook.ordinal(["a", "b", "c"]), Codebook.one_vs_one(3)
    assert read(pd.DataFrame(ordinal.matrix, ordinal.classes).to_csv()) == ordinal
    assert read(one_vs_one.to_frame().to_csv(index=False)) == one_vs_one
    assert read(pd.DataFrame(OWN).to_csv(index=False)) == Codebook(OWN)


def test_another_encoding(tmp_path):
    (tmp_path / "old.csv").write_bytes("é;-1\nü;1\n".encode("cp1252"))
    assert Codebook.from_csv(tmp_path / "old.csv", encoding="cp1252").classes.tolist() == ["é", "ü"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no classes"),
        ("class,x\n", "no classes"),
        ("class,x,y\na,1,1\nb,-1,\n", "'b' has 2 cells"),
        ("class,x,y\na,1,1\nb,-1\n", "'b' has 2 cells"),
        ("class,x,y\na,,1\nb,-1,-1\n", "'a' has '' in cell 2"),
        ("class,x\na,1\nb,yes\n", "'b' has 'yes'"),
        ("class,x\na,1\na,-1\n", "Repeated: 'a'"),
        ("class,x,y\na,1,1\nb,-1,1\n", "One-sided columns: 'y'"),
        ('"' + "x" * 200_000, "not a CSV table"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)
