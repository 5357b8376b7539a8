"""The exhaustive search."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier

from polytomy import _sklearn
from polytomy._progress import progress
from polytomy.estimators.base import keep
from polytomy.estimators.tags import read_tagging
from polytomy.search.base import SharedSearch, fill_docstring, list_splits
from polytomy.search.evaluation import Evaluator
from polytomy.search.routing import Routing
from polytomy.search.tag_scores import tag_scoring
from polytomy.search.trials import Trial


@fill_docstring
class GridSearchCV(SharedSearch, model_selection.GridSearchCV):
    """scikit-learn's exhaustive search, in which the candidates and folds share their work.

    They do so when the estimator is one of our classifiers over `SVC`, `LinearSVC`,
    `LogisticRegression` or `RidgeClassifier`; a bare `SVC`, `LinearSVC` or `RidgeClassifier`; or a
    Pipeline that ends in one of those. Anything else runs as in scikit-learn.

    Parameters
    ----------
    estimator : estimator
        What is tuned. It is refitted as itself.
    param_grid : dict or list of dict
        The values to try, by the parameter's name.
    $scoring
    $n_jobs
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows. With several scorers, the name of the one
        that chooses it. A function chooses its index from `cv_results_`.
    cv : int, splitter or iterable of (train, test), optional
        As in scikit-learn: by default, 5 stratified folds.
    $verbose
    pre_dispatch : int or str, default="2*n_jobs"
        For joblib, when no work is shared.
    $error_score
    return_train_score : bool, default=False
        Whether `cv_results_` has the scores on the training rows too.
    $memory

    Attributes
    ----------
    cv_results_ : dict of arrays
        As in scikit-learn. Candidates that were solved together divide their fit time equally.
    $attributes

    See Also
    --------
    RaceSearchCV : Chooses the ranges, and stops trying candidates that are behind.

    References
    ----------
    D. DeCoste and K. Wagstaff (2000). Alpha seeding for support vector machines. Proceedings of
    the 6th ACM SIGKDD Conference, 345-349.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> X, y = load_digits(return_X_y=True)
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1], "gamma": [1e-4, 1e-3, 1e-2]}).fit(X, y)
    >>> search.best_params_, search.engine_
    ({'C': 1, 'gamma': 0.001}, 'kernel_svm')
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        memory: Any = None,
    ) -> None:
        keep(self, locals())

    @fill_docstring
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every split, and refit the best.

        $fit
        """
        _sklearn.check_parameters(self)
        if not self._is_tagging(y):
            return self._search(X, y, params)
        # scikit-learn's named scorers and its choice of folds take tags only as a matrix.
        twin = copy(self)
        scoring = tag_scoring(self.scoring, read_tagging(y).classes)
        keep(twin, {"scoring": scoring, "cv": model_selection.check_cv(self.cv)})
        found = vars(twin._search(X, y, params))
        self.__dict__ = found | {"scoring": self.scoring, "cv": self.cv}
        return self

    def _search(self, X: Any, y: Any, params: dict[str, Any]) -> Self:
        candidates = dict(enumerate(model_selection.ParameterGrid(self.param_grid)))
        routing = Routing(self.estimator)
        families = routing.shared_families(candidates)
        if _sklearn.has_callbacks(self):
            routing.reasons["the search has callbacks (leave out set_callbacks)"] = None
        if not families or y is None or _sklearn.has_callbacks(self):
            model_selection.GridSearchCV.fit(self, X, y, **params)
            keep(self, self._engine_attributes(routing))
            return self
        setup, split_params = self._read(X, y, params)
        splitter = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list_splits(splitter, setup, split_params)
        trials = [Trial(number, split) for number in candidates for split in range(len(splits))]
        with progress("Searching", len(trials), "fits", self.verbose) as advance:
            results = Evaluator(setup, splits, routing, advance).run(candidates, families, trials)
        found = self._summarise(
            list(candidates.values()), len(splits), list(map(results.get, trials))
        )
        found |= self._engine_attributes(routing) | self._refitted(
            setup, found.get("best_params_", {})
        )
        self._adopt(found, setup)
        return self
