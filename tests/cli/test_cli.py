"""The command, as a user runs it."""

import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import click
import numpy as np
import pandas as pd
import pytest
from shared_data import shared_path
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import polytomy
from polytomy.cli import main, options, running
from polytomy.cli.learners import LEARNERS
from polytomy.codebooks import DESIGNS
from polytomy.tables import delimited
from polytomy.tables.files import open_table


@pytest.fixture
def flowers(run):
    """Iris with a category and awkward labels, as flowers.csv, and a model of it."""
    X, y = load_iris(return_X_y=True)
    frame = pd.DataFrame(X, columns=["sepal_length", "sepal_width", "petal_length", "petal_width"])
    frame = frame.assign(bed=["north", "south"] * 75, kind=np.array(["007", "hid", "hId"])[y])
    frame.to_csv("flowers.csv", index=False)
    run("fit flowers.csv --target kind -o model --learner logistic --probability --no-tune")
    return frame


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from polytomy.cli import main; main(['--help']); main(['fit', '--help']); "
        "sys.exit(' '.join({'numpy', 'pandas', 'sklearn', 'pyarrow'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "--scheduler" in result.stdout


@pytest.mark.parametrize("module", ["click", "pyarrow", "rich"])
def test_a_missing_part_of_the_extra_is_named_before_any_work(run, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    (line,) = run("compare iris", ok=False).err.splitlines()
    assert f"needs {module}" in line
    assert 'pip install ".[cli]"' in line


@pytest.mark.parametrize("use", ["polytomy.load('model')", "import polytomy.tables"])
def test_tables_without_pandas_say_what_to_install(flowers, use):
    code = f"import sys, polytomy; sys.modules['pandas'] = None; {use}"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[tables]"' in result.stderr.splitlines()[-1]


def test_help_names_every_design():
    named = set(options.DESIGNS_HELP.replace(" or ", ", ").split(", "))
    assert named == set(DESIGNS) - {"one_vs_rest", "one_vs_one"}


def test_fit_and_predict_match_scikit_learn(run):
    X, y = load_iris(return_X_y=True)
    reference = make_pipeline(StandardScaler(), OneVsOneClassifier(SVC(C=0.05))).fit(X, y)
    fitted = run("fit iris -o model --param C=0.05 --no-tune")
    assert fitted.out == ""
    assert "150 rows, 5 columns" in fitted.err
    expected = load_iris().target_names[reference.predict(X)]
    assert run("predict model iris").csv()["prediction"].tolist() == expected.tolist()


def test_compare_matches_scikit_learn(run):
    reference = make_pipeline(StandardScaler(), OneVsOneClassifier(LinearDiscriminantAnalysis()))
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    scores = cross_val_score(reference, *load_iris(return_X_y=True), cv=folds)
    rows = run("compare iris --learner lda --no-probability --folds 3 --json").json()
    assert [row["codebook"] for row in rows] == ["ovr", "ovo"]
    assert rows[1]["accuracy"] == pytest.approx(scores.mean())
    table = run("compare iris --folds 2 --codebook ovo,tree --no-tune --plot figure.png").out
    assert all(word in table for word in ("log loss", "tree", "best"))
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_matches_scikit_learn(run, flowers, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1000)
    flowers = flowers[30:].assign(petal_width=1.5)
    pd.concat([flowers, flowers[:2].assign(kind="?")]).to_csv("new.csv", index=False)
    result = run("evaluate model new.csv --json")
    report, model, y = result.json(), polytomy.load("model"), flowers["kind"]
    guess = model.predict(flowers)
    assert "2 rows without a label" in result.err
    assert report["accuracy"] == pytest.approx(metrics.accuracy_score(y, guess))
    assert report["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, guess))
    assert report["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(flowers)))
    scores = [[row[name] for row in report["classes"]] for name in ("precision", "recall", "f1")]
    np.testing.assert_allclose(
        scores, metrics.precision_recall_fscore_support(y, guess, average=None)[:3]
    )
    assert f"{report['accuracy']:.4f}" in run("evaluate model new.csv").out


def test_probabilities_in_csv_json_and_python_agree(run, flowers, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1000)
    model, table = polytomy.load("model"), run("predict model flowers.csv --proba --keep 5").csv()
    assert list(table) == ["bed", "prediction", "p_007", "p_hId", "p_hid"]
    assert table["prediction"].tolist() == model.predict(flowers).tolist()
    np.testing.assert_allclose(table.iloc[:, 2:].astype(float), model.predict_proba(flowers))
    records = run("predict model flowers.csv --proba --keep bed --json").json()
    assert [row["p_hid"] for row in records] == list(map(float, table["p_hid"]))


def test_new_data_may_be_laid_out_differently(run, flowers, monkeypatch):
    expected = run("predict model flowers.csv").out
    renamed = flowers.iloc[:, 4::-1].rename(columns=lambda name: name.replace("_", " ").title())
    renamed.assign(extra=1).to_csv("a.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    flowers.iloc[:, :5].to_csv("b.csv", index=False, header=False)
    flowers.assign(blank="").to_csv("e.csv", index=False, header=False)
    flowers.to_parquet("c.parquet")
    flowers.to_excel("d.xlsx", index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.csv").read_bytes())))
    for name in ("a.csv", "b.csv", "c.parquet", "d.xlsx", "e.csv", "-"):
        assert run("predict model", name).out == expected
    flowers[:1].to_csv("one.csv", index=False)
    flowers[:0].to_csv("none.csv", index=False)
    assert run("predict model one.csv").out == "prediction\n007\n"
    assert run("predict model none.csv").out == "prediction\n"
    assert run("predict model none.csv --json").json() == []


def test_text_alone_in_a_file(run):
    lines = [f"{thing} number {i} is here,{thing}" for i in range(20) for thing in ("cat", "dog")]
    Path("train.csv").write_text("\n".join(["text,label", *lines]))
    Path("new.txt").write_text('text\nwell, a dog\n""\nyes, my cat\n')
    assert "1 text" in run("fit train.csv -o model").err
    predicted = run("predict model new.txt").csv()["prediction"].tolist()
    assert (len(predicted), predicted[0], predicted[2]) == (3, "dog", "cat")


def test_labels_become_neither_formulas_nor_markup(run):
    labels = ["=1+1", "-3", "@x", "[/b]\x1b[2J", "a,b"]
    frame = pd.DataFrame({"x": np.repeat(np.arange(5.0), 3), "y": np.repeat(labels, 3)})
    frame.to_csv("data.csv", index=False, encoding="utf-8-sig")  # or it looks like binary data
    assert (
        "\x1b"
        not in run("fit data.csv -o model --learner naive-bayes --param var_smoothing=.1").err
    )
    result = run("predict model data.csv")
    assert result.csv()["prediction"][::3].tolist() == ["'=1+1", "-3", "'@x", *labels[3:]]
    assert result.err.count("formulas") == 1
    assert [r["prediction"] for r in run("predict model data.csv --json").json()[::3]] == labels
    assert "[/b]\\x1b[2J" in run("evaluate model data.csv").out


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def test_a_model_of_text_takes_each_line_whole(run):
    texts = {"bill": "my invoice total is wrong", "ship": "the parcel has not come"}
    write("train", ["text,label", *(f"{texts[k]} {i},{k}" for i in range(20) for k in texts)])
    run("fit train -o model --no-tune")
    lines = ["the parcel", '"wrong, wrong invoice', "parcel; not come", "total is"]
    write("new", [*lines[:2], "  ", *lines[2:], ""])
    result = run("predict model new --keep 1").csv().drop(2)  # the blank line keeps its place
    assert result.to_numpy().T.tolist() == [lines, ["ship", "bill", "ship", "bill"]]
    write("new", ["message", *lines])
    assert "--header or --no-header" in run("predict model new", ok=False).err
    assert len(run("predict model new --no-header").csv()) == 5
    write("new", ["text", "the parcel", "my invoice"])
    assert run("predict model new").csv()["prediction"].tolist() == ["ship", "bill"]


@pytest.mark.parametrize("form", ["csv", "excel"])
@pytest.mark.parametrize("columns", [["petal_length"], ["petal_length", "petal_width"]])
def test_a_row_of_missing_values_keeps_its_place(run, flowers, monkeypatch, form, columns):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 20)
    flowers[[*columns, "kind"]].to_csv("train", index=False)
    run("fit train -o model --no-tune")
    new = flowers[columns].copy()
    new.iloc[[0, 7, *range(40, 70)]] = np.nan
    if form == "csv":  # as polars and spreadsheets write it, with padding at the end
        write("new.xlsx", [new.to_csv(index=False).replace('""', ""), "," * (len(columns) - 1)])
    else:
        new.to_excel("new.xlsx", index=False)
    expected = polytomy.load("model").predict(new).tolist()
    assert run("predict model new.xlsx").csv()["prediction"].tolist() == expected


def test_neither_columns_nor_options_are_passed_over(run, flowers):
    pd.concat([flowers["sepal_width"] * 0, flowers], axis=1).to_csv("new", index=False)
    assert "more than one column named 'sepal_width'" in run("predict model new", ok=False).err
    flowers.to_parquet("new")
    assert "--skip counts lines" in run("predict model new --skip 5", ok=False).err
    assert "--sheet is for workbooks" in run("predict model new --sheet 2", ok=False).err
    for line in ("fit new -o other --target", "evaluate model new --target"):
        assert "no column ''" in run(line, "", ok=False).err


def test_the_model_knows_its_header_of_numbers(run, flowers):
    spectra = flowers.drop(columns="bed").set_axis(["7", "2.5", "9", "4", "kind"], axis=1)
    spectra.to_csv("train", index=False)
    run("fit train --target kind -o model --no-tune")
    spectra.drop(columns="kind").to_csv("new", index=False)
    expected = polytomy.load("model").predict(spectra).tolist()
    assert run("predict model new").csv()["prediction"].tolist() == expected


def test_unknown_columns_get_a_note(run, flowers):
    flowers.assign(height=1).to_csv("new", index=False)
    assert "ignored 'height', which the model doesn't know" in run("predict model new").err
    assert "ignored" not in run("predict model new --keep height").err


def test_columns_by_order_must_have_the_classes_in_their_place(run, flowers):
    flowers.assign(kind="other" + flowers["bed"]).to_csv("new", index=False, header=False)
    assert "column 6 holds none of the model's classes" in run("evaluate model new", ok=False).err


def test_libsvm_files_that_count_and_spell_differently(run):
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(X, y, "train", zero_based=False)
    dump_svmlight_file(X, y, "shifted", zero_based=True)
    lines = Path("train").read_text().splitlines()
    write("spelled", [f"+{line[0]}.0{line[1:]} 9:1" for line in lines])
    run("fit train -o model --no-tune")
    expected = run("evaluate model train --json").json()
    assert "give --shift-indices 1" in run("evaluate model shifted", ok=False).err
    assert run("evaluate model shifted --json --shift-indices 1").json() == expected
    result = run("evaluate model spelled --json")
    assert result.json() == expected
    assert "indices that weren't in training" in result.err


def test_evaluate_refuses_several_labels(run, flowers):
    flowers.loc[3, "kind"] = "hid|007"
    flowers.to_csv("new", index=False)
    assert "'hid|007' in 'kind' is several labels" in run("evaluate model new", ok=False).err


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("--target 1 --target 5", "--target is given twice"),
        ("--learner svm --learner=tree", "--learner is given twice"),
        ("--header --no-header", "--header/--no-header is given twice"),
        ("--param C=1 --param C=2", "'C' is given twice"),
        ("--kind 1=number --kind sepal_length_cm=category", "--kind is given twice"),
        ("--param kernel=precomputed", "kernel=precomputed can't work here"),
    ],
)
def test_options_that_would_mislead_are_refused(run, more, cause):
    assert cause in run(f"fit iris -o model {more}", ok=False).err


def test_windows_leaves_a_question_mark_alone(run, monkeypatch):
    write("a", ["x,y", "1,NA", "2,b", "3,?", "4,NA", "5,b"])  # the pattern ? matches its name
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["polytomy", "fit", "a", "-o", "model", "--no-label", "?"])
    monkeypatch.setattr(running, "gc", Mock())
    assert main() == 0
    assert polytomy.load("model").classes_.tolist() == ["NA", "b"]


def test_a_codebook_without_labels_follows_the_classes_by_value(run):
    y = np.repeat(np.arange(1, 13), 3)
    pd.DataFrame({"x": y * 1.5, "y": y}).to_csv("grades.csv", index=False)
    run("codebook ordinal --classes 12 -o codes.csv")
    run("fit grades.csv -o model --learner lda --codebook codes.csv")
    codebook = polytomy.load("model").classifier.codebook_.to_frame()
    in_order = codebook.loc[[str(grade) for grade in range(1, 13)]]
    np.testing.assert_array_equal(in_order, polytomy.Codebook.ordinal(12).matrix)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_codebook_as_a_spreadsheet_saves_it(run, encoding):
    Path("data.csv").write_text("x,y\n1,é\n2,é\n8,ü\n9,ü\n", "utf-8")
    Path("codes.csv").write_text("class;split\né;-1\nü;1\n", encoding)
    run("fit data.csv -o model --learner ridge --codebook codes.csv")
    assert run("predict model data.csv").csv()["prediction"].tolist() == list("ééüü")
    error = run("fit data.csv -o model --codebook data.csv", ok=False).err
    assert error.startswith("error: --codebook data.csv:")


def test_signed_labels_are_not_taken_for_formulas(run):
    assert "leading '" not in run("codebook ordinal --classes a,b,c -o codes.csv").err
    assert "leading '" in run("codebook ordinal --classes -1,0,+1,=2 -o codes.csv").err
    assert pd.read_csv("codes.csv")["class"].tolist() == ["-1", "0", "+1", "'=2"]


def test_output_is_whole_or_untouched(run, flowers, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1000)
    Path("bad.csv").write_text(Path("flowers.csv").read_text() + "tall,1,1,1,north,hid\n")
    Path("link.csv").symlink_to("flowers.csv")
    run("predict model flowers.csv -o out.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "line 152" in run("predict model bad.csv -o out.csv", ok=False).err
    for line in (
        "predict model flowers.csv -o link.csv",
        "predict model flowers.csv -o model",
        "fit flowers.csv -o ./flowers.csv",
    ):
        assert "overwrite" in run(line, ok=False).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert before[Path("out.csv")].count(b"\n") == 151


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv -o m", "absent.csv: No such file"),
        ("fit . -o m", "directory"),
        ("fit iris", "--output"),
        ("fit iris -o nowhere/m", "nowhere"),
        ("fit iris -o m --target colour", "no column 'colour'"),
        ("fit iris -o m --drop 6", "from 1 to 5"),
        ("fit iris -o m --drop target", "is the target"),
        ("fit iris -o m --learner svn", "unknown learner 'svn'"),
        ("fit iris -o m --learner os:getcwd", "not a scikit-learn estimator"),
        ("fit iris -o m --param c=1", "Invalid parameter 'c'"),
        ("fit iris -o m --param C=big", "'C' parameter"),
        ("fit iris -o m --param C", "NAME=VALUE"),
        ("fit iris -o m --kind 1=colour", "'colour' is not one of"),
        ("fit iris -o m --codebook ovx", "neither a file nor ovr"),
        ("fit iris -o m --codebook ordinal", "order is unknown"),
        ("fit iris -o m --encoding klingon", "not a text encoding"),
        ("fit iris -o m --encoding hex", "not a text encoding"),
        ("compare iris --plot figure.txt", ".png"),
        ("compare iris --folds 51", "fewer --folds"),
        ("compare iris --no-probability --rank-by log_loss", "--no-probability"),
        ("predict absent iris", "absent: No such file"),
        ("scaling --classes 1,x", "--classes"),
        ("codebook ovo --classes 1", "two classes"),
        ("codebook ovo --classes 3 --length 2", "fixed length"),
        ("codebook ovo --classes 1000", "entries"),
        ("tarin", "No such command"),
    ],
)
def test_a_mistake_gets_one_line(run, line, cause):
    result = run(line, ok=False)
    assert result.out == ""
    assert result.err.splitlines()[-1].startswith("error: ")
    assert cause in result.err.splitlines()[-1]
    assert not list(Path().iterdir())


def test_mistakes_with_a_model(run, flowers):
    flowers.drop(columns="bed").to_csv("no_bed.csv", index=False)
    flowers.drop(columns="kind").to_csv("no_kind.csv", index=False)
    flowers.assign(kind="7").to_csv("other.csv", index=False)
    polytomy.save(polytomy.Codebook.one_vs_one(3), "codes")
    run("fit flowers.csv -o plain --no-tune")
    for line, cause in {
        "predict model no_bed.csv": "lacks: 'bed'",
        "evaluate model no_kind.csv": "lacks the target 'kind'",
        "evaluate model other.csv": "no label in 'kind' is a class",
        "predict plain flowers.csv --proba": "--probability",
        "predict flowers.csv model": "not a model file",
        "predict codes flowers.csv": "saved from Python",
    }.items():
        result = run(line, ok=False)
        assert (result.out, cause in result.err) == ("", True), result.err


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
def test_every_named_learner_saves_and_loads(run, learner):
    small = {"forest": "--param n_estimators=5", "boosting": "--param max_iter=5"}.get(learner, "")
    notes = run(f"fit iris -o model --no-tune --learner {learner} {small}").err
    trust = notes.partition("will need ")[2]
    assert run(f"evaluate model iris --json {trust}").json()["accuracy"] > 0.9
    if trust:
        assert trust.strip() in run("predict model iris", ok=False).err


def test_codebook_prints_and_its_file_fits(run):
    shown = run("codebook one-vs-one --classes 3 --json").json()
    assert shown["matrix"] == [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    assert run("codebook ovr --classes a,b,c").out.split()[-4:] == ["c", "-1", "-1", "+1"]
    assert len(run("codebook dense_random --classes 9 --length 6 --json").json()["columns"]) == 6
    run("codebook ordinal --classes virginica,versicolor,setosa -o codes.csv --plot codes.svg")
    run("fit iris -o model --no-tune --codebook codes.csv")
    assert polytomy.load("model").classifier.codebook_.matrix.tolist() == [
        [1, 1],
        [1, -1],
        [-1, -1],
    ]


def test_ordinal_follows_the_value_of_the_labels(run):
    Path("data.csv").write_text("x,y\n" + "".join(f"{y},{y}\n" for y in (2, 9, 10) * 5))
    assert "ordinal, 2 binary models" in run("fit data.csv -o model --codebook ordinal").err
    codebook = polytomy.load("model").classifier.codebook_.reorder(["2", "9", "10"])
    assert codebook.matrix.tolist() == [[-1, -1], [1, -1], [1, 1]]


def test_scaling(run):
    rows = run("scaling --classes 3,5 --rows 60 --json --plot figure.pdf").json()
    assert [row["learners"] for row in rows] == [3, 5, 3, 10] * 2
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    assert "classes^1.00" in run("scaling --classes 3,5 --rows 60 --learner lda").out


def test_scheduler_gives_the_local_model(run):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **settings
    ) as cluster:
        for command in (
            "fit iris -o remote --param C=1",
            "compare iris --folds 2 --no-tune --no-probability",
        ):
            before = cluster.scheduler.n_tasks
            assert "1 worker" in run(command, "--scheduler", cluster.scheduler_address).err
            assert cluster.scheduler.n_tasks > before
    run("fit iris -o local --param C=1")
    assert run("predict remote iris").out == run("predict local iris").out


@pytest.mark.parametrize(
    ("name", "target", "rows", "columns", "classes", "remark"),
    [
        ("winequality-red.csv", "quality", 1599, 12, 6, "semicolons"),
        ("penguins.csv", "species", 344, 8, 3, "2 category"),
        ("abalone.csv", "9", 4177, 9, 28, "5 classes with a single row"),
        ("glass.data", "11", 214, 11, 6, "'column 1': it looks like a row number"),
        ("ecoli.data", "9", 336, 9, 8, "'column 1': it looks like an identifier"),
        ("horse-colic.csv", "23", 300, 28, 3, "1 row without a label"),
        ("dna.scale", "1", 2000, 2, 3, "features: 180"),
        ("soybean.arff", "class", 683, 36, 19, "35 category"),
    ],
)
def test_files_as_people_saved_them(run, name, target, rows, columns, classes, remark):
    path = shared_path(f"files/{name}")
    assert remark in run(f"fit -o model --no-tune --target {target}", path).err
    model = polytomy.load("model")
    assert (len(model.schema.columns), len(model.classes_)) == (columns, classes)
    assert len(run("predict model", path).csv()) == rows
    report = run("evaluate model --json", path).json()
    assert report["accuracy"] > max(row["rows"] for row in report["classes"]) / report["rows"]


@pytest.mark.parametrize(
    ("name", "rows", "labels"), [("cooking.train", 100, 145), ("yeast.multilabel", 300, 13)]
)
def test_files_with_several_labels(run, name, rows, labels):
    path = shared_path(f"files/{name}")
    assert f"{labels} tags" in run("fit -o model --no-tune", path).err
    assert run("evaluate model --json", path).json()["micro_f1"] > 0.6
    assert len(open_table(path).read()) == rows
