"""How training time, the number of learners and error grow with the number of classes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, product
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from polytomy._progress import tracked
from polytomy._sklearn import is_pairwise
from polytomy.studies.sources import Source
from polytomy.studies.trials import classifier_for, import_pandas, named_designs, run_trial

if TYPE_CHECKING:
    from pandas import DataFrame

CURVE = ["engine", "codebook"]
ModelMaker = Callable[[int], Any]  # from a number of classes to an unfitted model


def scaling_study(
    estimator: Any = None,
    codebooks: Any = ("ovr", "ovo"),
    *,
    n_classes: Iterable[int] | None = None,
    n_samples: int = 1000,
    data: Any = None,
    engines: str | Sequence[str] = ("generic", "auto"),
    repeats: int = 3,
    random_state: Any = 0,
    n_jobs: int | None = 1,
    verbose: int = 0,
    **options: Any,
) -> "DataFrame":
    """Measure each design at a growing number of classes and a fixed number of rows.

    Parameters
    ----------
    estimator : object, optional
        Any binary classifier or regressor. The default is `SVC()`.
    codebooks : sequence or dict, default=("ovr", "ovo")
        Names of designs, functions from a number of classes to a codebook, or whole classifiers,
        which keep their own settings. A dict gives them names.
    n_classes : iterable of int, optional
        By default 4, 7, ..., 40, or up to 13 steps through the classes of `data=(X, y)`.
    n_samples : int, default=1000
        Training rows at each step. Error is measured on as many other rows.
    data : (X, y) or function, optional
        By default classes are drawn uniformly and the one feature is 2y + N(0, 0.5^2). From
        `(X, y)` each step takes that many random classes and trains on at most three quarters of
        their rows. A function is called as `data(n_rows, n_classes, random_state)` for `X, y`.
    engines : str or sequence of str, default=("generic", "auto")
        "generic" is the plain reduction, with one clone of the learner per column. "auto" is the
        shared engine, and is skipped if the learner has none.
    repeats : int, default=3
        A time is the median of this many fits, or of fewer once they add up to half a second.
    random_state : int, RandomState or None, default=0
        Seeds the data and the models.
    n_jobs : int, default=1
        Given to each model. The default keeps both engines to one job.
    verbose : int, default=0
        1 shows a progress bar.
    **options : dict
        Further parameters of `CodebookClassifier`.

    Returns
    -------
    DataFrame
        One row per `engine` (the one that ran), `codebook` and `n_classes`, with `n_samples`,
        `learners`, `fit_time` and `predict_time` in seconds, and the test `error`. Each row also
        carries its curve's `time_exponent` and `learners_exponent` (see `growth_exponents`).

    Raises
    ------
    ValueError
        If a design has a fixed number of classes, or the data has too few classes or rows.

    Examples
    --------
    >>> study = scaling_study(n_classes=[3, 6], n_samples=60, engines="generic", repeats=1)
    >>> study[["codebook", "n_classes", "learners"]]
      codebook  n_classes  learners
    0      ovr          3         3
    1      ovr          6         6
    2      ovo          3         3
    3      ovo          6        15
    """
    check_scalar(n_samples, "n_samples", Integral, min_val=2)
    check_scalar(repeats, "repeats", Integral, min_val=1)
    source = Source(data, n_samples, check_random_state(random_state))
    counts = _check_counts(source.default_counts if n_classes is None else n_classes)
    if counts[-1] > min(source.most_classes, n_samples):
        limit = "n_samples" if counts[-1] > n_samples else "the number of classes in data"
        raise ValueError(f"n_classes goes up to {counts[-1]}, which is more than {limit}.")
    options.update(random_state=random_state, n_jobs=n_jobs)
    curves = _curves(estimator, named_designs(codebooks), engines, options)

    steps = tracked(counts, "scaling", len(counts), "sizes", verbose)
    study = import_pandas().DataFrame(_run(curves, source, steps, repeats))
    return study.join(growth_exponents(study), on=CURVE)


def growth_exponents(study: "DataFrame") -> "DataFrame":
    """For each curve of a scaling study, the a in `value ~ n_classes ** a`.

    It is the least-squares slope on logarithmic axes. Pass some of the rows for a local slope.

    Parameters
    ----------
    study : DataFrame
        From `scaling_study`, or some of its rows.

    Returns
    -------
    DataFrame
        `time_exponent` and `learners_exponent`, indexed by engine and codebook. They are NaN for
        a curve of one point.

    Examples
    --------
    >>> study = scaling_study(n_classes=[3, 6], n_samples=60, engines="generic", repeats=1)
    >>> growth_exponents(study)["learners_exponent"].round(2).to_dict()
    {('generic', 'ovr'): 1.0, ('generic', 'ovo'): 2.32}
    """
    curves = study.groupby(CURVE, sort=False)[["n_classes", "fit_time", "learners"]]
    exponents = curves.apply(_slope, "fit_time").to_frame("time_exponent")
    return exponents.assign(learners_exponent=curves.apply(_slope, "learners"))


def _slope(curve: "DataFrame", column: str) -> float:
    if curve["n_classes"].nunique() < 2:
        return np.nan
    return np.polyfit(np.log(curve["n_classes"]), np.log(curve[column]), deg=1)[0]


def _check_counts(n_classes: Any) -> list[int]:
    counts = list(n_classes) if isinstance(n_classes, Iterable) else []
    if not counts or not all(isinstance(count, Integral) and int(count) >= 2 for count in counts):
        raise ValueError(f"n_classes must list whole numbers from 2 up, not {n_classes!r}.")
    return sorted({int(count) for count in counts})


def _curves(
    estimator: Any, designs: dict[str, Any], engines: str | Sequence[str], options: dict[str, Any]
) -> list[tuple[str, ModelMaker]]:
    def make(design: Any, engine: str, n_classes: int) -> Any:
        codebook = design(n_classes) if callable(design) else design
        return classifier_for(codebook, estimator, {**options, "engine": engine})

    engines = [engines] if isinstance(engines, str) else list(engines)
    if not engines or "engine" in options:
        raise ValueError("Choose the engines with engines=, such as engines=['generic', 'auto'].")
    for name, design in designs.items():
        if not (isinstance(design, str) or callable(design) or hasattr(design, "fit")):
            raise ValueError(
                f"{name} has a fixed number of classes. Give a design's name, or a function from "
                "a number of classes to a codebook."
            )
    choices = product(engines, designs.items())
    return [(name, partial(make, design, engine)) for engine, (name, design) in choices]


def _run(
    curves: list[tuple[str, ModelMaker]], source: Source, counts: Iterable[int], repeats: int
) -> list[dict[str, Any]]:
    """The records, curve after curve. At each step, all the curves get the same data."""
    records: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for count in counts:
        train, test = source.fold(count, is_pairwise(curves[0][1](count)))
        sizes = {"n_classes": count, "n_samples": len(train.y)}
        distinct: dict[tuple[str, str], Any] = {}  # "auto" may turn out to be "generic" again
        for name, make in curves:
            _, predicted, figures = run_trial(make(count), train, test, repeats)
            if (curve := (figures.pop("engine"), name)) not in distinct:
                distinct[curve] = name, make
                record = dict(zip(CURVE, curve, strict=True)) | sizes | figures
                records[curve].append(record | {"error": np.mean(predicted != np.asarray(test.y))})
        curves = list(distinct.values())
    return list(chain.from_iterable(records.values()))
