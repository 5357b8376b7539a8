"""What every engine must do, whatever its method."""

import weakref

import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from polytomy import Codebook, CodebookClassifier, OneVsOneClassifier
from polytomy.engines import Problems, Schedule, Targets, choose_engine, stream

# For each: a learner, and two other settings of it.
CASES = {
    "kernel": (SVC(tol=1e-6), {"C": 10.0, "gamma": 0.1}, {"class_weight": "balanced", "C": 3.0}),
    "logistic": (LogisticRegression(tol=1e-8), {"C": 10.0}, {"class_weight": "balanced"}),
    "linear SVM": (LinearSVC(tol=1e-8), {"C": 0.01}, {"C": 5.0}),
    "ridge": (RidgeClassifier(), {"alpha": 100.0}, {"alpha": 0.1}),
    "tree": (DecisionTreeClassifier(random_state=0), {"max_depth": 1}, {"criterion": "entropy"}),
    "stacked": (SGDClassifier(random_state=0), {"alpha": 0.1}, {"loss": "log_loss"}),
}


def make_engine(learner, settings, design="one_vs_one"):
    X, y = blobs(6, rows=30, spread=2.0)
    codebook = getattr(Codebook, design)(6)
    problems = Problems(
        learner=learner,
        X=X,
        targets=Targets(y, codebook.splits),
        weights=None,
        subsets=np.random.default_rng(0).random((len(settings), len(y))) < 0.8,
        settings=tuple(settings),
        codebook=codebook,
        columns=np.arange(codebook.shape[1]),
        budget=2**28,
    )
    return choose_engine(learner, "auto", {}).engine(problems), X, y


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("design", ["one_vs_one", "one_vs_rest"])
@pytest.mark.parametrize("name", CASES)
def test_a_variant_is_the_learner_with_its_setting_on_its_rows(name, design):
    learner, *settings = CASES[name]
    engine, X, y = make_engine(learner, [{}, *settings], design)

    def score(engine, block):
        return engine.assemble([block.part], np.arange(len(block.columns))).scores(X)

    kept, columns = stream(engine, score, Schedule())
    problems = engine.problems
    for scores, rows, setting in zip(kept, problems.subsets, problems.settings, strict=True):
        alone = clone(learner).set_params(**setting)
        model = CodebookClassifier(alone, codebook=problems.codebook, engine="generic")
        expected = model.fit(X[rows], y[rows]).column_scores(X)[:, columns]
        np.testing.assert_allclose(np.hstack(scores), expected, atol=5e-3)


def test_what_a_consumer_drops_is_freed_before_the_next_block():
    engine, *_ = make_engine(GaussianNB(), [{}, {}])
    seen = []

    def count_alive(engine, block):
        seen.append(weakref.ref(block.part))
        return sum(part() is not None for part in seen)

    assert np.max(stream(engine, count_alive, Schedule()).kept) == 1
    assert len(seen) == 30


@pytest.mark.parametrize(
    ("learner", "setting"), [(SVC(), {"kernel": "poly"}), (LinearSVC(), {"loss": "hinge"})]
)
def test_an_engine_refuses_a_setting_that_it_cannot_vary(learner, setting):
    with pytest.raises(ValueError, match=f"needs one {next(iter(setting))}"):
        make_engine(learner, [{}, setting])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", CASES)
def test_chosen_columns_on_chosen_rows_score_as_in_the_whole(name, form):
    X, y = blobs(5)
    X = form(X)
    models = OneVsOneClassifier(CASES[name][0]).fit(X, y)._fit.models
    requests = [(7, np.array([3, 40, 41])), (0, np.arange(20)), (9, np.array([5]))]
    for (column, rows), scores in zip(requests, models.scorer(X)(requests), strict=True):
        np.testing.assert_allclose(scores, models.scores(X)[rows, column], atol=1e-9)


@pytest.mark.parametrize(
    ("learner", "options", "reason"),
    [
        (GaussianNB(), {}, "it is a GaussianNB (use exactly one of"),
        (LinearSVC(penalty="l1"), {}, "not L2 (leave out penalty)"),
        (SVC(), {"engine": "generic"}, "engine='generic' was asked for"),
    ],
)
def test_the_reason_for_the_generic_engine_is_kept_and_printed(learner, options, reason, capsys):
    model = OneVsOneClassifier(learner, verbose=1, **options).fit(*blobs())
    assert reason in model.engine_reason_
    assert model.engine_reason_ in capsys.readouterr().err


@pytest.mark.parametrize("learner", [SVC(), LinearSVC()])
@pytest.mark.parametrize("verbose", [0, 1, 2])
def test_a_shared_engine_has_no_reason_and_prints_its_plan(learner, verbose, capsys):
    assert OneVsOneClassifier(learner, verbose=verbose).fit(*blobs()).engine_reason_ is None
    assert ("engine's plan: " in capsys.readouterr().err) == (verbose == 2)
