"""The benchmark data: public data sets from a folder, and synthetic ones."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_iris, make_blobs, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def load(name, data_dir):
    """X_train, y_train, X_test, y_test. Tables come unscaled, and text as TF-IDF with bigrams."""
    if name == "fashion60k":
        return *_fashion("train"), *_fashion("t10k")
    if name == "fashion10k-raw":
        X_train, y_train, X_test, y_test = load("fashion10k", data_dir)
        return 255 * X_train, y_train, 255 * X_test, y_test
    if name.startswith("covertype-"):
        return _standardised_sample(*name.split("-"), data_dir)
    if name in _BUILT_IN or name.startswith(("blobs", "noisy")):
        X_train, X_test, y_train, y_test = _built_in(name)
        return X_train, y_train, X_test, y_test
    path = Path(data_dir) / f"{name}.npz"
    if path.exists():
        arrays = np.load(path)
        divisor = np.float32(255 if name.startswith("fashion") else 1)
        X_train, X_test = (
            arrays[key].astype(np.float32) / divisor for key in ("X_train", "X_test")
        )
        return X_train, arrays["y_train"], X_test, arrays["y_test"]
    table = pd.read_parquet(path.with_suffix(".parquet"))
    train, test = (table[table["split"] == split] for split in ("train", "test"))
    if "text" in table:
        tfidf = TfidfVectorizer(ngram_range=(1, 2))
        X_train, X_test = tfidf.fit_transform(train["text"]), tfidf.transform(test["text"])
        X_train.sort_indices()  # or some peers fail in parallel
    else:
        X_train, X_test = (
            np.ascontiguousarray(part.drop(columns=["label", "split"]), dtype=float)
            for part in (train, test)
        )
    return X_train, train["label"].to_numpy(), X_test, test["label"].to_numpy()


def load_scaled(name, data_dir):
    """The same, with features scaled to [-1, 1]."""
    X_train, y_train, X_test, y_test = load(name, data_dir)
    scaler = MinMaxScaler((-1, 1)).fit(X_train)
    return scaler.transform(X_train), y_train, scaler.transform(X_test), y_test


def _standardised_sample(name, n_rows, data_dir):
    X_train, y_train, X_test, y_test = load(name, data_dir)
    rng = np.random.default_rng(0)
    train, test = (
        rng.permutation(len(y_train))[: int(n_rows)],
        rng.permutation(len(y_test))[:10_000],
    )
    scale = StandardScaler().fit(X_train[train]).transform
    return scale(X_train[train]), y_train[train], scale(X_test[test]), y_test[test]


_BUILT_IN = {"iris": load_iris, "digits": load_digits}


def _built_in(name):
    """Bundled data, or "blobs-CxRxF" and "noisy-CxRxF": classes, rows in each, and features."""
    if name in _BUILT_IN:
        X, y = _BUILT_IN[name](return_X_y=True)
        return train_test_split(X, y, stratify=y, random_state=0)
    kind, shape = name.split("-")
    n_classes, n_rows, n_features = map(int, shape.split("x"))
    n_train = n_classes * n_rows
    n_test = min(max(n_train // 4, 1000), 10_000) // n_classes * n_classes
    if kind == "noisy":
        X, y = make_classification(
            n_train + n_test,
            n_features,
            n_informative=n_features // 2,
            n_classes=n_classes,
            flip_y=0.2,
            random_state=0,
        )
    else:
        # In many dimensions blobs would never touch, so they widen with the number of features.
        spread = max(1.0, 1.2 * n_features**0.5)
        spread = spread if n_features > 2 else 0.5
        X, y = make_blobs(
            n_train + n_test, n_features, centers=n_classes, cluster_std=spread, random_state=0
        )
        X /= X.std()
    return train_test_split(X, y, train_size=n_train, stratify=y, random_state=0)


def _fashion(part):
    def read(kind, header):
        return np.frombuffer(
            gzip.decompress((FASHION_MNIST / f"{part}-{kind}-ubyte.gz").read_bytes()), np.uint8
        )[header:]

    return read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8)
