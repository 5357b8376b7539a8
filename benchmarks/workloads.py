"""What is timed: our model beside every peer that fits the same one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import peers
from sklearn import multiclass
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import polytomy

_PRESETS = {"ovo": "OneVsOneClassifier", "ovr": "OneVsRestClassifier"}


@dataclass(frozen=True)
class Workload:
    data: str
    label: str
    ours: Callable
    peers: dict[str, Callable]
    scaled: bool = False
    method: str = "predict"
    waits: bool = True  # a peer that fits more slowly might still predict faster
    objective: Callable | None = field(default=None, repr=False)

    @property
    def name(self):
        return f"{self.data}, {self.label}"


def _reduction(design, learner, **options):
    return lambda: getattr(polytomy, _PRESETS[design])(learner, **options)


def _wrapper(design, learner, n_jobs):
    return lambda: getattr(multiclass, _PRESETS[design])(learner, n_jobs=n_jobs)


def _kernel(data, design="ovo", scaled=False, only_svc=False, **parameters):
    svc = SVC(cache_size=1000, **parameters)

    def intelex():
        fast = peers.intelex_svc(svc)
        return fast if design == "ovo" else _wrapper(design, fast, 1)()

    rivals = {"SVC": lambda: SVC(**svc.get_params())} if design == "ovo" else {}
    if not only_svc:
        rivals |= {"intelex": intelex, "wrapper": _wrapper(design, svc, -1)}
        if data in (
            "fashion60k",
            "covertype-60000",
            "covertype-200000",
        ):  # the others need many minutes
            rivals = {"intelex": intelex}
    label = ", ".join([design, *(f"{name}={value}" for name, value in parameters.items())])
    return Workload(data, label, _reduction(design, svc), rivals, scaled)


def _linear(data, learner, design="ovr", scaled=False):
    """The likely winners come first, so that the others need not be waited for."""
    is_text, rivals = data in ("banking77", "clinc150", "birds", "fortunes", "tate"), {}
    liblinear = {"liblinear-multicore": lambda: peers.Liblinear(learner)}
    if design == "ovo" or isinstance(learner, RidgeClassifier):
        liblinear = {}
    if design == "ovr" and not isinstance(learner, LogisticRegression):
        rivals[type(learner).__name__] = lambda: clone(learner)  # one-vs-rest by itself
    rivals = liblinear | rivals if is_text else rivals
    if isinstance(learner, LogisticRegression):
        solvers = ["liblinear", "newton-cg"] if is_text else ["newton-cg", "newton-cholesky"]
        for solver in solvers:
            other = LogisticRegression(C=learner.C, solver=solver)
            rivals[f"wrapper, {solver}"] = _wrapper(design, other, -1)
    rivals |= {"wrapper": _wrapper(design, learner, -1), **liblinear}
    rivals["wrapper, 1 job"] = _wrapper(design, learner, 1)
    label, objective = f"{design}, {learner!r}", peers.objective(learner, design)
    return Workload(
        data, label, _reduction(design, learner), rivals, scaled, waits=False, objective=objective
    )


def _probability(data, scaled=True, **parameters):
    svc = SVC(cache_size=1000, **parameters)
    rivals = {
        "SVC(probability=True)": lambda: SVC(**svc.get_params() | {"probability": True}),
        "CalibratedClassifierCV": lambda: CalibratedClassifierCV(svc, ensemble=False, n_jobs=-1),
    }
    ours = _reduction("ovo", svc, probability=True)
    return Workload(data, "ovo, probabilities", ours, rivals, scaled, "predict_proba")


def _generic(data, learner, design):
    label = f"{design}, {type(learner).__name__}"
    return Workload(
        data, label, _reduction(design, learner), {"wrapper": _wrapper(design, learner, None)}
    )


def _boosters():
    from lightgbm import LGBMClassifier

    booster = LGBMClassifier(n_estimators=30, verbose=-1)
    return [_generic("pendigits", booster, design) for design in ("ovr", "ovo")]


_LOGISTIC = LogisticRegression(C=10)
_HINGE = LinearSVC(loss="hinge")
_TREE = DecisionTreeClassifier(random_state=0)

TABLES = {
    "kernel": lambda: [
        _kernel("letter", scaled=True, C=16, gamma=4),
        _kernel("letter", "ovr", scaled=True, C=16, gamma=4),
        _kernel("satimage", scaled=True, C=16, gamma=1),
        _kernel("shuttle", scaled=True, C=1, gamma=1.5),
        _kernel("banking77_minilm", C=10, gamma=1),
        _kernel("fashion10k", C=10, gamma=0.0102),
        _kernel("fashion10k", "ovr", C=10, gamma=0.0102),
        _kernel("fashion60k", C=10, gamma=0.0102),
        _kernel("blobs-150x100x384", C=10, gamma=0.0026),
        _kernel("blobs-50x20x2", C=10, gamma=1),
    ],
    "hard": lambda: [
        *(_kernel(f"covertype-{rows}", C=16, gamma=0.25) for rows in (20_000, 60_000, 200_000)),
        _kernel("noisy-2x4000x30", C=1000),
        _kernel("noisy-4x3000x20", C=100, gamma=0.02),
    ],
    "default-gamma": lambda: [
        _kernel(data, scaled=data in ("letter", "satimage", "shuttle"), only_svc=True)
        for data in (
            *("letter", "satimage", "shuttle", "banking77_minilm", "fashion10k"),
            *("blobs-150x100x384", "blobs-50x20x2"),
        )
    ],
    "probability": lambda: [
        _probability("letter", C=16, gamma=4),
        _probability("omniglot242", C=10),
    ],
    "linear": lambda: [
        _linear("banking77", _LOGISTIC),
        _linear("clinc150", _LOGISTIC),
        _linear("banking77", LinearSVC()),
        _linear("clinc150", LinearSVC()),
        _linear("letter", _LOGISTIC, scaled=True),
        _linear("banking77_minilm", _LOGISTIC),
        _linear("fashion10k", _LOGISTIC),
        _linear("blobs-150x100x384", _LOGISTIC),
    ],
    "linear-pairs": lambda: [
        _linear("banking77_minilm", _LOGISTIC, "ovo"),
        _linear("banking77_minilm", RidgeClassifier(), "ovo"),
        _linear("blobs-150x100x384", _LOGISTIC, "ovo"),
        _linear("banking77", _LOGISTIC, "ovo"),
        _linear("clinc150", LinearSVC(), "ovo"),
    ],
    "generic": lambda: [
        _generic("letter", _TREE, "ovr"),
        _generic("letter", _TREE, "ovo"),
        *_boosters(),
        _generic("satimage", GaussianNB(), "ovr"),
        _generic("plants100", RandomForestClassifier(10, random_state=0), "ovr"),
    ],
    "awkward": lambda: [
        _kernel("iris"),
        _linear("iris", LogisticRegression()),
        _linear("iris", RidgeClassifier()),
        _probability("iris", scaled=False),
        _kernel("digits", C=10, gamma=0.001),
        _kernel("dna", C=8, gamma=0.015625),
        _kernel("pendigits", C=10, gamma=0.0001),
        _kernel("pendigits", scaled=True, kernel="poly", gamma=0.5, coef0=1),
        _kernel("pendigits", scaled=True, kernel="sigmoid", gamma=0.05),
        _kernel("satimage", scaled=True, kernel="linear", C=100),
        _kernel("abalone", scaled=True, C=1000, gamma=1),
        _kernel("isolet1560", C=0.01, gamma=0.005),
        _kernel("banking77", C=10, gamma=1),
        _kernel("digits", kernel="linear"),
        _kernel("pendigits", "ovr", scaled=True),
        _linear("iris", LinearSVC()),
        _linear("digits", _HINGE),
        _linear("digits", LinearSVC()),
        _linear("fashion10k-raw", LinearSVC()),
        _linear("dna", LinearSVC()),
        _linear("banking77_minilm", LinearSVC()),
        _linear("isolet1560", LinearSVC(C=1000)),
        _linear("pendigits", LinearSVC()),
        _linear("dna", _HINGE),
        _linear("isolet1560", LogisticRegression(C=1000)),
        _linear("banking77_minilm", RidgeClassifier()),
        _linear("clinc150", RidgeClassifier()),
        _linear("noisy-5x200000x20", LogisticRegression()),
    ],
    "fresh": lambda: [
        *(_linear(data, LinearSVC()) for data in ("segment", "flavia", "ames", "loans")),
        *(_linear(data, LinearSVC()) for data in ("mnist5k", "nci60", "fortunes")),
        *(_linear(data, _HINGE) for data in ("vehicle", "texture", "birds", "fortunes")),
        *(_linear(data, LogisticRegression()) for data in ("mnist5k", "hpc", "tate")),
        _linear("flights", LogisticRegression(), scaled=True),
        _linear("pigcvp", RidgeClassifier()),
        *(_kernel(data, scaled=True, C=10, gamma=1) for data in ("vowel", "marketing", "rodents")),
        _kernel("libras", C=10, gamma=1),
    ],
}
