"""What each format says about its table is used, and no row is lost, merged or invented."""

import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy.io import arff

from polytomy._csv import ONE_COLUMN, SPACES, find_separator
from polytomy.tables import Encoding, ReadOptions, Table, TableNote, training_set
from polytomy.tables.files import open_table
from polytomy.tables.labels import likely_joint
from polytomy.tables.tags import holds_tags
from polytomy.tables.training import without_remarks

pytestmark = pytest.mark.filterwarnings("ignore::polytomy.tables.TableNote")

X = np.random.default_rng(0).normal(size=(30, 3)).round(3)
LABELS = ["a", "b", "c"] * 10
CSV = ("x,kind\n" + "".join(f"{x},{k}\n" for x, k in zip(X[:, 0], LABELS, strict=True))).encode()


@pytest.fixture
def read(tmp_path):
    def read(content, target=None, single_label=False, **options):
        content = "\n".join([*content, ""]) if isinstance(content, list) else content
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = open_table(path, ReadOptions(**options))
        return training_set(table, target, single_label=single_label)

    return read


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def parquet(**columns):
    table = pa.table({"x": X[:, 0], "label": LABELS} | columns)
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def days(*dates):
    return [(pd.Timestamp(date) - pd.Timestamp(0)) / pd.Timedelta(days=1) for date in dates]


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped({"d/": "", "d/a.csv": content, "__MACOSX/d/._a.csv": "junk"}),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_compressed_files_whole_and_cut_off(read, packer):
    data = read(packed := PACKERS[packer](CSV))
    assert (data.features["x"].tolist(), data.labels.tolist()) == (X[:, 0].tolist(), LABELS)
    with pytest.raises((ValueError, OSError), match=r"cut off|Truncated"):
        read(packed[:-30])


def test_an_archive_of_several_files_names_them(read):
    with pytest.raises(ValueError, match="holds 'train', 'test'; unpack"):
        read(zipped({"train": CSV, "test": CSV}))


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("a;b\n1,5;2,5\n3,5;4\n", ";"),
        ("a\tb\nyes, sure\t1\nno, not\0 now\t2\n", "\t"),
        ('a,b\n"x;y;z",1\n"u;v;w",2\n', ","),
        ("1\t2\t3\n4\t\t6\n", "\t"),
        ("1\t2\t3\n4\t\t5\t6\n", SPACES),
        ("one\ntwo\n", ONE_COLUMN),
    ],
)
def test_separators(text, separator):
    assert find_separator(text) == separator


def test_quote_marks_never_swallow_rows(read):
    texts = [f"some words about case {i}" for i in range(30)]

    def lines():
        return ["text\tlabel", *map("\t".join, zip(texts, LABELS, strict=True))]

    texts[3] = '"It began well'
    with pytest.raises(ValueError, match=r"line 5 opens a quote.*--no-quotes"):
        read(lines())
    texts[9] = 'and was 12"'
    with pytest.raises(ValueError, match=r"line 5 may open a cell of 7 lines.*--no-quotes"):
        read(lines())
    assert read(lines(), quotes=False).features["text"].tolist() == texts
    assert len(read(lines(), quotes=True).labels) == 24


def test_quote_marks_inside_a_label_stay(read):
    labels = ['"a" b', "a b", "c"] * 10
    lines = ["x\ty", *(f"{x}\t{label}" for x, label in zip(X[:, 0], labels, strict=True))]
    with pytest.raises(ValueError, match="text after a quote; give --quotes or --no-quotes"):
        read(lines)
    assert read(lines, quotes=False).labels.tolist() == labels


def test_a_header_of_numbers_is_no_row(read):
    rows = [",".join(map(str, row)) for row in X]
    data = read(["Sort,400,410,420", *map(",".join, zip(LABELS, rows, strict=True))], "1")
    assert list(data.features) == ["400", "410", "420"]
    np.testing.assert_array_equal(data.features, X)
    numbered = [f"{row},{i % 3}" for i, row in enumerate(rows)]
    assert len(read(["0,1,2,3", *numbered]).labels) == len(read(numbered).labels) == 30
    for header in ("400,410,420,430", "400.5,411.2,420.9,431"):
        with pytest.raises(ValueError, match="may be a header or a row; give --header"):
            read([header, "0.1,0.2,0.5,1", *numbered])


@pytest.mark.parametrize("corner", ['""', "Unnamed: 0"])
def test_row_names_are_no_feature(read, corner):
    rows = [f"{97 * i % 131},{X[i, 0]},{LABELS[i]}" for i in range(30)]
    with pytest.warns(TableNote, match="rows' names"):
        assert list(read([f"{corner},x,y", *rows]).features) == ["x"]


@pytest.mark.parametrize("corner", [",", ",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0"])
def test_two_columns_of_row_names(read, corner):
    rows = [f"{97 * i % 131},{7 * i % 31},{X[i, 0]},{LABELS[i]}" for i in range(30)]
    assert list(read([f"{corner},x,y", *rows]).features) == ["x"]


@pytest.mark.parametrize(
    "layout",
    ["%m/%d/%y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%b %d %Y %I:%M%p", "%Y-%m-%d %I:%M %p"],
)
def test_american_dates_and_times(read, layout):
    dates = pd.date_range("2019-01-05 00:15", periods=30, freq="85h")
    rows = map(",".join, zip(LABELS, dates.strftime(layout), strict=True))
    np.testing.assert_allclose(read(["label,when", *rows]).features["when"], days(*dates), 1e-12)


@pytest.mark.parametrize("names", [["patient"], ["site", "patient"], [None, None]])
def test_the_index_of_pandas_is_neither_target_nor_feature(read, names):
    index = pd.MultiIndex.from_arrays([np.arange(30) // 3 * 7] * len(names), names=names)
    data = read(pd.DataFrame({"x": X[:, 0], "y": LABELS}, index).to_parquet())
    assert (data.schema.target, list(data.features)) == ("y", ["x"])


@pytest.mark.parametrize(
    ("values", "kind", "classes"),
    [
        ([b"a", b"b"], pa.binary(), ["a", "b"]),
        ([Decimal(10), Decimal("0.5")], pa.decimal128(38, 10), ["0.5", "10"]),
        ([0.1, 0.2], pa.float32(), ["0.1", "0.2"]),
        ([2**62, 2**62 + 1, None], pa.int64(), [str(2**62), str(2**62 + 1)]),
        ([["a"], ["b"], []], pa.list_(pa.string()), ["a", "b"]),
    ],
)
def test_arrow_types_as_labels(read, values, kind, classes):
    assert read(parquet(label=pa.array((values * 15)[:30], kind))).classes == classes


def test_arrow_types_as_features(read):
    waits = [dt.timedelta(seconds=97 * i) for i in range(30)]
    prices = [Decimal(i % 7) / 4 for i in range(30)]
    keys = [10**18 + 977 * i for i in range(30)]
    with pytest.warns(TableNote, match="left out 'vector'"):
        data = read(parquet(wait=waits, price=prices, key=keys, vector=X.tolist()))
    assert data.features["wait"].tolist() == [97 * i for i in range(30)]
    assert data.features["price"].tolist() == prices
    assert data.features["key"].tolist() == [*map(float, keys)]
    months = pd.period_range("2020-01", periods=30, freq="M")
    data = read(pd.DataFrame({"month": months, "label": LABELS}).to_parquet())
    assert data.features["month"].tolist() == days(*months.start_time)


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="pyarrow can't write these")
def test_string_views_and_uuids(read):
    keys = [uuid.UUID(int=i % 2) for i in range(30)]
    views, uuids = pa.array(LABELS, pa.string_view()), pa.array([k.bytes for k in keys], pa.uuid())
    assert read(content := parquet(label=views, key=uuids)).labels.tolist() == LABELS
    assert read(content, "key").labels.tolist() == [*map(str, keys)]


def test_merged_cells_and_hidden_sheets(read):
    book = openpyxl.Workbook()
    for row in [["Survey"], ["x", "dose", "label"]]:
        book.active.append(row)
    for i, label in enumerate(sorted(LABELS)):
        book.active.append([X[i, 0], i // 10 + 0.5, label])
    for cells in ["A1:C1", "B3:B12", "C3:C12", "C13:C22"]:
        book.active.merge_cells(cells)
    (hidden := book.create_sheet("lookup")).sheet_state = "hidden"
    for i in range(100):
        hidden.append([i / 7, "NSE"[i % 3]])
    book.save(file := io.BytesIO())
    data = read(file.getvalue())
    assert data.labels.tolist() == sorted(LABELS)
    assert data.features["dose"].tolist() == np.repeat([0.5, 1.5, 2.5], 10).tolist()
    assert read(file.getvalue(), sheet="lookup").classes == ["E", "N", "S"]


ARFF = ["% a remark", "@RELATION demo", "@attribute 'leaf size' REAL", "@attribute code {1, 2, 3}"]
ARFF += ["@attribute class {NA,b}", "", "@data"]


def test_arff_agrees_with_scipy(read):
    lines = ARFF + [f"{X[i, 0] if i else '?'},{1 + i % 3},{['NA', 'b'][i % 2]}" for i in range(30)]
    data, (truth, _) = read(lines), arff.loadarff(io.StringIO("\n".join(lines)))
    assert data.schema.kinds == {"leaf size": "number", "code": "category"}
    np.testing.assert_array_equal(data.features["leaf size"], truth["leaf size"])
    assert data.features["code"].tolist() == truth["code"].astype(str).tolist()
    assert data.labels.tolist() == truth["class"].astype(str).tolist()


def test_declared_categories_are_no_missing_values(read):
    lines = ["@relation r", "@attribute region {NA,null,EU}", "@attribute y {a,b}", "@data"]
    data = read([*lines, "NA,a", "null,b", "EU,a", "?,b"])
    encoding = Encoding.learn(data.features, data.schema.kinds)
    assert encoding.parts[0].values == ("", "EU", "NA", "null")
    np.testing.assert_array_equal(encoding.encode(data.features), np.eye(4)[[2, 3, 1, 0]])
    from_csv = pd.DataFrame({"region": ["NA", "N/A"]})
    np.testing.assert_array_equal(encoding.encode(from_csv), np.eye(4)[[2, 0]])


def test_arff_with_sparse_rows_and_weights_of_one(read):
    data = read([*ARFF, "{0 1.5, 2 b}", "{}", "{1 3}, {1}", "2, 2, b, {1.0} % plain", "1,1,?"])
    assert data.features.to_numpy().tolist() == [[1.5, "1"], [0, "1"], [0, "3"], [2, "2"]]
    assert (data.labels.tolist(), data.n_unlabelled) == (["b", "NA", "NA", "b"], 1)


def test_arff_with_strings_and_dates(read):
    lines = ["@relation r", "@attribute s string", '@attribute d date "dd/MM/yyyy HH:mm"']
    lines += ["@attribute y {'a b',c}", "@data", r"""'it\'s 5%, {ok}', "01/02/2024 12:00", 'a b'"""]
    data = read([*lines, "007,'03/02/2024 00:00',c"])
    assert data.features["s"].tolist() == ["it's 5%, {ok}", "007"]
    assert data.features["d"].tolist() == days("2024-02-01 12:00", "2024-02-03")
    assert data.labels.tolist() == ["a b", "c"]


def test_json_lines(read):
    rows = [{"at": {"x": X[i, 0]}, "ok": i % 2 == 0, "y": LABELS[i]} for i in range(30)]
    del rows[0]["ok"]
    rows[5]["at"] = None
    data = read([*map(json.dumps, rows), " "])
    assert (data.schema.kinds, data.schema.target) == ({"at.x": "number", "ok": "category"}, "y")
    np.testing.assert_array_equal(data.features["at.x"], np.where(np.r_[:30] == 5, np.nan, X[:, 0]))
    assert data.features["ok"].fillna("").tolist()[:3] == ["", "false", "true"]
    assert data.labels.tolist() == LABELS


def test_fasttext(read):
    data = read(['__label__NA "one, two', "three\tfour __label__b", "none", "__label__b five"])
    assert data.features["text"].tolist() == ['"one, two', "three\tfour", "five"]
    assert (data.labels.tolist(), data.n_unlabelled) == (["NA", "b", "b"], 1)


def test_libsvm_labels_are_numbers(read):
    data = read([f"{label} 1:2 3:1" for label in ("+1", "1", "-1", "1.0", "-1e0")])
    assert data.labels.tolist() == ["+1", "+1", "-1", "+1", "-1"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([*ARFF, "1,2"], "line 8 has 2 values for 3 attributes"),
        ([*ARFF, "1,4,b"], "line 8, column 'code': '4' is not among"),
        ([*ARFF, "big,1,b"], "line 8, column 'leaf size': 'big' is not"),
        ([*ARFF, "{3 1}"], "line 8 .* indices below 3"),
        (ARFF[:-1], "no @data line"),
        (["@relation r", "@attribute bag relational"], "line 2 can't be read as ARFF"),
        (['{"x": 1, "y": 1}', '{"x": 2, "y"'], "line 2 is not JSON"),
        (['{"x": 1, "x": 2}'], "line 1 has the key 'x' twice"),
    ],
)
def test_faults_name_their_line(read, lines, message):
    with pytest.raises(ValueError, match=message):
        read(lines)


TAGS = [["1", "2"], ["2"], ["2", "3"], ["1"], ["1", "3"]] * 6
SEVERAL = {
    "LIBSVM": [f"{','.join(tags)} 1:0.5 2:1" for tags in TAGS],
    "fastText": ["".join(f"__label__{tag} " for tag in tags) + "some text" for tags in TAGS],
    "JSON Lines": [json.dumps({"x": 1, "y": tags}) for tags in TAGS],
    "Parquet": parquet(label=TAGS),
    "bars": ["x,y", *(f"0.5,{'|'.join(tags)}" for tags in TAGS)],
    "printed lists": ["x,y", *(f'0.5,"{tags}"' for tags in TAGS)],
    "lists of words": ["x;y", *(f"0.5;[t{', t'.join(tags)}]" for tags in TAGS)],
    "R's vectors": ["x;y", *(f"0.5;c({', '.join(tags)})" for tags in TAGS)],
    "MEKA": [
        "@relation 'tags: -split-number 9 -C -3'",
        "@attribute x numeric",
        *(f"@attribute {tag} {{0,1}}" for tag in "123"),
        "@data",
        *("0.5" + "".join(f",{tag in tags:d}" for tag in "123") for tags in TAGS),
    ],
}


def test_the_label_columns_of_meka_are_no_features(read):
    data = read(SEVERAL["MEKA"], single_label=True)
    assert (list(data.features), data.labels.tolist()) == (["x"], [*map(",".join, TAGS)])


@pytest.mark.parametrize("joint", " +/")
def test_labels_that_join_other_labels(joint):
    assert likely_joint(["a", "b", f"a{joint}b"]) == joint


def test_labels_with_decimal_commas_are_single(read):
    grades = ["1", "1,5", "2", "2,5", "5"]
    assert read(["x;y", *(f"0,25;{grade}" for grade in grades * 3)]).classes == grades


@pytest.mark.parametrize("form", SEVERAL)
def test_several_labels_are_classes_only_on_request(read, form):
    if form == "bars":
        with pytest.raises(ValueError, match=r"line 2.*--tag-sep '\|'.*--single-label"):
            read(SEVERAL[form])
    else:
        assert [[tag[-1] for tag in tags] for tags in read(SEVERAL[form]).labels] == TAGS
    assert len(read(SEVERAL[form], single_label=True).classes) == 5


@pytest.mark.parametrize(
    "labels",
    [
        ["very good", "good", "bad", "very bad"],
        ["Paris, France", "Rome, Italy", "Oslo, Norway"],
        ["(0, 10]", "(10, 20]", "(20, 30]"],
        ["1,5", "2,5", "3,5"],
        ["Austin, TX", "Dallas, TX", "Houston, TX", "Miami, FL", "Tampa, FL"],
    ],
)
def test_names_with_parts_are_one_label(labels):
    assert not holds_tags(pd.Series(labels), (), None)


@pytest.mark.parametrize("size", [1, 2, 5, 6])
def test_totals_are_found_wherever_the_batches_end(size):
    frame = pd.DataFrame({"x": [*"12345", "Total"], "y": [*"ababa", ""]})
    batches = [frame[start : start + size] for start in range(0, 6, size)]
    table = without_remarks(Table("CSV", ("x", "y"), lambda: iter(batches)), "y", {"a", "b"})
    with pytest.warns(TableNote, match="row of totals"):
        pd.testing.assert_frame_equal(table.read(), frame[:5])
