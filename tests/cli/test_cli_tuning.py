"""What the command chooses by itself."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_circles, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import polytomy
from polytomy import OneVsOneClassifier, RaceSearchCV
from polytomy.cli import choosing
from polytomy.cli.learners import make_learners
from polytomy.studies import tuning
from polytomy.tables import Characters


def save(X, y, name="data.csv"):
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(name, index=False)


def learner():
    return polytomy.load("model").classifier.estimator


def test_fit_is_the_race_with_the_scaler_inside_its_folds(run):
    X, y = make_circles(200, noise=0.2, factor=0.6, random_state=0)
    X[:3, 0] *= 20  # which a scaler that saw the test rows would know
    save(X, y)
    model = make_pipeline(StandardScaler(), OneVsOneClassifier(SVC()))
    race = RaceSearchCV(model, random_state=0).fit(X, y)
    assert f"accuracy {race.best_score_:.4f}" in run("fit data.csv -o model --probability").err
    assert learner().get_params() == race.best_estimator_[-1].estimator.get_params()
    assert hasattr(polytomy.load("model"), "predict_proba")


def test_given_values_stay_fixed_and_listed_ones_are_raced(run):
    assert "tuned" not in run("fit iris -o model --no-tune").err
    assert learner().get_params() == SVC().get_params()
    run("fit iris -o model --param C=3")
    assert (learner().C, type(learner().gamma)) == (3, float)
    run("fit iris -o model --no-tune --param gamma=1000,0.2,500")
    assert (learner().C, learner().gamma) == (1, 0.2)
    run("fit iris -o model --param kernel=linear,rbf --param gamma=1000")
    assert learner().kernel == "linear"
    run("fit iris -o model --learner naive-bayes --param var_smoothing=1e-9,0.5")
    assert learner().var_smoothing == 1e-9
    assert "'C' parameter" in run("fit iris -o model --param C=1,-1", ok=False).err
    assert "takes one value" in run("scaling --param C=1,2", ok=False).err


@pytest.mark.parametrize(
    ("name", "key", "text", "values"),
    [
        ("svm", "class_weight", "{0:1,1:2}, balanced,none", [{0: 1, 1: 2}, "balanced", None]),
        ("sklearn.neural_network:MLPClassifier", "hidden_layer_sizes", "5,2", [(5, 2)]),
        ("sklearn.neural_network:MLPClassifier", "hidden_layer_sizes", "(5,2),3", [(5, 2), 3]),
        ("lda", "priors", "[.5,.5]", [[0.5, 0.5]]),
    ],
)
def test_commas_in_a_parameter(name, key, text, values):
    assert make_learners([name], {key: text})[0].given == {key: values}


def test_rows_that_allow_no_race_are_fitted_all_the_same(run):
    Path("two.csv").write_text("x,label\n1,a\n5,b\n")
    assert "not tuned" in run("fit two.csv -o model").err
    assert "race failed" in run("fit two.csv -o model --param C=7,8").err
    assert learner().C == 7
    X, y = load_iris(return_X_y=True)
    y[:2] = 8, 9
    save(X, y)
    assert "balanced accuracy" in run("fit data.csv -o model --balanced --codebook ordinal").err


def test_characters_are_scikit_learns_and_win_on_misspelled_words(run):
    rng = np.random.default_rng(0)
    kinds = rng.choice(["invoice", "parcel", "password"], 300)
    texts = [f"My {kind}{''.join(rng.choice(list('abcdefgh'), 4))} here" for kind in kinds]
    ours = Characters.learn(column := pd.Series([*texts, ""], name="text"))
    theirs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    assert abs(ours.encode(column.to_frame()) - theirs.fit_transform(column)).max() < 1e-12
    pd.DataFrame({"text": texts, "label": kinds}).to_csv("data.csv", index=False)
    assert "with character n-grams" in run("fit data.csv -o model --kind text=text").err
    Path("new.csv").write_text("text\nthe parcels\npasswort\n")
    assert run("predict model new.csv").csv()["prediction"].tolist() == ["parcel", "password"]


def test_large_data_gets_the_learner_that_a_subsample_favours(run, monkeypatch):
    monkeypatch.setattr(choosing, "LARGE", 200)
    X, y = make_circles(600, noise=0.1, factor=0.5, random_state=0)
    y[-1] = 2
    save(X, y)
    assert "can afford all 600 rows" in run("fit data.csv -o model --no-tune").err
    assert "on 20" in run("compare data.csv --no-tune --no-probability --folds 2").err
    assert "learner: svm" not in run("fit data.csv -o model --param fit_intercept=false").err
    monkeypatch.setattr(choosing, "_MOST_KERNEL_WORK", 1)
    assert re.search(r"chose svm.* on 20\d of the 600", run("fit data.csv -o model").err)
    assert len(polytomy.load("model").classes_) == 3
    assert run("evaluate model data.csv --json").json()["accuracy"] > 0.95
    save(X, X[:, 0] > 0)
    assert "chose logistic" in run("fit data.csv -o model --no-tune").err


def test_compare_takes_several_learners(run):
    line = "compare iris --learner svm,ridge --learner lda --codebook ovo --param C=2 --folds 2"
    rows = run(line, "--no-probability", "--json").json()
    chosen = {row["codebook"]: list(row["params"]) for row in rows}
    assert chosen == {"svm ovo": ["gamma"], "ridge ovo": ["alpha"], "lda ovo": []}
    assert "Invalid parameter 'depth'" in run(line, "--param", "depth=2", ok=False).err


def test_compare_tunes_on_each_folds_training_rows_alone():
    X, y = make_classification(150, n_informative=5, n_classes=3, random_state=0)
    weights, groups = np.random.default_rng(0).uniform(1, 2, 150), np.arange(150) // 2
    splits = list(StratifiedKFold(2).split(X, y))
    given = {"cv": splits, "sample_weight": weights, "groups": groups, "probability": False}
    designs = {"ovo": "ovo", "whole": GaussianNB()}
    table = polytomy.compare(X, y, SVC(), designs, param_grid="auto", **given)
    for (train, test), fold in zip(splits, table.attrs["folds"][::2], strict=True):
        race = RaceSearchCV(OneVsOneClassifier(SVC()), random_state=0)
        race.fit(X[train], y[train], sample_weight=weights[train], groups=groups[train])
        score = race.best_estimator_.score(X[test], y[test], weights[test])
        assert fold["accuracy"] == pytest.approx(score)
        assert fold["params"]["gamma"] == race.best_params_["estimator__gamma"]
    with pytest.raises(ValueError, match="No learner has a parameter 'gamma'"):
        polytomy.compare(X, y, LinearSVC(), param_grid={"gamma": [1]})


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_micro"])
def test_scores_with_a_term_for_each_row_are_scikit_learns(scoring):
    X, y = make_classification(90, n_informative=5, n_classes=3, weights=[0.6, 0.3], random_state=0)
    y = np.c_[y == 0, y != 1, X[:, 0] > 0] if scoring == "f1_micro" else y
    model = polytomy.CodebookClassifier(LinearSVC(), codebook="ovr", class_weight="balanced")
    choice = tuning.race(model, [{"C": [0.1]}], X, y)
    race = RaceSearchCV(model, {"estimator__C": [0.1]}, scoring=scoring).fit(X, y)
    assert choice.score == pytest.approx(race.best_score_)
