"""Test accuracy of each design on real data, as the Markdown tables of docs/choosing.md.

python benchmarks/designs.py --data DIR
"""

import argparse

import datasets
import numpy as np
from scipy import sparse
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from polytomy import CodebookClassifier

MAX_TRAINING_ROWS = 4000
SIGNIFICANCE = 0.01
DESIGNS = ["ovr", "ovo", "dense_random", "sparse_random", "hadamard", "tree", "ordinal"]
ORDERED_SETS = {"abalone"}
NARROW_SETS = ["satimage", "pendigits", "letter", "abalone", "plants100"]

# Each learner, and the sets on which it runs quickly.
LEARNERS = {
    "svm": (SVC(C=10), [*NARROW_SETS, "isolet1560"]),
    "logistic": (LogisticRegression(max_iter=1000), [*NARROW_SETS, "isolet1560", "banking77"]),
    "tree": (DecisionTreeClassifier(), NARROW_SETS),
}


def prepare(name, data_dir, seed):
    """The set's own split, with a sample of the training rows, and tables standardised."""
    X_train, y_train, X_test, y_test = datasets.load(name, data_dir)
    if name in ORDERED_SETS:  # the labels are numbers, stored as text
        y_train, y_test = y_train.astype(int), y_test.astype(int)
    rows = np.random.default_rng(seed).permutation(len(y_train))[:MAX_TRAINING_ROWS]
    X_train, y_train = X_train[rows], y_train[rows]
    if not sparse.issparse(X_train):
        scaler = StandardScaler().fit(X_train)
        X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    return X_train, y_train, X_test, y_test


def trial(learner, design, data, seed):
    """Whether each test row is predicted rightly, and the number of columns."""
    X_train, y_train, X_test, y_test = data
    model = CodebookClassifier(learner, codebook=design, random_state=seed).fit(X_train, y_train)
    return model.predict(X_test) == y_test, model.codebook_.shape[1]


def verdict(right, baseline_right):
    """An arrow where McNemar's exact test tells the two apart."""
    gained, lost = int(np.sum(right & ~baseline_right)), int(np.sum(~right & baseline_right))
    if gained == lost or binomtest(gained, gained + lost).pvalue >= SIGNIFICANCE:
        return ""
    return " ↑" if gained > lost else " ↓"


def cells(learner, name, data, seed):
    """One set's accuracy in percent under each design, with the number of columns in brackets."""
    designs = [design for design in DESIGNS if design != "ordinal" or name in ORDERED_SETS]
    results = {design: trial(learner, design, data, seed) for design in designs}
    baseline_right, _ = results["ovr"]
    return {
        design: f"{100 * right.mean():.1f}{verdict(right, baseline_right)} ({n_columns:,})"
        for design, (right, n_columns) in results.items()
    }


def print_row(values):
    print("| " + " | ".join(values) + " |", flush=True)


def print_table(learner, names, data_dir, seed):
    print(f"\n### `{learner!r}`\n")
    print_row(["Data", *(f"`{design}`" for design in DESIGNS)])
    print_row(["---"] * (1 + len(DESIGNS)))
    for name in names:
        row = cells(learner, name, prepare(name, data_dir, seed), seed)
        print_row([name, *(row.get(design, "") for design in DESIGNS)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, metavar="DIR", help="the folder of data sets")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--seed", type=int, default=0, help="for the rows, codes and learners")
    arguments = parser.parse_args()
    for key in arguments.learners:
        print_table(*LEARNERS[key], arguments.data, arguments.seed)


if __name__ == "__main__":
    main()
