"""Label trees beside PECOS and Omikuji, and on a million synthetic rows.

    python benchmarks/labels.py --data DIR --peers PYTHON [--threads N] [--cpu] [--only TEXT]
    python benchmarks/labels.py --synthetic [--rows N]

PYTHON has `numpy<2`, `scipy<1.14`, `setuptools<80`, scikit-learn, `omikuji`, and `libpecos`
(installed with `--no-deps`). A fit includes the clustering. Prediction is of the top 5 with a beam
of 10, by a model just loaded from its file. Times are medians.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from label_peers import timed
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, normalize

import polytomy
from polytomy import LabelTreeClassifier

DATA = "gutenberg", "delicious", "onet_titles"
PEERS = {"pecos": 1, "omikuji": 3}  # and their numbers of trees


def load(name, data_dir):
    """X, Y, and the same for testing. Rows have length 1, in float32."""
    path = Path(data_dir) / f"{name}.npz"
    if path.exists():
        arrays = np.load(path)
        keys = "X_train", "Y_train", "X_test", "Y_test"
        X, Y, T, truth = (_matrix(arrays, key) for key in keys)
        return normalize(X), Y, normalize(T), truth
    table = pd.read_parquet(path.with_suffix(".parquet"))
    trains = (table["split"] == "train").to_numpy()
    tags = [[label] if isinstance(label, str) else label for label in table["label"]]
    Y = MultiLabelBinarizer(sparse_output=True).fit_transform(tags).astype(np.float32)
    tfidf = TfidfVectorizer(sublinear_tf=True, min_df=2, dtype=np.float32)
    X, T = tfidf.fit_transform(table["text"][trains]), tfidf.transform(table["text"][~trains])
    return [part.sorted_indices() for part in (X, Y[trains], T, Y[~trains])]


def _matrix(arrays, key):
    parts = tuple(arrays[f"{key}_{part}"] for part in ("data", "indices", "indptr"))
    return sparse.csr_array(parts, shape=arrays[f"{key}_shape"], dtype=np.float32)


def run_ours(X, Y, T, folder, **parameters):
    y = Y.indices if np.all(np.diff(Y.indptr) == 1) else Y  # one class in each row
    model, fitting = timed(lambda: LabelTreeClassifier(**parameters).fit(X, y))
    polytomy.save(model, path := folder / "model.polytomy")
    model = polytomy.load(path)
    (top, _), predicting = timed(lambda: model.predict_top(T, 5))
    return {"fitting": fitting, "predicting": predicting, "top": top, "size": path.stat().st_size}


def run_peer(peer, folder, options):
    script, threads = Path(__file__).with_name("label_peers.py"), str(options.threads)
    environment = os.environ | {"OMP_NUM_THREADS": threads, "PYTHONPATH": ""}
    command = [options.peers, script, peer, folder, threads]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(f"{peer} failed:\n{run.stderr[-2000:]}")
    return dict(np.load(folder / "result.npz"))


def precisions(top, truth):
    hits = sparse.csr_array(truth)[np.arange(len(top))[:, None], top].toarray()
    return " / ".join(f"{100 * hits[:, :k].mean():.1f}" for k in (1, 3, 5))


def compare(name, folder, options):
    X, Y, T, truth = load(name, options.data)
    for key, matrix in {"X": X, "Y": Y, "T": T}.items():
        sparse.save_npz(folder / f"{key}.npz", sparse.csr_matrix(matrix), compressed=False)
    for peer, n_trees in PEERS.items():
        ours = {"n_trees": n_trees, "n_jobs": options.threads}
        run_ours(X, Y, T, folder, **ours)  # to compile
        pairs = [
            (run_peer(peer, folder, options), run_ours(X, Y, T, folder, **ours))
            for _ in range(options.repeats)
        ]
        times = []
        for who, runs in zip((peer, f"n_trees={n_trees}"), zip(*pairs, strict=True), strict=True):
            both = [
                [run[step][int(options.cpu)] for step in ("fitting", "predicting")] for run in runs
            ]
            times.append(np.median(both, axis=0))
            cells = [
                f"{seconds:.3f}" + f" ({theirs / seconds:.1f}x)" * (who != peer)
                for seconds, theirs in zip(times[-1], times[0], strict=True)
            ]
            quality = precisions(runs[0]["top"], truth), f"{runs[0]['size'] / 1e6:.2f}"
            print("", name, who, *cells, *quality, "", sep=" | ", flush=True)


def synthetic(n_rows, n_labels, n_features=300_000):
    """Rows of 30 words and up to 3 labels, all from one topic of 50 labels.

    A row has 4 of each of its labels' 12 words, 6 of its topic's 100, and 12 by Zipf's law.
    """
    rng, n_topics = np.random.default_rng(0), n_labels // 50
    own, shared = (
        rng.integers(n_features, size=size) for size in ((n_labels, 12), (n_topics, 100))
    )
    blocks = []
    for start in range(0, n_rows, 10_000):
        first = np.arange(start, start + 10_000)[:, None] % n_labels  # so that every label has rows
        labels = np.hstack([first, first // 50 * 50 + rng.integers(50, size=(10_000, 2))])
        words = [
            own[labels.repeat(4, axis=1), rng.integers(12, size=(10_000, 12))],
            shared[first // 50, rng.integers(100, size=(10_000, 6))],
            rng.zipf(1.2, size=(10_000, 12)) % n_features,
        ]
        blocks.append((normalize(_bags(np.hstack(words), n_features)), _bags(labels, n_labels)))
    return [sparse.vstack(parts, format="csr") for parts in zip(*blocks, strict=True)]


def _bags(items, width):
    rows = np.arange(len(items), dtype=np.int32).repeat(items.shape[1])
    entries = np.ones(items.size, np.float32), (rows, items.ravel().astype(np.int32))
    return sparse.csr_array(entries, shape=(len(items), width)).sign()


def scale(n_rows, n_labels, options):
    """One process, whose peak memory includes the data and the predictions."""
    X, Y = synthetic(n_rows + 10_000, n_labels)
    (X, T), (Y, truth) = ((part[:n_rows], part[n_rows:]) for part in (X, Y))
    model, fitting = timed(lambda: LabelTreeClassifier(n_jobs=options.threads).fit(X, Y))
    top, _ = model.predict_top(T, 5)
    predicting = np.median([timed(lambda: model.predict_top(T, 5))[1] for _ in range(5)], axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    cells = (
        f"{n_rows:,} x {n_labels:,}",
        f"{fitting[int(options.cpu)]:.1f}",
        f"{predicting[int(options.cpu)] / len(top) * 1e6:.1f}",
        precisions(top, truth),
        f"{model.coef_.nnz:,}",
        f"{peak:.2f}",
    )
    print("", *cells, "", sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="the folder with the data sets")
    parser.add_argument("--peers", help="a Python with PECOS and Omikuji")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cpu", action="store_true", help="report processor time")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the data sets whose names have this text")
    parser.add_argument("--synthetic", action="store_true")
    parser.add_argument("--rows", type=int, default=1_000_000, help="a multiple of 100,000")
    options = parser.parse_args()
    if options.synthetic:
        print(" | Rows x labels | Fit, s | Top 5, µs a row | Precision | Weights | Peak GB |")
        for n_rows in (options.rows // 10, options.rows):
            job = n_rows, n_rows // 10, options
            process = multiprocessing.get_context("spawn").Process(target=scale, args=job)
            process.start()
            process.join()
        return
    if not (options.data and options.peers):
        parser.error("give --data and --peers, or --synthetic")
    print(" | Data | Model | Fit, s | Top 5, s | Precision at 1 / 3 / 5 | File, MB |")
    for name in (name for name in DATA if options.only in name):
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder), options)


if __name__ == "__main__":
    main()
