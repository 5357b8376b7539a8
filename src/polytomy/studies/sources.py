"""Data with a chosen number of classes, for the scaling study."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils import indexable

from polytomy._types import Array
from polytomy.estimators.labels import read_labels
from polytomy.studies.trials import Holdout, Rows

CLASSIC_COUNTS = range(4, 41, 3)


def classes_on_a_line(n_rows: int, n_classes: int, rng: RandomState) -> tuple[Array, Array]:
    """Uniform classes and one feature, 2y + N(0, 0.5^2). No class is left out."""
    y = np.concatenate([np.arange(n_classes), rng.randint(n_classes, size=n_rows - n_classes)])
    return rng.normal(2.0 * y, 0.5)[:, np.newaxis], y


def data_source(data: Any, rng: RandomState) -> "Generated | Sampled":
    if data is None or callable(data):
        return Generated(data or classes_on_a_line, rng)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise ValueError("data must be a pair (X, y), or a function that returns one.")
    return Sampled(data[0], data[1], rng)


class Generated:
    """Fresh rows at each step: the first half to train on, the second to test."""

    def __init__(self, generate: Callable[..., Any], rng: RandomState) -> None:
        self.generate, self.rng = generate, rng
        self.most_classes = np.inf
        self.default_counts = list(CLASSIC_COUNTS)

    def fold(self, n_classes: int, n_samples: int, is_kernel: bool) -> Holdout:
        X, y = indexable(*self.generate(2 * n_samples, n_classes, self.rng))
        labels = read_labels(y)
        found = len(labels.classes)
        if found != n_classes:
            raise ValueError(f"data was asked for {n_classes} classes and gave {found}.")
        rows = _each_class_first(labels.numbers, self.rng)
        return Rows(X, y).split(rows[:n_samples], rows[n_samples:], is_kernel)


class Sampled:
    """Rows of a given data set. Each step keeps the classes of the one before and adds some."""

    def __init__(self, X: Any, y: Any, rng: RandomState) -> None:
        self.data = Rows(*indexable(X, y))
        labels = read_labels(y)
        self.ranks, self.rng = rng.permutation(len(labels.classes))[labels.numbers], rng
        self.most_classes = len(labels.classes)
        steps = np.linspace(2, self.most_classes, len(CLASSIC_COUNTS))
        self.default_counts = steps.round().astype(int).tolist()

    def fold(self, n_classes: int, n_samples: int, is_kernel: bool) -> Holdout:
        pool = np.flatnonzero(self.ranks < n_classes)
        rows = pool[_each_class_first(self.ranks[pool], self.rng)]
        n_train = max(n_classes, min(n_samples, 3 * len(rows) // 4))
        if n_train == len(rows):
            raise ValueError(
                f"The {n_classes} classes drawn have one row each: none is left to test."
            )
        train, test = rows[:n_train], rows[n_train : n_train + n_samples]
        return self.data.split(train, test, is_kernel)


def _each_class_first(labels: Array, rng: RandomState) -> Array:
    """Shuffled row numbers that start with one row of each class, so that training sees all."""
    rows = rng.permutation(len(labels))
    firsts = np.unique(labels[rows], return_index=True)[1]
    return np.concatenate([rows[firsts], np.delete(rows, firsts)])
