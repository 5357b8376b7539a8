"""Times `Nystroem` in front of the linear engine on all of covertype, beside exact SVMs on samples.

python benchmarks/nystroem.py --data DIR
"""

import argparse
import time

import datasets
import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polytomy import OneVsOneClassifier, OneVsRestClassifier


def contenders(n_rows):
    ridge = OneVsRestClassifier(RidgeClassifier(alpha=1e-3))
    yield "`RidgeClassifier` alone", ridge, n_rows
    for count in (300, 1500):
        features = Nystroem(gamma=0.1, n_components=count, random_state=0)
        yield f"`Nystroem`, {count:,} components", make_pipeline(features, ridge), n_rows
    for size in (20_000, 60_000):
        yield "Exact `SVC`", OneVsOneClassifier(SVC(C=16, gamma=0.25)), size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    X, y, X_test, y_test = datasets.load("covertype", parser.parse_args().data)
    scaler, order = StandardScaler().fit(X), np.random.default_rng(0).permutation(len(y))
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    print("| Model | Training rows | Fit, s | Predict, s | Accuracy |\n|---|--:|--:|--:|--:|")
    for name, model, n_rows in contenders(len(y)):
        model.fit(X[order[:8000]], y[order[:8000]]).predict(X_test[:2000])  # compiles
        start = time.perf_counter()
        model.fit(X[order[:n_rows]], y[order[:n_rows]])
        fitted = time.perf_counter()
        accuracy = model.score(X_test, y_test)
        times = f"{fitted - start:.3g} | {time.perf_counter() - fitted:.2g}"
        print(f"| {name} | {n_rows:,} | {times} | {accuracy:.3f} |", flush=True)
