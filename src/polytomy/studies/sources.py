"""Data with a chosen number of classes, for the scaling study."""

from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils import indexable

from polytomy._types import Array
from polytomy.estimators.labels import read_labels
from polytomy.studies.trials import Rows

CLASSIC_COUNTS = range(4, 41, 3)


def classes_on_a_line(n_rows: int, n_classes: int, rng: RandomState) -> tuple[Array, Array]:
    """Uniform classes and one feature, 2y + N(0, 0.5^2). No class is left out."""
    y = np.concatenate([np.arange(n_classes), rng.randint(n_classes, size=n_rows - n_classes)])
    return rng.normal(2.0 * y, 0.5)[:, np.newaxis], y


class Source:
    """Fresh rows at each step, or those of a data set, of which each step adds some classes."""

    def __init__(self, data: Any, n_samples: int, rng: RandomState) -> None:
        self.data = classes_on_a_line if data is None else data
        self.n_samples, self.rng = n_samples, rng
        self.most_classes, self.default_counts = np.inf, list(CLASSIC_COUNTS)
        if not callable(self.data):
            if not isinstance(data, tuple | list) or len(data) != 2:
                raise ValueError("data must be a pair (X, y), or a function that returns one.")
            self.data, labels = Rows(*indexable(*data)), read_labels(data[1])
            self.most_classes = len(labels.classes)
            self.ranks = rng.permutation(len(labels.classes))[labels.numbers]
            steps = np.linspace(2, self.most_classes, len(CLASSIC_COUNTS))
            self.default_counts = steps.round().astype(int).tolist()

    def fold(self, n_classes: int, is_kernel: bool) -> tuple[Rows, Rows]:
        if callable(self.data):
            data = Rows(*indexable(*self.data(2 * self.n_samples, n_classes, self.rng)))
            labels = read_labels(data.y)
            if (found := len(labels.classes)) != n_classes:
                raise ValueError(f"data was asked for {n_classes} classes and gave {found}.")
            rows, n_train = _each_class_first(labels.numbers, self.rng), self.n_samples
        else:
            data, pool = self.data, np.flatnonzero(self.ranks < n_classes)
            rows = pool[_each_class_first(self.ranks[pool], self.rng)]
            n_train = max(n_classes, min(self.n_samples, 3 * len(rows) // 4))
        if n_train >= len(rows):
            raise ValueError(f"The {n_classes} classes drawn have no row left to test.")
        return data.split(rows[:n_train], rows[n_train : n_train + self.n_samples], is_kernel)


def _each_class_first(labels: Array, rng: RandomState) -> Array:
    """Shuffled row numbers that start with one row of each class, so that training sees all."""
    rows = rng.permutation(len(labels))
    firsts = np.unique(labels[rows], return_index=True)[1]
    return np.concatenate([rows[firsts], np.delete(rows, firsts)])
