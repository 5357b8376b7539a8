"""PECOS and Omikuji for labels.py, which runs this file in a Python that has them.

    python label_peers.py PEER FOLDER THREADS

FOLDER holds X.npz, Y.npz and T.npz. The times, the model's size and the top 5 labels of each row
of T go to result.npz there.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse


def timed(function):
    """Its result, and the seconds that it took: by the clock, and of the processor."""
    start = np.array([time.perf_counter(), time.process_time()])
    result = function()
    return result, np.array([time.perf_counter(), time.process_time()]) - start


def pecos(X, Y, T, folder, threads):
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    def fit():
        vectors = LabelEmbeddingFactory.create(Y, X, method="pifa", threads=threads)
        return XLinearModel.train(X, Y, C=Indexer.gen(vectors, threads=threads), threads=threads)

    model, fitting = timed(fit)
    model.save(str(folder))
    model = XLinearModel.load(str(folder), is_predict_only=True)
    found, predicting = timed(lambda: model.predict(T, beam_size=10, only_topk=5, threads=threads))
    return fitting, predicting, found.indices.reshape(-1, 5)  # each row is sorted by score


def omikuji(X, Y, T, folder, threads):
    """It trains from a text file only, so its fit includes reading one."""
    from omikuji import Model

    rows = folder.with_suffix(".txt")
    with rows.open("w") as file:
        print(*X.shape, Y.shape[1], file=file)
        for pairs, labels in zip(_pairs(X), _pairs(Y), strict=True):
            features = (f"{feature}:{value:.7g}" for feature, value in pairs)
            print(",".join(str(label) for label, _ in labels), *features, file=file)
    settings, queries = Model.default_hyper_param(), _pairs(T)
    model, fitting = timed(lambda: Model.train_on_data(str(rows), settings, n_threads=threads))
    model.save(str(folder))
    model.init_prediction_thread_pool(threads)
    model.densify_weights(0.1, n_threads=threads)
    found, predicting = timed(lambda: [model.predict(row, 10, 5) for row in queries])
    return fitting, predicting, np.array([[label for label, _ in row] for row in found])


def _pairs(matrix):
    rows = matrix.tolil()
    return [list(zip(*row, strict=True)) for row in zip(rows.rows, rows.data, strict=True)]


def main(peer, folder, threads):
    X, Y, T = (sparse.csr_matrix(sparse.load_npz(folder / f"{name}.npz")) for name in "XYT")
    run = {"pecos": pecos, "omikuji": omikuji}[peer]
    fitting, predicting, top = run(X, Y, T, folder / peer, threads)
    size = sum(path.stat().st_size for path in (folder / peer).rglob("*") if path.is_file())
    np.savez(folder / "result.npz", fitting=fitting, predicting=predicting, top=top, size=size)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
