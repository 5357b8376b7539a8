"""Small seeded texts with many labels."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize


def texts(n_rows=900, n_labels=40, per_row=2, seed=0):
    """X of unit rows, a dense indicator, and each row's first label. Label k has topic k % 4."""
    rng = np.random.default_rng(seed)
    first = rng.permutation(n_rows) % n_labels
    labels = (first[:, None] + 4 * rng.integers(10, size=(n_rows, per_row))) % n_labels
    labels[:, 0] = first
    own = 40 + 5 * labels.repeat(3, axis=1) + rng.integers(5, size=(n_rows, 3 * per_row))
    topic = 10 * (first[:, None] % 4) + rng.integers(10, size=(n_rows, 4))
    words = np.hstack([own, topic, rng.integers(1200, size=(n_rows, 4))])
    X, Y = np.zeros((n_rows, 1200)), np.zeros((n_rows, n_labels), dtype=int)
    X[np.arange(n_rows)[:, None], words] = Y[np.arange(n_rows)[:, None], labels] = 1
    return sparse.csr_array(normalize(X)), Y, first


def leaves(nested):
    if not isinstance(nested, list):
        return [nested]
    return [label for child in nested for label in leaves(child)]
