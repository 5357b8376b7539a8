"""Compares each shared engine with the generic one on random problems. Run as a script."""

import sys

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from polytomy import Codebook, CodebookClassifier


def compare(family, seed):
    rng = np.random.default_rng(seed)
    g, d = int(rng.integers(2, 9)), int(rng.choice([1, 3, 17, 70]))
    most_rows = 400 if family == "linear" and d == 70 else 40  # tiny jobs are solved exactly
    y = rng.permutation(np.repeat(np.arange(g), rng.integers(1, most_rows, g)))
    X = rng.normal(size=(g, d))[y] + rng.normal(size=(len(y), d))
    X = X.astype(rng.choice([np.float32, np.float64]))
    if d > 3 and rng.random() < 0.5:
        X = sparse.csr_matrix(X * (rng.random(X.shape) < 0.07))
    weights = rng.uniform(0.2, 3, len(y)) if rng.random() < 0.5 else None
    design = rng.choice(
        ["one_vs_one", "one_vs_one", "one_vs_rest", "sparse_random", "dense_random"]
    )
    codebook = getattr(Codebook, design)(
        g, **({"random_state": seed} if "random" in design else {})
    )
    is_tight = rng.random() < 0.5
    common = {"class_weight": rng.choice([None, "balanced"]), "max_iter": 100_000}
    if family == "kernel":
        kernel = rng.choice(["rbf", "rbf", "poly", "linear"])
        learner = SVC(kernel=str(kernel), degree=2, coef0=1, tol=1e-7, **common)
    else:
        kind = [LogisticRegression, LinearSVC, RidgeClassifier][rng.integers(3)]
        learner = kind(fit_intercept=bool(rng.random() < 0.7), tol=1e-9, **common)
    generic = CodebookClassifier(learner, codebook=codebook, engine="generic")
    expected = generic.fit(X.astype(np.float64), y, weights).column_scores(X.astype(np.float64))
    if not is_tight:
        learner.set_params(tol=type(learner)().tol)
    cache_size = rng.choice([0.05, 100])
    model = CodebookClassifier(learner, codebook=codebook, engine="shared", cache_size=cache_size)
    model.fit(X, y, weights)
    if family == "kernel":
        # With no point on its margin, a whole range of intercepts is optimal.
        scores = model.column_scores(X)
        is_loose = np.abs(np.abs(scores) - 1).min(axis=0) > 1e-2
        expected += is_loose * (scores - expected).mean(axis=0)
    for rows in (slice(None), slice(2)):
        tolerance = 2e-3 if is_tight else 5e-2
        np.testing.assert_allclose(
            model.column_scores(X[rows]),
            expected[rows],
            tolerance,
            tolerance,
            err_msg=f"seed {seed}",
        )


if __name__ == "__main__":
    for seed in range(int(sys.argv[2])):
        compare(sys.argv[1], seed)
    print("compared", seed + 1)
