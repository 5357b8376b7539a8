"""The search that drops candidates as soon as they are seen to be behind."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from polytomy import _sklearn
from polytomy._progress import progress
from polytomy._rows import count_rows
from polytomy._types import Array
from polytomy.estimators.base import keep
from polytomy.estimators.copies import find_originals
from polytomy.estimators.labels import holds_tags, read_labels
from polytomy.estimators.tags import is_multilabel, read_tagging
from polytomy.probability import checked_groups, make_folds
from polytomy.search.base import SharedSearch, fill_docstring, list_splits
from polytomy.search.evaluation import Evaluator
from polytomy.search.heat import Heat
from polytomy.search.ranges import Point, Space, make_space
from polytomy.search.routing import Routing
from polytomy.search.tag_scores import tag_scorer
from polytomy.search.trials import Setup, Split

_FIRST_ROWS, _ROWS_PER_CLASS = 2000, 20  # in the first subsample, at least
_GROWTH = 3  # from one subsample to the next
_SAMPLE_ROWS = 1000  # from which the ranges are chosen


@fill_docstring
class RaceSearchCV(SharedSearch):
    """A search that chooses its own ranges, and stops trying candidates that are behind.

    The candidates meet on one split after another. Those that a paired test shows to be behind the
    leader drop out, and the leader's neighbours enter, so that a range grows when its best value is
    at its edge. On large data the first heats train on subsamples. The winner is the smoothest
    candidate within one standard error of the leader: smaller C and gamma, or larger alpha.

    It shares work as `GridSearchCV` does, and never depends on the clock.

    Parameters
    ----------
    estimator : estimator
        The classifier to tune, or a Pipeline that ends in it.
    param_grid : "auto", dict or list of dict, default="auto"
        "auto" tunes C, and the RBF kernel's gamma, of `SVC`, `LinearSVC` and `LogisticRegression`,
        or alpha where the learner has that instead. A dict lists each parameter's values, which are
        the only ones tried, or has "auto" in place of a list.
    scoring : str or callable, optional
        One scorer, as in scikit-learn. Accuracy, the default, is tested row by row. Any other is
        tested split by split, so that no candidate drops out before the third.
    $n_jobs
    refit : bool, default=True
        Whether to fit the winner on all rows.
    cv : int, splitter or iterable of (train, test), default=5
        A number of folds shuffles and stratifies, and keeps each of the `groups`, and the copies
        of a row, in one fold.
    max_rows : int, optional
        The most rows that a candidate is trained on during the race. By default there is no limit.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the subsamples. None gives the same ones every time.
    $verbose
    $error_score
    $memory

    Attributes
    ----------
    cv_results_ : dict of arrays
        For each candidate, `params`, the `param_` columns, and its last heat: `n_rows` that it was
        trained on, `n_splits` that it lasted, `mean_test_score`, `std_test_score`, each split's
        score or NaN, and mean times. `rank_test_score` is 1 for the winner, and then goes by how
        long a candidate lasted and by its score.
    $attributes

    See Also
    --------
    GridSearchCV : Scores every candidate on every split.

    References
    ----------
    O. Maron and A. Moore (1997). The racing algorithm: model selection for lazy learners.
    Artificial Intelligence Review 11, 193-225.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> race = RaceSearchCV(SVC()).fit(*load_digits(return_X_y=True))
    >>> sorted(race.best_params_), bool(race.best_score_ > 0.98)
    (['C', 'gamma'], True)
    """

    _parameter_constraints: ClassVar = _sklearn.Search._parameter_constraints | {
        "scoring": [str, callable, None],
        "refit": ["boolean"],
        "max_rows": [_sklearn.at_least(2), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = "auto",
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool = True,
        cv: Any = 5,
        max_rows: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        error_score: Any = np.nan,
        memory: Any = None,
    ) -> None:
        keep(self, locals())

    @fill_docstring
    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Run the race, and refit its winner.

        $fit
        """
        _sklearn.check_parameters(self)
        setup, split_params = self._read(X, y, params)
        if isinstance(self.scoring, str) and holds_tags(y):
            setup = replace(setup, scorer=tag_scorer(self.scoring, read_tagging(y).classes))
        random = check_random_state(0 if self.random_state is None else self.random_state)
        is_single = not is_multilabel(y)
        labels = read_labels(y).numbers if is_single else np.zeros(count_rows(setup.X), int)
        splits, turns = self._splits(setup, labels, split_params, random), _turns(labels, random)
        sample = _first(np.arange(len(labels)), turns, _SAMPLE_ROWS)
        rows = replace(setup, fit_params={}).training(self.estimator, sample)[:2]
        space, routing = make_space(self.estimator, self.param_grid, *rows), Routing(self.estimator)
        heats = self._race(setup, space, routing, list(self._stages(splits, labels, turns)))
        tried = [result for heat in heats for some in heat.results.values() for result in some]
        _sklearn.report_failed_fits(tried, self.error_score)
        _check_scored(heats[-1])
        found = _summary(heats, heats[-1].winner()) | self._engine_attributes(routing)
        self._adopt(found | self._refitted(setup, found["best_params_"]), setup)
        return self

    def _splits(
        self, setup: Setup, labels: Array, params: dict[str, Any], random: Any
    ) -> list[Split]:
        if not isinstance(self.cv, Integral | None):
            return list_splits(check_cv(self.cv), setup, params)
        groups, is_pairwise = params.get("groups"), _sklearn.is_pairwise(self.estimator)
        originals = find_originals(
            setup.X, labels, None, checked_groups(groups, len(labels)), is_pairwise
        )
        folds = make_folds(self.cv, labels, None, groups, random, originals=originals)
        if not folds:
            raise ValueError("No row can be held out to test on: each class has only one sample.")
        return [(np.flatnonzero(fold.train), fold.test) for fold in folds]

    def _stages(self, splits: list[Split], labels: Array, turns: Array) -> Iterator[list[Split]]:
        """Each heat's splits. They take turns to come first, so that a heat has new test rows."""
        largest = min(max(len(train) for train, _ in splits), self.max_rows or len(labels))
        sizes, size = [largest], max(_FIRST_ROWS, _ROWS_PER_CLASS * (labels.max() + 1))
        while sizes[0] >= _GROWTH * size:
            sizes.insert(0, sizes[0] // _GROWTH)
        for number, size in enumerate(sizes):
            shift = (number + 1 - len(sizes)) % len(splits)
            yield [
                (
                    _first(train, turns, size),
                    _first(test, turns, size if len(train) > size else len(test)),
                )
                for train, test in splits[shift:] + splits[:shift]
            ]

    def _race(
        self, setup: Setup, space: Space, routing: Routing, stages: list[list[Split]]
    ) -> list[Heat]:
        heats: list[Heat] = []
        for splits in stages:
            title, is_final = f"Racing on {len(splits[0][0]):,} rows", splits is stages[-1]
            with progress(title, None, "fits", self.verbose) as advance:
                entrants = heats[-1].running if heats else space.start()
                heats.append(
                    heat := Heat(space, Evaluator(setup, splits, routing, advance), entrants)
                )
                while heat.n_rounds < len(splits) and (is_final or not heat.can_compare):
                    heat.run_round()
                heat.evaluator.forget()
        return heats


def _turns(labels: Array, random: Any) -> Array:
    """Each row's turn in a shuffle of which every beginning is stratified."""
    order = np.lexsort((random.permutation(len(labels)), labels))
    ranks = np.argsort(order) - np.searchsorted(labels[order], labels)
    return ranks / np.bincount(labels)[labels]


def _first(rows: Array, turns: Array, count: int) -> Array:
    return (
        rows
        if len(rows) <= count
        else np.sort(rows[np.argsort(turns[rows], kind="stable")[:count]])
    )


def _check_scored(heat: Heat) -> None:
    advice = "Pass error_score='raise' to see any error; a rare class may need a smaller cv."
    if len(heat.void) == heat.n_rounds:
        raise ValueError(f"The race has no winner, because every score is NaN. {advice}")
    if heat.void:
        warnings.warn(
            f"Every score is NaN on {len(heat.void)} of the {heat.n_rounds} splits, so the race "
            f"was decided on the others. {advice}",
            stacklevel=3,
        )


def _summary(heats: list[Heat], winner: Point) -> dict[str, Any]:
    last = {point: heat for heat in heats for point in heat.results}
    final, n_splits = heats[-1], heats[-1].n_rounds
    scores = [[float(r["test_scores"]) for r in heat.results[p]] for p, heat in last.items()]
    counted = [heat.scores(point) or [np.nan] for point, heat in last.items()]
    results = _sklearn.parameter_columns([final.space.params(point) for point in last])
    results["n_rows"] = np.array([len(heat.evaluator.splits[0][0]) for heat in last.values()])
    results["n_splits"] = np.array(list(map(len, scores)))
    for name in ("fit_time", "score_time"):
        times = [np.mean([r[name] for r in heat.results[point]]) for point, heat in last.items()]
        results[f"mean_{name}"] = np.array(times)
    padded = np.array([some + [np.nan] * (n_splits - len(some)) for some in scores])
    results |= {f"split{k}_test_score": padded[:, k] for k in range(n_splits)}
    results["mean_test_score"] = means = np.array(list(map(np.mean, counted)))
    results["std_test_score"] = np.array(list(map(np.std, counted)))
    best = list(last).index(winner)
    keys = -means, -results["n_splits"], -results["n_rows"], np.arange(len(last)) != best
    results["rank_test_score"] = 1 + np.argsort(np.lexsort(keys))
    return {
        "cv_results_": results,
        "best_index_": best,
        "best_params_": results["params"][best],
        "best_score_": float(means[best]),
        "n_splits_": n_splits,
        "multimetric_": False,
    }
