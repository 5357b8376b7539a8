"""Tags, label trees, the top k and unanswered rows, through the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, make_blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import polytomy
from polytomy.cli import preparing
from polytomy.studies import tuning
from polytomy.tables import delimited

NAMES = ["3d", "c++", "it's", "né"]
X = np.random.default_rng(0).normal(size=(120, 4)).round(2)
Y = X + np.random.default_rng(1).normal(0, 0.5, X.shape) > 0.3
TAGS = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in Y]
FEATURES = pd.DataFrame(X, columns=list("abcd"))
FIT = "fit data -o model --no-tune --learner ridge"


def save(cells, name="data"):
    FEATURES.assign(tags=list(cells)).to_csv(name, index=False, encoding="utf-8-sig")


def as_columns(values):
    return FEATURES.join(pd.DataFrame(values, columns=NAMES))


FORMS = {
    "Parquet": (lambda: FEATURES.assign(tags=TAGS).to_parquet("data"), ""),
    "nulls": (lambda: FEATURES.assign(tags=[t or None for t in TAGS]).to_parquet("data"), ""),
    "JSON": (lambda: FEATURES.assign(tags=TAGS).to_json("data", orient="records", lines=True), ""),
    "Python's lists": (lambda: save(map(str, TAGS)), ""),
    "Python's sets": (lambda: save(str(set(tags)) for tags in TAGS), ""),
    "NumPy's arrays": (lambda: save(str(np.array(tags)) for tags in TAGS), ""),
    "JSON in cells": (lambda: save(map(json.dumps, TAGS)), ""),
    "SQL's arrays": (lambda: save("{" + ",".join(tags) + "}" for tags in TAGS), ""),
    "angles": (lambda: save("".join(f"<{tag}>" for tag in tags) for tags in TAGS), ""),
    "lines": (lambda: save(map("\r\n".join, TAGS)), "--tag-sep newline"),
    "commas": (lambda: save(map(", ".join, TAGS)), "--tag-sep ,"),
    "bars": (lambda: save("|".join([*tags, *tags, ""]) for tags in TAGS), "--tag-sep |"),
    "0 and 1": (lambda: as_columns(Y * 1.0).to_parquet("data"), "--target 3d..né"),
    "truth": (lambda: as_columns(Y).to_excel("data.xlsx", index=False), "--target 5,6..8"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_tags_gives_the_same_model_and_scikit_learns_scores(run, monkeypatch, form):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 1000)
    write, options = FORMS[form]
    write()
    next(Path().iterdir()).rename("data")
    assert "should get no tag" in run(f"{FIT} {options}").err
    model = polytomy.load("model")
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    reference = polytomy.OneVsRestClassifier(model.classifier.estimator).fit(scaled, Y)
    guess, order = reference.predict(scaled), np.argsort(-reference.decision_function(scaled))
    expected = MultiLabelBinarizer().fit([NAMES]).inverse_transform(guess)
    assert model.predict(FEATURES).tolist() == expected
    report = run("evaluate model data --json").json()
    for average in ("micro", "macro"):
        assert report[f"{average}_f1"] == pytest.approx(metrics.f1_score(Y, guess, average=average))
    assert report["precision_at_3"] == pytest.approx(np.take_along_axis(Y, order[:, :3], 1).mean())
    assert report["accuracy"] == pytest.approx(metrics.accuracy_score(Y, guess))


def test_libsvm_and_fasttext_files(run):
    dump_svmlight_file(X, Y, "data", multilabel=True)
    assert "4 tags" in run(FIT).err
    assert run("evaluate model data --json").json()["rows"] == len(X)
    lines = [" ".join([*(f"__label__{tag}" for tag in tags), "about", *tags]) for tags in TAGS]
    Path("data").write_text("\n".join(lines), "utf-8-sig")
    run(FIT)
    assert run("evaluate model data --json").json()["micro_f1"] == 1


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (list(map(", ".join, TAGS)), "--tag-sep ',' to split such cells, or --single-label"),
        (list(map("\n".join, TAGS)), r"--tag-sep '\n' to split"),
        (["Paris, Texas", "Paris, France", "Austin, Texas"] * 40, "may be several tags or one"),
        (["[0, 10]", "[20, 30]"] * 60, "line 2, column 'tags': '[0, 10]' may be several"),
        (["['a', 'b']", "['a', 'c"] * 60, "\"['a', 'c\" is no list"),
    ],
)
def test_text_is_never_split_unasked(run, cells, cause):
    save(cells)
    assert cause in run(FIT, ok=False).err
    run(f"{FIT} --single-label")
    assert set(polytomy.load("model").classes_) == set(cells) - {""}


@pytest.mark.parametrize("grades", ["1 1,5 2 2,5 4,5 5", "1,0 1,3 1,7 2,3 2,7 3,0"])
def test_grades_with_a_decimal_comma_are_classes(run, grades):
    pd.DataFrame({"age": X[:, 0].argsort(), "grade": grades.split() * 20}).to_csv("data", sep=";")
    assert "6 classes" in run(FIT).err


def test_pairs_of_numbered_tags_are_not_taken_for_decimals(run):
    tags = ["1", "1,2", "2,7", "7", "1,7", "2"] * 20
    pd.DataFrame({"age": X[:, 0].argsort(), "tags": tags}).to_csv("data")
    assert "'1,2' may be several tags or one" in run(FIT, ok=False).err


def test_a_tag_that_also_marks_a_missing_label_is_pointed_out(run):
    save(["NA", "EU|NA", "EU", "?"] * 30)
    assert "'NA' is a tag, but alone" in run(f"{FIT} --tag-sep |").err
    assert "alone" not in run(f"{FIT} --tag-sep | --no-label ?").err


def test_rows_without_a_label_and_other_mistakes(run):
    save(["?", *map("|".join, TAGS[1:])])
    assert "left out 1 row without" in run(f"{FIT} --tag-sep |").err
    assert "no tag" not in run(f"{FIT} --tag-sep | --no-label", "").err
    save(["3d; c++", *map("|".join, TAGS[1:])], "mixed")
    assert "'3d; c++' is taken for one" in run("fit mixed -o other --no-tune --tag-sep |").err
    save(map("; ".join, TAGS), "other")
    assert "give --tag-sep ';'" in run("evaluate model other", ok=False).err
    assert "micro f1" in run("evaluate model other --tag-sep ;").out
    assert "one class in each row" in run(f"{FIT} --tag-sep | --error-rate 0.1", ok=False).err
    assert "tags need" in run(f"{FIT} --tag-sep | --codebook ovo", ok=False).err
    assert "are for tags" in run("fit iris -o model --threshold f1", ok=False).err
    as_columns(np.where(Y, 1, np.nan)).to_csv("data", index=False, encoding="utf-8-sig")
    assert "is neither 0 nor 1" in run(f"{FIT} --target 5..8", ok=False).err


def test_predicted_tags_stay_text_and_can_be_told_apart(run):
    FEATURES.assign(tags=[["=a"] * int(a) + ["b"] * int(b) for a, b, *_ in Y]).to_parquet("data")
    run(FIT)
    assert set(run("predict model data").csv()["prediction"]) == {"", "'=a", "b", "'=a|b"}
    assert len(run("predict model data").csv()) == len(X)
    FEATURES.assign(tags=[["a|b", "c"][: 1 + int(a)] for a, *_ in Y]).to_parquet("data")
    run(FIT)
    lists = [row["prediction"] for row in run("predict model data --json").json()]
    assert list(map(json.loads, run("predict model data").csv()["prediction"])) == lists


def test_tuning_comparing_and_the_top_tags(run):
    save(map(str, TAGS))
    assert "micro F1" in run("fit data -o model --learner ridge --probability").err
    assert polytomy.load("model").classifier.threshold == "f1"
    table = run("predict model data --top 9 --proba").csv().drop(columns="prediction")
    chances = table.filter(like="p_").iloc[:, -4:].astype(float)
    assert ("p_" + table["top_1"]).tolist() == chances.idxmax(axis=1).tolist()
    np.testing.assert_allclose(table["score_4"].astype(float), chances.min(axis=1))
    (row,) = run("compare data --learner ridge --folds 2 --no-probability --json").json()
    assert (row["codebook"], row["micro_f1"] > 0.7) == ("ovr", True)


def test_rare_tags_are_raced_by_their_ranking_where_thresholds_will_follow():
    points = np.random.default_rng(0).normal(size=(200, 30))
    y = points >= np.sort(points)[:, [-2]]
    model = polytomy.OneVsRestClassifier(RidgeClassifier(), threshold="f1")
    assert tuning.race(model, [{"alpha": [500]}], points, y).score > 0.3
    assert tuning.race(model.set_params(threshold=None), [{"alpha": [500]}], points, y).score == 0


@pytest.mark.parametrize("has_tags", [False, True])
def test_many_labels_get_a_tree(run, monkeypatch, has_tags):
    monkeypatch.setattr(preparing, "_MANY_LABELS", 3)
    monkeypatch.setattr(preparing, "_MANY_DENSE_CLASSES", 3)
    save(map(str, TAGS) if has_tags else X.argmax(axis=1))
    assert "a label tree" in run("fit data -o model --no-tune --param C=1,2").err
    assert isinstance(polytomy.load("model").classifier, polytomy.LabelTreeClassifier)
    assert run("evaluate model data --json").json()["accuracy"] > 0.5
    assert "label_tree" in run("compare data --no-tune --no-probability --folds 2").out
    assert "tree" not in run(f"{FIT} --codebook ovr").err


@pytest.mark.parametrize("design", ["ovr", "label_tree"])
def test_a_model_of_tags_exports(run, design):
    pytest.importorskip("onnxruntime")
    save(map(str, TAGS))
    run(f"{FIT} --codebook {design}")
    assert "onnxruntime agrees" in run("export model -o graph").err


def test_unsure_rows_go_unanswered_at_the_chosen_rate(run):
    points, y = make_blobs(6000, centers=[[0, 0], [2, 0], [0, 2]], random_state=0)
    frame = pd.DataFrame(points, columns=["a", "b"]).assign(label=y.astype(str))
    frame[:3000].to_csv("data", index=False)
    frame[3000:].to_csv("new", index=False)
    assert "held out 600 rows" in run(f"{FIT} --error-rate 0.1").err
    answers = run("predict model new").csv()["prediction"].to_numpy(object)
    is_wrong = (answers != frame["label"][3000:].to_numpy(object))[answers != ""]
    report = run("evaluate model new --json").json()
    assert report["error_rate"] == pytest.approx(is_wrong.mean()) == pytest.approx(0.1, abs=0.04)
    assert report["answered"] == pytest.approx(len(is_wrong) / 3000)
    assert report["accuracy"] < 0.8
    in_json = [row["prediction"] for row in run("predict model new --json").json()]
    assert polytomy.load("model").predict(frame[3000:]).tolist() == in_json
    assert [answer or "" for answer in in_json] == answers.tolist()
    assert "too few" in run("fit iris -o other --error-rate 0.01", ok=False).err
    pytest.importorskip("onnxruntime")
    assert "--error-rate" in run("export model -o graph", ok=False).err
