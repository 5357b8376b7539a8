"""A table gives the same cells however it was saved, or an error that names the cause."""

import csv
import gzip
import io
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from polytomy.tables import Encoding, ReadOptions, TableNote, delimited, training_set
from polytomy.tables.cells import as_numbers
from polytomy.tables.files import open_table

pytestmark = pytest.mark.filterwarnings("ignore::polytomy.tables.TableNote")

HEADER = ["length", "mass", "site", "kind"]
ROWS = [
    ["1.5", "1200", "Málaga", "007"],
    ["-2.25", "", "Köln", "yes"],
    ["3", "950", "Málaga", "hId"],
    ["0.125", "31000", "Köln", "hid"],
    ["4.5", "7", "Köln", "007"],
    ["6", "12", "Málaga", "yes"],
]


def text(separator=",", rows=(HEADER, *ROWS), end="\n", missing=""):
    return "".join(separator.join(cell or missing for cell in row) + end for row in rows)


def read(tmp_path, content, target=None, name="data.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return training_set(open_table(path, ReadOptions(**options)), target)


def assert_is_the_table(data):
    length, mass, site = (column for _, column in data.features.items())
    assert length.tolist() == [1.5, -2.25, 3, 0.125, 4.5, 6]
    np.testing.assert_array_equal(mass, [1200, np.nan, 950, 31000, 7, 12])
    assert site.tolist() == [row[2] for row in ROWS]
    assert data.labels.tolist() == [row[3] for row in ROWS]


SAVED_AS = {
    "clean": text(),
    "semicolons and decimal commas": text(";").replace(".", ","),
    "thousands points": text(";").replace(".", ",").replace("31000", "31.000"),
    "thousands commas": text().replace("31000", '"31,000"'),
    "quoted decimal commas": text('","', end='"\n"').replace(".", ",").join('" ')[:-2],
    "tabs": text("\t"),
    "bars": text("|"),
    "runs of spaces": text("   ", missing="?", end=" \n  "),
    "padding": text(" , "),
    "padding before quotes": text(", ").replace("Köln", '"Köln"'),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text("\t", end="\r\n").encode("utf-16"),
    "utf-16 without a mark": text().encode("utf-16-le"),
    "numpy's header": "# " + text(" ", missing="nan"),
    "comments": "# made on Monday\n# by a script\n" + text(),
    "doubled tabs": text("\t", missing="?").replace("950\t", "950\t\t"),
    "windows-1252": text(end="\r\n").encode("cp1252"),
    "old mac": text(end="\r"),
    "title": "Field report 2024\n\n" + text(),
    "padded title": "Field report,,,\nRows,6,,\n,,,\n" + text(),
    "group names": "Size,,Where,\n" + text(),
    "units": text(rows=[HEADER, ["cm", "g", "", ""], *ROWS]),
    "sep line": "sep=;\n" + text(";"),
    "empty rows": text(end="\n\n") + ",,,\n  \n",
    "trailing separators": text(end=",\n"),
    "trailing separators below the header": text(rows=[HEADER]) + text(rows=ROWS, end=",\n"),
    "totals": text() + "Total,33169,,\n",
    "footnotes": text() + "Total,33169,,\n,,,\nSource: a survey,,,\nPrinted on Monday,,,\n",
    "markdown": text("|", [HEADER, ["---"] * 4, *ROWS], end="|\n"),
    "no final newline": text().rstrip(),
    "question mark": text(missing="?"),
    "NA": text(missing="NA"),
    "typographic minus": text().replace("-", "\N{MINUS SIGN}"),
    "no header": text(rows=ROWS),
    "no header, a title": "Field report\n" + text(rows=ROWS),
    "no header, decimal commas": text(";", ROWS).replace(".", ","),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(tmp_path, form):
    data = read(tmp_path, SAVED_AS[form])
    assert_is_the_table(data)
    assert data.schema.has_header == ("no header" not in form)


def test_compressed_parquet_and_workbook(tmp_path):
    assert_is_the_table(read(tmp_path, gzip.compress(text().encode()), name="data.csv.gz"))
    frame = pd.read_csv(io.StringIO(text()), dtype={"kind": str, "site": "category"})
    assert_is_the_table(read(tmp_path, frame.set_axis(list("uvwxyz")).to_parquet()))
    with pd.ExcelWriter(book := io.BytesIO(), engine="openpyxl") as writer:
        pd.DataFrame({"About": ["nothing"]}).to_excel(writer, sheet_name="Notes", index=False)
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_is_the_table(read(tmp_path, book.getvalue()))
    with pytest.raises(ValueError, match="no sheet 'x', only 'Notes', 'Data'"):
        read(tmp_path, book.getvalue(), sheet="x")


def test_options_settle_what_can_not_be_guessed(tmp_path):
    content = ("a,b,c,d\n" + text(";").replace("á", "a").replace("ö", "ж")).encode("cp1251")
    data = read(tmp_path, content, skip=1, encoding="cp1251", separator=";", header=True)
    assert data.features["site"].tolist()[:2] == ["Malaga", "Kжln"]
    assert read(tmp_path, "400,500,9\n1,2,0\n3,4,1\n", header=True).schema.target == "9"
    ambiguous = 'x,y\n"1,234",a\n"5,678",b\n'
    assert read(tmp_path, ambiguous, decimal=",").features["x"].tolist() == [1.234, 5.678]
    assert read(tmp_path, ambiguous, decimal=".").features["x"].tolist() == [1234, 5678]


def test_header_that_r_writes_above_row_names(tmp_path):
    data = read(tmp_path, '"x" "y"\n"a" 1.5 "p"\n"b" 2.5 "q"\n"c" 3 "p"\n')
    assert data.schema.columns == ("column 1", "x", "y")


@pytest.mark.parametrize("header", ["", "sentence,topic\n"])
def test_table_of_words_with_and_without_a_header(tmp_path, header):
    data = read(tmp_path, header + "where is my card,card\ni lost it,lost\nno card yet,card\n")
    assert data.labels.tolist() == ["card", "lost", "card"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "header but no rows"),
        (text() + "Source: a survey\n", "line 8 has 1 cell where the table has 4"),
        (text() + text(), "line 8.*copy of the header"),
        (bytes(range(256)), "give its --encoding"),
        (text().replace("950", "950,1"), "line 4 has 5 cells"),
        (text().replace("hId", '"hId'), "line 4 opens a quote"),
        (text().replace("950", "about 950"), "line 4, column 'mass': 'about 950' is not"),
        (text().replace("950", "inf"), "line 4, column 'mass': 'inf' is not a finite"),
        (text().replace("950", "1e200"), "too large"),
        ('x,y\n"1,234",a\n5,b\n', "may be 1234 or 1.234; give --decimal"),
        ("x;y\n1.234;a\n5;b\n", "may mark decimals or thousands"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "day or the month first"),
        ("x,y\n1,a\n2,a\n", "only the class 'a'"),
        ("x,y\n" + "".join(f"{i % 3},{i / 7}\n" for i in range(50)), "like a measurement"),
        ("1 1:1 2:1\n2 1:1 3:1\n1 3:1 2:1\n", "line 3, column 'features'"),
        (b"PAR1 and then nothing", "corrupted"),
        (b"PK\3\4 and then nothing", "damaged or cut off"),
        ('{"x": {"0": 1, "1": 2}, "y": {"0": "a", "1": "b"}}', "one JSON object a line"),
        ("400,410,420\n" + "0.5,0.1,1\n0.2,0.3,2\n" * 2, "may be a header or a row"),
        ("u,p\nv,q\n" * 10, "may be a header or a row"),
        ('x\ty\n1\t"a" b\n2\t"c"\n', "text after a quote; give --quotes or --no-quotes"),
        ('[{"a": 1}]', "one JSON object a line"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):  # noqa: PT012
        data = read(tmp_path, content)
        Encoding.learn(data.features, data.schema.kinds)


def test_a_footnote_below_the_target_is_no_class(tmp_path):
    rows = [row[::-1] for row in (HEADER, *ROWS)]
    with pytest.warns(TableNote, match="line 9.*looks like a footnote"):
        data = read(tmp_path, text(rows=rows) + "Total,,33169,\nSource: a survey,,,\n", "kind")
    assert data.labels.tolist() == [row[3] for row in ROWS]


def test_taking_text_for_windows_1252_is_never_silent(tmp_path):
    with pytest.warns(TableNote, match="Windows-1252.*--encoding"):
        read(tmp_path, text().encode("mac_roman"), "kind")


def test_utf_8_whose_first_special_letter_comes_after_the_sample(tmp_path, monkeypatch):
    content = text().encode()
    assert content[:30].isascii()
    monkeypatch.setattr("polytomy.tables.text._SAMPLE_BYTES", 30)
    assert_is_the_table(read(tmp_path, content))


def test_skipped_lines_of_a_libsvm_file_keep_their_numbers(tmp_path):
    data = read(tmp_path, "My export\n1 1:1 2:1\n\n2 1:3\n", skip=1)
    assert data.features.index.tolist() == [2, 4]


def test_skipping_is_never_silent(tmp_path):
    with pytest.warns(TableNote, match="skipped 1 row above the table, from 'Field report"):
        read(tmp_path, SAVED_AS["title"], "kind")
    with pytest.warns(TableNote, match="line 8.*row of totals"):
        read(tmp_path, SAVED_AS["totals"], "kind")


@pytest.mark.parametrize("seed", range(10))
def test_batches_agree_with_the_csv_module(tmp_path, monkeypatch, seed):
    """Tiny batches cut through quoted line breaks, and mix the compiled and the general path."""
    rng = np.random.default_rng(seed)
    pieces = ["a", "b c", "é", "1", "2", "x", "y", ",", '"', "\n"]
    rows = [[f"<{''.join(rng.choice(pieces, 2))}>" for _ in range(3)] for _ in range(60)]
    with (path := tmp_path / "data.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["a", "b", "c"], *rows])
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", int(rng.integers(1, 80)))
    frame = open_table(path, ReadOptions(header=True)).read()
    assert frame.to_numpy().tolist() == rows
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert frame.index.tolist() == (2 + np.cumsum([0, *heights[:-1]])).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_damaged_text_is_read_or_refused_in_words(tmp_path, seed):
    rng, outcomes = np.random.default_rng(seed), set()
    for content in rng.choice([form for form in SAVED_AS.values() if isinstance(form, str)], 25):
        damaged = list(content)
        for place in rng.integers(len(damaged), size=3):
            damaged[place] = rng.choice(["", '"', ",", ";", "\n", " ", "\t", "-", "\x1b"])
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                outcomes.add(type(read(tmp_path, "".join(damaged))).__name__)
        except ValueError as error:
            outcomes.add(type(error).__name__)
    assert outcomes == {"TrainingSet", "ValueError"}


def test_libsvm_file_is_what_scikit_learn_wrote(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 6)) * (rng.random((30, 6)) < 0.4)
    X[3], y = 0, rng.integers(3, size=30)
    dump_svmlight_file(X, y, file := io.BytesIO(), zero_based=False, comment="made up")
    data = read(tmp_path, file.getvalue().replace(b"\n", b"\r\n"))
    encoded = Encoding.learn(data.features, data.schema.kinds).encode(data.features)
    np.testing.assert_allclose(encoded, X / np.abs(X).max(axis=0))
    assert data.labels.tolist() == y.astype(str).tolist()


@pytest.mark.parametrize("dtype", [object, "string", "large_string[pyarrow]"])
def test_spellings_of_numbers(dtype):
    spellings = {"1e3": 1000, "+.5": 0.5, "(12)": -12, "12-": -12, "$1,234.50": 1234.5, "5%": 0.05}
    spellings |= {"1\N{NO-BREAK SPACE}234": 1234, "1'234.5": 1234.5, "#DIV/0!": np.nan}
    numbers = as_numbers(pd.Series(list(spellings), dtype=dtype))
    np.testing.assert_array_equal(numbers, list(spellings.values()))


@pytest.mark.parametrize("above", ["", "Author,Bob\nRows,3\n", "Report,,\n"])
def test_header_that_pandas_writes_above_its_index(tmp_path, above):
    data = read(tmp_path, above + ",x,y\n0,1.5,p\n1,2.5,q\n2,3,p\n")
    assert data.schema.columns == ("column 1", "x", "y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["€", "é", "µm", "“naïve”", "0°"])
def test_few_special_characters_decode(tmp_path, encoding, word):
    (path := tmp_path / "data.csv").write_bytes(f"{word},b\n1,{word}\n".encode(encoding))
    assert open_table(path, ReadOptions(header=True)).read().iloc[0, 1] == word
