"""Seeded classification problems with the flaws of real tables."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


def _markers(X, rng):
    X[rng.random(X.shape) < rng.choice([5e-4, 3e-3, 2e-2])] = -999999


def _heavy_tails(X, rng):
    X *= np.exp(2 * rng.normal(size=(len(X), rng.choice([1, X.shape[1]]))))


def _timestamps(X, rng):
    X[:, 0] = 1.7e9 + rng.uniform(0, 3e7, len(X)).round()


def _one_scale(X, rng):
    X *= 10.0 ** rng.integers(-6, 10)


def _mixed_scales(X, rng):
    X *= 10.0 ** rng.integers(-6, 10, X.shape[1])


def _copies(X, rng):
    X[:, -1], X[:, -2] = X[:, 0], X[:, 1] + X[:, 2]
    X[-len(X) // 4 :] = X[: -(-len(X) // 4)]


FLAWS = {
    "markers": _markers,
    "heavy tails": _heavy_tails,
    "timestamps": _timestamps,
    "one scale": _one_scale,
    "mixed scales": _mixed_scales,
    "copies": _copies,
}


class Dirty(NamedTuple):
    X: Any
    y: Any
    weights: Any
    C: float
    flaws: list


def dirty(seed, n_rows, n_features, n_classes, density=1.0):
    """Overlapping classes with up to two flaws, and at times extreme weights or an extreme C."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(n_classes), rng.choice(n_classes, n_rows - n_classes))
    centres = rng.normal(size=(n_classes, n_features)) * rng.choice([0.3, 1, 3])
    X = (centres[y] + rng.normal(size=(n_rows, n_features))) * (
        rng.random((n_rows, n_features)) < density
    )
    flaws = rng.choice(list(FLAWS), rng.integers(3), replace=False).tolist()
    if {"one scale", "mixed scales"} & set(flaws):  # they come first, and alone
        flaws = sorted(flaws, key=lambda flaw: "scale" not in flaw)
        flaws = flaws[:1] + [flaw for flaw in flaws[1:] if "scale" not in flaw]
    for flaw in flaws:
        FLAWS[flaw](X, rng)
    weights = 10 ** rng.uniform(-3, 3, n_rows) if rng.random() < 0.3 else None
    C = 10.0 ** rng.integers(-8, 7) if rng.random() < 0.5 else 1.0
    X = X.astype(np.float32) if rng.random() < 0.2 else X
    return Dirty(sparse.csr_matrix(X) if density < 1 else X, y, weights, C, flaws)
