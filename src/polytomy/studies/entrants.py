"""The models of a comparison: each learner with each design, and what to tune in each fold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.svm import SVC

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.studies import tuning
from polytomy.studies.trials import Rows, classifier_for, run_trial


class Entrant(NamedTuple):
    model: Any  # unfitted
    grid: tuning.Grid | None  # None where the comparison tunes nothing

    def run(self, train: Rows, test: Rows) -> tuple[Any, Array, dict[str, Any]]:
        """As `run_trial`, after tuning on the training rows alone."""
        if self.grid is None:
            return run_trial(self.model, train, test)
        unfitted, params = self.model, dict[str, Any]()
        if self.grid:
            given = train.fit_params(self.model)
            unfitted, params = tuning.tuned(self.model, self.grid, train.X, train.y, **given)
        model, predicted, figures = run_trial(unfitted, train, test)
        return model, predicted, figures | {"params": params}


def entrants(
    designs: dict[str, Any], estimator: Any, param_grid: Any, options: Mapping[str, Any]
) -> dict[str, Entrant]:
    """A design that is a whole classifier enters once, as it is."""
    named = estimator if isinstance(estimator, Mapping) else {"": estimator}
    if not named or isinstance(estimator, list | tuple):
        raise ValueError("estimator must be a learner, or a dict of names to learners.")
    learners = {name: SVC() if learner is None else learner for name, learner in named.items()}
    grid, found = _read_grid(param_grid, list(learners.values())), {}
    whole = {name for name, design in designs.items() if hasattr(design, "fit")}
    for label, learner in learners.items():
        for name, design in designs.items():
            model = classifier_for(design, learner, options)
            if name in whole:
                found[name] = Entrant(model, grid and {})
            else:
                found[f"{label} {name}" if len(learners) > 1 else name] = Entrant(model, grid)
    if len(found) < len(whole) + len(learners) * (len(designs) - len(whole)):
        raise ValueError("Two rows would have the same name: rename a learner or a codebook.")
    return found


def _read_grid(param_grid: Any, learners: list[Any]) -> tuning.Grid | None:
    if param_grid is None or param_grid == "auto":
        return param_grid and tuning.AUTOMATIC
    if not isinstance(param_grid, Mapping):
        raise ValueError(f"param_grid must be 'auto', a dict or None; got {param_grid!r}.")
    known = {name for learner in learners for name in learner.get_params()}
    for name, values in param_grid.items():
        is_auto = tuning.is_auto(values)
        if name not in (names := tuning.AUTOMATIC if is_auto else sorted(known)):
            what = "an automatic range" if is_auto else "a parameter"
            raise ValueError(f"No learner has {what} {name!r}; there are {listing(names)}.")
    return param_grid
