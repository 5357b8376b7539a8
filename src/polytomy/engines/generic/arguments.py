"""A learner's fit arguments, cut to one column's rows and recoded to its two sides."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sklearn
from sklearn.pipeline import Pipeline

from polytomy._rows import count_rows, indexable, take_rows
from polytomy._types import Array
from polytomy.engines.problems import Targets

# The argument that holds validation labels, and the others that have a value for each of its rows.
_VALIDATION_ARGUMENTS = {
    "y_val": ("X_val", "sample_weight_val"),
    "eval_y": ("eval_X", "eval_sample_weight", "eval_init_score"),
    "eval_set": (
        "eval_sample_weight",
        "eval_init_score",
        "sample_weight_eval_set",
        "base_margin_eval_set",
    ),
}


@dataclass(frozen=True, eq=False)
class Validation:
    """Something with one item for each row of a validation set; None stands for its labels."""

    targets: Targets
    values: Any = None

    def cut(self, column: int, recode: Callable[[Array], Array]) -> Any:
        rows, signs = self.targets.rows(column)
        if not len(rows):
            raise ValueError("The validation set has no row of these classes")
        return recode(signs) if self.values is None else take_rows(self.values, rows)


def mark_validation_sets(
    params: dict[str, Any], encode: Callable[[Any], Targets]
) -> dict[str, Any]:
    """Wrap each piece of a validation set, so that `cut_arguments` finds it."""
    marked = dict(params)
    for key, value in params.items():
        name = key.rpartition("__")[2]  # a pipeline's step may come first
        if name not in _VALIDATION_ARGUMENTS or value is None:
            continue
        if name == "eval_set":
            pairs = [value] if isinstance(value, tuple) and len(value[0]) != 2 else value
            sets = [encode(y) for _, y in pairs]
            marked[key] = [
                (Validation(targets, indexable(X)), Validation(targets))
                for targets, (X, _) in zip(sets, pairs, strict=True)
            ]
        elif name == "eval_y" and isinstance(value, tuple):
            sets = [encode(y) for y in value]
            marked[key] = tuple(map(Validation, sets))
        else:
            sets = [encode(value)]
            marked[key] = Validation(sets[0])
        for companion in _VALIDATION_ARGUMENTS[name]:
            other = key.removesuffix(name) + companion
            if params.get(other) is not None:
                marked[other] = _mark_companion(params[other], sets)
    return marked


def _mark_companion(value: Any, sets: list[Targets]) -> Any:
    if isinstance(value, list | tuple) and len(value) == len(sets):
        return type(value)(
            None if item is None else Validation(targets, item)
            for targets, item in zip(sets, value, strict=True)
        )
    return Validation(sets[0], value)


def cut_arguments(
    params: dict[str, Any], column: int, rows: Array, n_rows: int, recode: Callable[[Array], Array]
) -> dict[str, Any]:
    """The arguments for one column, whose training rows are `rows`."""

    def cut_validation(value: Any) -> Any:
        if isinstance(value, Validation):
            return value.cut(column, recode)
        if type(value) in (list, tuple):
            return type(value)(map(cut_validation, value))
        return value

    return take_argument_rows(params, rows, n_rows, otherwise=cut_validation)


def take_argument_rows(
    params: dict[str, Any],
    rows: Array,
    n_rows: int,
    otherwise: Callable[[Any], Any] = lambda value: value,
) -> dict[str, Any]:
    """Cut the arguments that have a value for each of `n_rows` training rows."""
    return {
        key: take_rows(value, rows) if _is_per_row(value, n_rows) else otherwise(value)
        for key, value in params.items()
    }


def _is_per_row(value: Any, n_rows: int) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == n_rows and not isinstance(value[0], Validation | tuple)
    return len(getattr(value, "shape", ())) > 0 and count_rows(value) == n_rows


def weight_arguments(learner: Any, method: str) -> list[str]:
    """The arguments through which the learner takes sample weights."""
    if isinstance(learner, Pipeline) and not sklearn.get_config()["enable_metadata_routing"]:
        *transformers, (last, model) = learner.steps
        names = [f"{name}__sample_weight" for name, step in transformers if is_weighted_step(step)]
        return names + [f"{last}__{name}" for name in weight_arguments(model, method)]
    parameters = inspect.signature(getattr(learner, method)).parameters
    takes_any = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
    if not (takes_any or "sample_weight" in parameters):
        raise ValueError(
            f"{type(learner).__name__}.{method} takes no sample_weight, so it can't be fitted "
            "with sample_weight or class_weight."
        )
    return ["sample_weight"]


def is_weighted_step(step: Any) -> bool:
    """Weighting a pipeline's transformers too is what makes a whole weight equal repeated rows."""
    return hasattr(step, "fit") and "sample_weight" in inspect.signature(step.fit).parameters
