"""A classifier's parameters as the steps of a fit take them, and their checks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from polytomy.codebooks import Codebook
from polytomy.engines import Schedule
from polytomy.estimators.labels import Labels
from polytomy.estimators.structure import Structure


@dataclass(frozen=True)
class Options:
    name: str  # the classifier's, for messages
    make_codebook: Callable[[Labels, Any], Codebook]  # from y and X
    is_one_vs_rest: bool
    normalises: bool  # whether it has probabilities of its learner's own

    # The classifier's parameters.
    estimator: Any
    probability: bool
    coupling: str | None
    calibration: str | None
    cv: Any
    class_weight: Any
    costs: Any
    engine: str
    cache_size: Any
    memory: Any
    n_jobs: int | None
    random_state: Any
    verbose: int
    codebook: Any = "own"  # the presets make their own
    decoding: str = "auto"
    loss: Any = "auto"
    prune: Any = 0.0
    threshold: Any = None
    min_labels: Any = 0
    structure: Structure = field(default_factory=Structure)

    def __post_init__(self) -> None:
        size, jobs, seed = self.cache_size, self.n_jobs, self.random_state
        rules = {
            "engine": (
                self.engine in ("auto", "generic", "shared"),
                "'auto', 'generic' or 'shared'",
            ),
            "probability": (isinstance(self.probability, bool | np.bool_), "True or False"),
            "cache_size": (
                size is None or (isinstance(size, Real) and 0 < float(size) < np.inf),
                "MB above 0",
            ),
            "n_jobs": (
                jobs is None or (isinstance(jobs, Integral) and jobs != 0),
                "a non-zero integer",
            ),
            "random_state": (
                isinstance(seed, Integral | np.random.RandomState | None),
                "an integer, a RandomState or None",
            ),
            "prune": (
                (isinstance(self.prune, str) and self.prune == "auto")
                or (isinstance(self.prune, Real) and 0 <= float(self.prune) < 1),
                "'auto' or a number from 0, for no pruning, to under 1",
            ),
            "verbose": (isinstance(self.verbose, Integral | np.bool_), "an integer"),
        }
        for name, (holds, expected) in rules.items():
            if not holds:
                raise ValueError(f"{name} must be {expected}; got {getattr(self, name)!r}.")

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.n_jobs, self.memory, self.verbose)
