"""Times polytomy beside its peers, and prints ratios, accuracy and peak memory as Markdown.

    python benchmarks/run.py --data DIR [TABLE ...]

Each contender runs in a process of its own, one after another, so that no thread pool or heap is
shared. A time is the median of warm runs, repeated for about a second. A peer's fit of
over 2 s is timed once, after a warm-up on a few rows.
"""

import argparse
import contextlib
import multiprocessing
import os
import signal
import statistics
import sys
import threading
import time
import warnings

import datasets
import numpy as np
import psutil
from workloads import TABLES


def seconds(call, budget=0.7, long=2):
    """The median time of `call`, and its result. The first run only counts if it is long."""
    times = []
    while not times or (times[0] < long and (len(times) < 2 or sum(times[1:]) < budget)):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


class PeakMemory(threading.Thread):
    """The most MB that this process holds beyond what it held at the start."""

    def __init__(self):
        super().__init__(daemon=True)
        self.process = psutil.Process()
        self.before = self.peak = self.process.memory_info().rss
        self.start()

    def run(self):
        while True:
            self.peak = max(self.peak, self.process.memory_info().rss)
            time.sleep(0.02)

    @property
    def megabytes(self):
        return (self.peak - self.before) / 2**20


def contend(workload, make, data, pipe):
    """Sends the fit's time as soon as it is known, and then everything else."""
    os.setsid()
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    X, y, X_test, y_test = data
    first = np.concatenate([np.flatnonzero(y == label)[:10] for label in np.unique(y)[:3]])
    make().fit(X[first], y[first]).predict(X_test[:50])  # imports, worker pools, compiled code
    memory = PeakMemory()
    pipe.send(None)

    def reporting(result):
        pipe.send(None)
        return result

    fit, model = seconds(
        lambda: reporting(make().fit(X, y)), long=30 if make is workload.ours else 2
    )
    pipe.send({"fit": fit})
    predict = getattr(model, workload.method)
    batch, output = seconds(lambda: reporting(predict(X_test)), 0.5)
    predicted = output if output.ndim == 1 else model.classes_[output.argmax(axis=1)]
    result = {"predict": batch, "accuracy": np.mean(predicted == y_test), "MB": memory.megabytes}
    pipe.send(result)
    result = {"one row": seconds(lambda: predict(X_test[:1]), 0.1)[0], "done": True}
    pipe.send(
        result | ({"objective": workload.objective(model, X, y)} if workload.objective else {})
    )


def measure(workload, make, data, patience):
    """One contender's figures. It is stopped once a single call outlasts `patience(stage)`."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=contend, args=(workload, make, data, theirs)
    )
    process.start()
    theirs.close()
    figures = {}
    try:
        ours.recv()
        while "done" not in figures and ours.poll(patience("predict" if figures else "fit")):
            figures |= ours.recv() or {}
    except EOFError:
        print("  failed", file=sys.stderr)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # with any workers that it started
    process.join()
    return figures


def race(workload, data):
    """Our figures, and each peer's. A peer far behind the best one so far is not waited for."""
    results = {}

    def patience(stage):
        times = [peer[stage] for peer in results.values() if stage in peer and "predict" in peer]
        factor, grace = (1.5, 5) if workload.waits else (1.1, 1)
        return factor * min(times) + grace if times else None

    ours = measure(workload, workload.ours, data, lambda stage: None)
    print(f"{workload.name}\n  polytomy: {ours}", file=sys.stderr, flush=True)
    for name, make in workload.peers.items():
        # However slowly intelex fits, it is often the fastest to predict.
        limit = (lambda stage: None) if name == "intelex" else patience
        results[name] = figures = measure(workload, make, data, limit)
        if name == "liblinear-multicore":  # our adapter does its predicting
            results[name] = {key: figures[key] for key in figures.keys() - {"predict", "one row"}}
        print(f"  {name}: {figures}", file=sys.stderr, flush=True)
    return ours, results


def objective_cell(ours, peer):
    return f"{peer['objective'] / ours['objective']:.3f}" if "objective" in peer else "-"


def print_table(title, workloads, data_dir):
    stages = {"fit": [], "predict": [], "one row": []}
    print(f"\n### {title}\n")
    print(
        "| Workload | Fit, s | Fastest peer | Ratio | Predict, s | Ratio | One row, ms | Ratio "
        "| Accuracy, ours / peer | Peer's objective / ours | Peak MB |"
    )
    print("|---" * 11 + "|")
    for workload in workloads:
        data = (datasets.load_scaled if workload.scaled else datasets.load)(workload.data, data_dir)
        ours, results = race(workload, data)
        for stage, ratios in stages.items():
            ratios.append(min(peer.get(stage, np.inf) for peer in results.values()) / ours[stage])
        name = min(results, key=lambda name: results[name].get("fit", np.inf))
        peer = results[name]
        accuracy = next(f["accuracy"] for f in (peer, *results.values()) if "accuracy" in f)
        print(
            f"| {workload.name} | {ours['fit']:.3g} | {peer['fit']:.3g} ({name}) "
            f"| **{stages['fit'][-1]:.1f}** | {ours['predict']:.2g} "
            f"| **{stages['predict'][-1]:.1f}** "
            f"| {1000 * ours['one row']:.2g} | {stages['one row'][-1]:.1f} "
            f"| {ours['accuracy']:.4f} / {accuracy:.4f} "
            f"| {objective_cell(ours, peer)} | {ours['MB']:.0f} |",
            flush=True,
        )
    fit, predict, row = map(statistics.geometric_mean, stages.values())
    print(f"| Geometric mean | | | **{fit:.1f}** | | **{predict:.1f}** | | {row:.1f} | | | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--data", required=True, help="the folder of data sets")
    parser.add_argument("--only", default="", help="only workloads whose name contains this")
    parser.add_argument("--skip", help="leave out workloads whose name contains this")
    arguments = parser.parse_args()
    for title in arguments.tables or TABLES:
        workloads = [
            workload
            for workload in TABLES[title]()
            if arguments.only in workload.name
            and not (arguments.skip and arguments.skip in workload.name)
        ]
        if workloads:
            print_table(title, workloads, arguments.data)


if __name__ == "__main__":
    main()
