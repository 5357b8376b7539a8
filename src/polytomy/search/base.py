"""What both searches do before and after their trials."""

import time
from inspect import cleandoc
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import indexable

from polytomy import _sklearn
from polytomy._progress import say
from polytomy._rows import count_rows
from polytomy.engines import Schedule
from polytomy.engines.pipeline.split import last_step
from polytomy.estimators.base import keep
from polytomy.estimators.docstrings import fill_from
from polytomy.estimators.labels import holds_tags
from polytomy.estimators.reduction import Reduction
from polytomy.estimators.tags import is_multilabel
from polytomy.search.accuracy import Accuracy
from polytomy.search.candidates import Candidate, with_params
from polytomy.search.routing import Routing
from polytomy.search.tag_scores import tag_scorer
from polytomy.search.trials import Setup, Split

_SHARED = {
    "scoring": """
        scoring : str, callable, list, tuple or dict, optional
            As in scikit-learn. By default the estimator's `score`. A scorer that asks for more
            than the predictions for its X gets the candidate fitted in the usual way.""",
    "n_jobs": """
        n_jobs : int, optional
            Threads for shared work: by default the classifier's `n_jobs`, or else as many as BLAS
            may use. For candidates that are fitted one by one it is joblib's.""",
    "verbose": """
        verbose : int, default=0
            1 shows a progress bar and says which engine runs, and 2 adds its plan.""",
    "error_score": """
        error_score : "raise" or float, default=np.nan
            The score of a fit that fails. A value that its parameter can never take is refused
            before any fitting.""",
    "memory": """
        memory : str, path or joblib.Memory, optional
            Where shared work is kept, so that a search that was stopped goes on from there. By
            default the classifier's `memory`.""",
    "attributes": """
        best_estimator_ : estimator
            The chosen candidate, fitted on all rows, unless `refit=False`.
        best_params_ : dict
            Its parameters.
        best_score_ : float
            Its mean test score.
        best_index_ : int
            Its place in `cv_results_`.
        engine_ : str
            "kernel_svm" or "linear" if the candidates shared their work, or "generic" if they were
            fitted one by one. If several of these ran, they are joined by "+".
        engine_reason_ : str or None
            Why any candidates were fitted one by one, and what would avoid it.
        scorer_, multimetric_, n_splits_, refit_time_, classes_, n_features_in_, feature_names_in_
            As in scikit-learn.""",
    "fit": """
        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of length n_rows
            Rows, in any form that the estimator takes.
        y : array-like of shape (n_rows,)
            Labels, in any form that the estimator takes.
        **params : dict
            As in scikit-learn: `groups` for the splitter, and the rest for the estimator's `fit`.

        Returns
        -------
        self : object
            This search.""",
}
fill_docstring = fill_from({name: cleandoc(text) for name, text in _SHARED.items()})


class SharedSearch(_sklearn.Search):
    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    verbose: int
    error_score: Any
    memory: Any

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the refitted estimator by `scoring`, or else by its own `score`.

        Parameters
        ----------
        X, y : array-like
            Rows and labels, as for `fit`.
        **params : dict
            As in scikit-learn, for the scorer.

        Returns
        -------
        float
            The score.
        """
        name = self.scoring
        if isinstance(name, dict):
            name = name.get(self.refit)
        elif isinstance(name, list | tuple | set):
            name = self.refit
        if isinstance(name, str) and hasattr(self, "best_estimator_") and self._is_tagging(y):
            return tag_scorer(name, self.classes_)(self.best_estimator_, X, y, **params)
        return super().score(X, y, **params)

    def _is_tagging(self, y: Any) -> bool:
        """To a regressor, a list in each row is several targets."""
        return holds_tags(y) and not is_regressor(self.estimator)

    def _read(self, X: Any, y: Any, params: dict[str, Any]) -> tuple[Setup, dict[str, Any]]:
        """Also returns the arguments for the splitter."""
        X, y = indexable(X, y)
        scorer, routed = self._scorer_and_routes(X, params)
        is_accuracy = self.scoring is None or self.scoring == "accuracy"
        if is_accuracy and y is not None and not is_multilabel(y):
            scorer = Accuracy(scorer, is_own=self.scoring is None)
        last = last_step(self.estimator)
        own = last if isinstance(last, Reduction) else self
        setup = Setup(
            estimator=self.estimator,
            X=X,
            y=y,
            fit_params=dict(routed.estimator.fit),
            scorer=scorer,
            score_params=dict(routed.scorer.score),
            error_score=self.error_score,
            return_train_score=getattr(self, "return_train_score", False),
            schedule=Schedule(self.n_jobs or own.n_jobs, self.memory or own.memory, self.verbose),
        )
        return setup, dict(routed.splitter.split)

    def _refitted(self, setup: Setup, params: Candidate) -> dict[str, Any]:
        """The attributes that come from fitting the chosen candidate on all rows."""
        if not self.refit:
            return {}
        began, model = time.perf_counter(), with_params(self.estimator, params)
        model.fit(setup.X, setup.y, **setup.fit_params)
        found = {"best_estimator_": model, "refit_time_": time.perf_counter() - began}
        if hasattr(model, "feature_names_in_"):
            found["feature_names_in_"] = model.feature_names_in_
        return found

    def _adopt(self, attributes: dict[str, Any], setup: Setup) -> None:
        """Swap the fitted attributes in whole, so that a search that fails changes nothing."""
        scorer = setup.scorer.scorer if isinstance(setup.scorer, Accuracy) else setup.scorer
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        keep(self, attributes | {"scorer_": _sklearn.public_scorer(scorer)})

    def _engine_attributes(self, routing: Routing) -> dict[str, Any]:
        engine, reason = "+".join(sorted(routing.engines)) or "generic", None
        if routing.reasons:
            who = "The" if engine == "generic" else "Some"
            reason = f"{who} candidates were fitted one by one: {'; '.join(routing.reasons)}."
        if self.verbose:
            say(f"The search used the {engine} engine. {reason or ''}".strip())
        return {"engine_": engine, "engine_reason_": reason}


def list_splits(splitter: Any, setup: Setup, params: dict[str, Any]) -> list[Split]:
    rows = np.arange(count_rows(setup.X))
    pairs = splitter.split(setup.X, setup.y, **params)
    splits = [(rows[_index(train)], rows[_index(test)]) for train, test in pairs]
    if not splits:
        raise ValueError("No fits were performed: cv gave no splits. One fit uses up a generator.")
    return splits


def _index(rows: Any) -> Any:
    return np.asarray(rows, dtype=None if len(rows) else np.intp)
