"""Times the searches beside scikit-learn's and liquidSVM's, and prints the ratios as Markdown.

    python benchmarks/search.py --data DIR [--liquid PYTHON] [kernel] [unseen] [linear] [liquid]

Every search has 5 folds, uses all cores, and includes its refit. Ours are the median of warm runs.
scikit-learn's is timed once, after its worker processes have started.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import warnings

import datasets
import numpy as np
from run import seconds
from scipy import sparse
from sklearn import model_selection, multiclass
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import polytomy

GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}  # LIBSVM's
LINEAR_C = 2.0 ** np.arange(-10, 11, 2)
KERNEL = {
    "satimage": 2000,
    "pendigits": 2000,
    "plants100": 1000,
    "yeast": 900,
    "letter": 5000,
    "isolet1560": 1014,
}
UNSEEN = {"dna": 1000, "shuttle": 3000, "digits": 1347, "ecoli": 218, "banking77_minilm": 800}
LINEAR = {"satimage": 4435, "letter": 5000, "digits": 1347, "dna": 2000, "banking77": 4000}
LIQUID = {"satimage": 2000, "pendigits": 2000, "letter": 5000, "covertype": 5000}

_LIQUID_SCRIPT = """
import json, os, sys, sysconfig, time
import numpy as np
sysconfig.get_config_vars()["SO"] = sysconfig.get_config_var("EXT_SUFFIX")
from liquidSVM import mcSVM
data, times = np.load(sys.argv[1]), []
X, y, widths, C = data["X"], data["y"], data["gamma"] ** -0.5, data["C"]
for _ in range(3):
    start = time.perf_counter()
    model = mcSVM(X, y, mcType="AvA_hinge", folds=5, scale=False, gammas=np.sort(widths).tolist(),
                  c_values=C.tolist(), threads=os.cpu_count())
    times.append(time.perf_counter() - start)
accuracy = np.mean(model.predict(data["X_test"]) == data["y_test"])
print(json.dumps([sorted(times)[1], accuracy]))
"""


def sample(name, n_rows, folder):
    """Some training rows at random, and the test rows; standardised unless they are text."""
    X, y, X_test, y_test = datasets.load(name, folder)
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    X, y, X_test, y_test = X[rows], y[rows], X_test[:10_000], y_test[:10_000]
    scale = (lambda X: X) if sparse.issparse(X) else StandardScaler().fit(X).transform
    return scale(X), y, scale(X_test), y_test


def timed(search, X, y):
    return seconds(lambda: search.fit(X, y), budget=2, long=4)[0]


def against_scikit_learn(theirs, ours, grid, X, y):
    """Both searches, their times, and the mean and the largest difference of mean scores."""
    peer, search = (
        model_selection.GridSearchCV(theirs, grid, n_jobs=-1),
        polytomy.GridSearchCV(ours, grid),
    )
    for warming in (search, peer):
        warming.set_params(param_grid={name: values[:2] for name, values in grid.items()}).fit(X, y)
        warming.set_params(param_grid=grid)
    time, peer_time = timed(search, X, y), seconds(lambda: peer.fit(X, y), long=0)[0]
    gaps = np.abs(peer.cv_results_["mean_test_score"] - search.cv_results_["mean_test_score"])
    shown = f"{peer_time:.3g} | {time:.3g} | {peer_time / time:.1f}x | "
    shown += f"{gaps.mean():.4f}, {gaps.max():.4f}"
    return peer, peer_time, peer_time / time, shown


def mean_line(name, ratios):
    print(f"\n{name}: {statistics.geometric_mean(ratios):.1f}x, and at worst {min(ratios):.1f}x")


def kernel(arguments, table=KERNEL):
    print("| Data | scikit-learn | Exact | Ratio | Score gaps | Race | Ratio | Test accuracy |")
    exact, raced, losses = [], [], []
    for name, n_rows in table.items():
        X, y, X_test, y_test = sample(name, n_rows, arguments.data)
        peer, peer_time, ratio, shown = against_scikit_learn(SVC(), SVC(), GRID, X, y)
        race_time = timed(race := polytomy.RaceSearchCV(SVC()), X, y)
        theirs, ours = (search.score(X_test, y_test) for search in (peer, race))
        exact.append(ratio), raced.append(peer_time / race_time), losses.append(theirs - ours)
        print(
            f"| {name}, {len(y):,} | {shown} | {race_time:.3g} | {raced[-1]:.0f}x | "
            f"{ours:.4f} against {theirs:.4f} |"
        )
    mean_line("Exact", exact)
    mean_line("Race", raced)
    print(f"The race loses {100 * np.mean(losses):.2f} points of test accuracy on average\n")


def unseen(arguments):
    kernel(arguments, UNSEEN)


def linear(arguments):
    print("| Data | Learner | scikit-learn | Ours | Ratio | Score gaps |")
    has_alpha, ratios = hasattr(LogisticRegression(), "alpha"), []
    penalties = {"estimator__alpha": 1 / LINEAR_C} if has_alpha else {"estimator__C": LINEAR_C}
    logistic = (
        library.OneVsRestClassifier(LogisticRegression()) for library in (multiclass, polytomy)
    )
    contests = {
        "logistic": (*logistic, penalties),
        "LinearSVC": (LinearSVC(), LinearSVC(), {"C": LINEAR_C}),
    }
    for name, n_rows in LINEAR.items():
        X, y, _, _ = sample(name, n_rows, arguments.data)
        for learner, contest in contests.items():
            _, _, ratio, shown = against_scikit_learn(*contest, X, y)
            ratios.append(ratio)
            print(f"| {name}, {len(y):,} | {learner} | {shown} |")
    mean_line("Logistic", ratios[::2])
    mean_line("LinearSVC", ratios[1::2])


def liquid(arguments):
    print("| Data | liquidSVM | Ours | Ratio | Test accuracy |")
    ratios = []
    for name, n_rows in LIQUID.items():
        X, y, X_test, y_test = sample(name, n_rows, arguments.data)
        classes, y = np.unique(y, return_inverse=True)
        y_test = np.searchsorted(classes, y_test)
        # liquidSVM keeps the folds' models and doesn't refit, so ours refits with our own engine.
        search = polytomy.GridSearchCV(
            polytomy.OneVsOneClassifier(), {f"estimator__{k}": v for k, v in GRID.items()}
        )
        time = timed(search.fit(X[:500], y[:500]), X, y)
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, X=X, y=y + 1.0, X_test=X_test, y_test=y_test + 1.0, **GRID)
            command = [arguments.liquid, "-c", _LIQUID_SCRIPT, file.name]
            peer_time, accuracy = json.loads(subprocess.check_output(command).splitlines()[-1])
        ratios.append(peer_time / time)
        print(
            f"| {name}, {len(y):,} | {peer_time:.3g} | {time:.3g} | {ratios[-1]:.1f}x | "
            f"{search.score(X_test, y_test):.4f} against {accuracy:.4f} |"
        )
    mean_line("Exact", ratios)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kernel, unseen, linear, liquid)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    parser.add_argument("--data", required=True)
    parser.add_argument("--liquid", help="a Python that has liquidSVM")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        parts[part](arguments)
