"""Sorting a search's candidates into families, whose members can share their work."""

from collections.abc import Hashable
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import clone

from polytomy import _sklearn
from polytomy._threads import Memo
from polytomy.codebooks import Codebook
from polytomy.decoding import Decoder
from polytomy.engines.pipeline.split import is_pipeline, last_step
from polytomy.estimators import label_folds
from polytomy.estimators.reduction import Reduction
from polytomy.probability.stages import CALIBRATIONS, check_stage_names

Candidate = dict[str, Any]

_TWO_CLASSES = Codebook.one_vs_one(2).splits
_OF_THE_SOLVER = "C", "alpha", "gamma"
# A classifier's parameters that leave its binary models as they are.
_AFTER_SOLVING = "decoding", "loss", "costs", "coupling", "calibration", "threshold", "min_labels"
_ONLY_FOR_TAGS = [name for name in label_folds.CALIBRATIONS if name not in CALIBRATIONS]


class Member(NamedTuple):
    """A candidate, as far as it differs from its family's model."""

    number: int
    setting: dict[str, Any]  # of the binary learner
    options: dict[str, Any]  # of the classifier

    @property
    def path(self) -> Hashable:
        """Members with the same value differ at most in the strength of the penalty."""
        return key_of({**self.setting, self._penalty: None} if self._penalty else self.setting)

    @property
    def weakness(self) -> float:
        """Of the penalty."""
        value = self.setting.get(self._penalty, 0)
        return -value if self._penalty == "alpha" else value

    @property
    def _penalty(self) -> str:
        return next((name for name in ("C", "alpha") if name in self.setting), "")


class Family(NamedTuple):
    model: Any  # unfitted, with the parameters that the members have in common
    key: Hashable  # of those parameters
    steps: Hashable  # equal for families whose pipelines agree up to the last step
    members: list[Member]

    @property
    def identity(self) -> Hashable:
        """All that decides how it reads a fold."""
        return self.key, frozenset(key_of(member.options) for member in self.members)


def with_params(estimator: Any, params: Candidate) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def last_prefix(model: Any) -> str:
    """What the names of the parameters of `last_step` start with."""
    return f"{model.steps[-1][0]}__{last_prefix(model.steps[-1][1])}" if is_pipeline(model) else ""


def earlier_steps(model: Any) -> list[Any]:
    """Those in front of `last_step`, however the pipelines are nested."""
    if not is_pipeline(model):
        return []
    return [step for _, step in model.steps[:-1]] + earlier_steps(model.steps[-1][1])


def key_of(params: dict[str, Any]) -> frozenset[Any]:
    """Equal for the same values. Any but plain ones are the same only if they are one object."""
    return frozenset(
        (name, type(value), value if isinstance(value, str | Real | None) else id(value))
        for name, value in params.items()
    )


class Sorter:
    """It checks every name and value, so that a bad grid is refused before any fitting.

    A race asks again in every round, so each model is built, and each value checked, only once.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator, self._models = estimator, Memo()
        self._checked: set[Hashable] = set()

    def families(self, candidates: dict[int, Candidate]) -> list[Family]:
        families: dict[Hashable, Family] = {}
        for number, params in candidates.items():
            prefix, common, member = self._divide(number, params)
            if (key := key_of(common)) not in families:
                of_steps = {k: v for k, v in common.items() if not f"{k}__".startswith(prefix)}
                families[key] = Family(self._model(common), key, key_of(of_steps), [])
            families[key].members.append(member)
            if not (values := {(key, item) for item in key_of(params)} | {key}) <= self._checked:
                _check(with_params(self.estimator, params), params)
                self._checked |= values
        return list(families.values())

    def _model(self, params: Candidate) -> Any:
        return self._models.get(key_of(params), partial(with_params, self.estimator, params))

    def _divide(self, number: int, params: Candidate) -> tuple[str, Candidate, Member]:
        """The last step's prefix, the parameters of the family, and those of the member."""
        names = {key: key.rpartition("__")[2] for key in params}
        light = *_OF_THE_SOLVER, *_AFTER_SOLVING
        outline = {key: params[key] for key, name in names.items() if name not in light}
        model = self._model(outline)  # whose last step the candidate may have replaced
        prefix, last = last_prefix(model), last_step(model)
        is_ours, common, member = isinstance(last, Reduction), {}, Member(number, {}, {})
        for key, name in names.items():
            if key == f"{prefix}{'estimator__' * is_ours}{name}" and _varies(name, params[key]):
                member.setting[name] = params[key]
            elif is_ours and key == prefix + name and name in _AFTER_SOLVING:
                member.options[name] = params[key]
            else:
                common[key] = params[key]
        return prefix, common, member


def _varies(name: str, value: Any) -> bool:
    is_valid = isinstance(value, Real) or (name == "gamma" and isinstance(value, str))
    return name in _OF_THE_SOLVER and is_valid


def _check(model: Any, params: Candidate) -> None:
    """The parts of a candidate that the grid sets, or sets parameters of."""
    names = {*params, *(key.rpartition("__")[0] for key in params)}
    parts = model.get_params() | {"": model}
    for part in map(parts.get, sorted(names)):
        if isinstance(part, Reduction):
            options = part._options()
            Decoder(_TWO_CLASSES, options.decoding, options.loss)  # with which any method works
            suits_tags = options.is_one_vs_rest and options.calibration in _ONLY_FOR_TAGS
            if options.probability and not suits_tags:
                check_stage_names(options.coupling, options.calibration)
        elif hasattr(part, "_parameter_constraints") and not isinstance(part, type):
            _sklearn.check_parameters(part)
