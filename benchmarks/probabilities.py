"""Test log loss, Brier score and accuracy of `probability=True`, beside scikit-learn's routes.

    python benchmarks/probabilities.py --data DIR [--learner rbf] [--split sampled] [--cache DIR]

Prints one Markdown table for each learner and kind of split. Needs scikit-learn 1.8 to 1.10,
which have both `method="temperature"` and `SVC(probability=True)`.
"""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from datasets import load
from joblib import Memory
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import polytomy

# The defaults were tuned on the first group, with other seeds. The second is a check.
TUNING = ["abalone", "glass", "letter", "plants100", "satimage", "shuttle", "soybean", "yeast"]
HELD_OUT = ["dna", "ecoli", "isolet1560", "omniglot242", "pendigits"]
LEARNERS = {
    "rbf": SVC(C=10, random_state=0),
    "linear": SVC(kernel="linear", random_state=0),
    "trees": ExtraTreesClassifier(100, random_state=0),
}


def reduction(learner, probability):
    if learner == "trees":  # a smaller forest, since there is one for each class
        forest = clone(LEARNERS[learner]).set_params(n_estimators=20)
        return polytomy.OneVsRestClassifier(forest, probability=probability)
    return polytomy.OneVsOneClassifier(LEARNERS[learner], probability=probability)


def scikit_learn_routes(learner):
    """Sigmoid, temperature, and the learner's own probabilities."""
    base = LEARNERS[learner]
    return [
        CalibratedClassifierCV(base, ensemble=False),
        CalibratedClassifierCV(base, ensemble=False, method="temperature"),
        clone(base) if learner == "trees" else clone(base).set_params(probability=True),
    ]


def common_classes(X, y, labels, at_least):
    """The rows whose class occurs at least so often in `labels`."""
    classes, counts = np.unique(labels, return_counts=True)
    kept = np.isin(y, classes[counts >= at_least])
    return X[kept], y[kept]


def sampled_split(X_train, y_train, X_test, y_test, seed):
    """At most 3,000 rows, in classes of at least 9, of which two thirds train."""
    X, y = np.vstack([X_train, X_test]), np.concatenate([y_train, y_test])
    X, y = common_classes(X, y, y, 9)
    if len(y) > 3000:
        X, _, y, _ = train_test_split(X, y, train_size=3000, stratify=y, random_state=seed)
        X, y = common_classes(X, y, y, 9)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=1 / 3, stratify=y, random_state=seed
    )
    return X_train, y_train, X_test, y_test


def given_split(X_train, y_train, X_test, y_test):
    """Without classes of under 5 training rows, which `CalibratedClassifierCV` refuses."""
    train = common_classes(X_train, y_train, y_train, 5)
    return *train, *common_classes(X_test, y_test, y_train, 5)


def standardized(X_train, y_train, X_test, y_test):
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(X_train)
    return scaler.transform(X_train), y_train, scaler.transform(X_test), y_test


def scores(model, X_train, y_train, X_test, y_test):
    """Log loss, Brier score, and the accuracy of the most probable class."""
    p = model.fit(X_train, y_train).predict_proba(X_test)
    truth = y_test[:, None] == model.classes_
    return (
        log_loss(y_test, p, labels=model.classes_),
        ((p - truth) ** 2).sum(axis=1).mean(),
        np.mean(model.classes_[p.argmax(axis=1)] == y_test),
    )


def scikit_learn_scores(learner, split):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return [scores(route, *split) for route in scikit_learn_routes(learner)]


def measure(learner, split, peer_scores):
    """Rows: polytomy, scikit-learn's three routes, and voting, which has only an accuracy."""
    X_train, y_train, X_test, y_test = split
    voting = reduction(learner, probability=False).fit(X_train, y_train).score(X_test, y_test)
    ours = scores(reduction(learner, probability=True), *split)
    return [ours, *peer_scores(learner, split), (np.nan, np.nan, voting)]


def summary(result):
    """One line's numbers: positive ones, of which the geometric mean is taken, and accuracies."""
    loss, brier, accuracy = result.T
    ratios = loss[0] / loss[1], loss[0] / loss[1:4].min()
    return [*loss[:4], *ratios, brier[0], brier[1:4].min()], [accuracy[0], accuracy[4]]


def print_line(name, results):
    losses, accuracies = zip(*map(summary, results), strict=True)
    cells = [f"{value:#.3g}" for value in gmean(losses)]
    cells += [f"{value:.2%}" for value in np.mean(accuracies, axis=0)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_table(learner, code_of, names, peer_scores):
    print(
        "| Data | Log loss | Sigmoid | Temperature | Own | ÷ sigmoid | ÷ best "
        "| Brier | Best Brier | Accuracy | Voting |\n|---" + "|--:" * 10 + "|"
    )
    results = {}
    for name in names:
        runs = [measure(learner, split, peer_scores) for split in code_of(name)]
        results[name] = np.mean(runs, axis=0)
        print_line(name + " †" * (name in HELD_OUT), [results[name]])
    if held_out := [results[name] for name in names if name in HELD_OUT]:
        print_line("**Mean of †**", held_out)
    print_line("**Mean of all**", results.values())


def code(name, data_dir, kind, n_seeds):
    data = load(name, data_dir)
    if kind == "given":
        return [standardized(*given_split(*data))]
    return [standardized(*sampled_split(*data, seed)) for seed in range(n_seeds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    parser.add_argument("--learner", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    kinds = ["sampled", "given"]
    parser.add_argument("--split", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--sets", nargs="+", default=TUNING + HELD_OUT)
    parser.add_argument("--seeds", type=int, default=3, help="number of sampled splits")
    parser.add_argument("--cache", type=Path, help="folder that keeps scikit-learn's results")
    args = parser.parse_args()
    peer_scores = Memory(args.cache, verbose=0).cache(scikit_learn_scores)
    for learner, kind in product(args.learner, args.split):
        print(f"\n### {learner}, {kind} splits\n")
        code_of = partial(code, data_dir=args.data, kind=kind, n_seeds=args.seeds)
        print_table(learner, code_of, args.sets, peer_scores)


if __name__ == "__main__":
    main()
