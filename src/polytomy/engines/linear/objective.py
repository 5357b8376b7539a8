"""What each linear learner minimises, in one form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from polytomy._sklearn import BALANCES_BY_WEIGHT, logistic_settings
from polytomy._types import Array
from polytomy.engines.linear import losses

DEFAULT_ACCURACY = 8e-5
_EXACT = 1e-22
_TINY_JOB = 200_000  # entries of X times columns
_SPARSE_COST = 10  # sparse X has no factors, so every further digit costs as much as the first


@dataclass(frozen=True)
class Objective:
    """|w|^2 / 2 + cost * sum(weight * loss), with a free or penalised intercept, or none."""

    loss: int
    cost: float
    constant: float  # the value of the feature whose coefficient is the intercept; 0 for none
    intercept_is_free: bool
    accuracy: float  # how far above its minimum the objective may be left, relatively
    max_steps: int
    balances_by_weight: bool

    @classmethod
    def of(cls, learner: Any, X: Any, n_columns: int) -> Self:
        # Coefficients are accurate to the square root of the objective, hence the square.
        accuracy = max(DEFAULT_ACCURACY * min(learner.tol / 1e-4, 1) ** 2, _EXACT)
        work = X.size * n_columns * (_SPARSE_COST if sparse.issparse(X) else 1)
        if work < _TINY_JOB and getattr(learner, "loss", None) != "hinge":
            accuracy = _EXACT  # it costs next to nothing
        if isinstance(learner, RidgeClassifier):
            if learner.solver in ("auto", "cholesky", "svd") and not sparse.issparse(X):
                accuracy = min(accuracy, 2e-6 if X.dtype == np.float32 else 1e-15)  # it is direct
            cost, constant = 0.5 / float(learner.alpha), float(learner.fit_intercept)
            steps = learner.max_iter or 100
            return cls(
                losses.SQUARED, cost, constant, learner.fit_intercept, accuracy, steps, False
            )
        if isinstance(learner, LogisticRegression):
            loss, settings = losses.LOGISTIC, logistic_settings(learner)
            C, scaling, is_liblinear = settings.C, settings.intercept_scaling, settings.is_liblinear
        else:
            loss = losses.HINGE if learner.loss == "hinge" else losses.SQUARED_HINGE
            C, scaling, is_liblinear = float(learner.C), float(learner.intercept_scaling), True
        return cls(
            loss=loss,
            cost=C,
            constant=learner.fit_intercept * scaling,
            intercept_is_free=learner.fit_intercept and not is_liblinear,
            accuracy=accuracy,
            max_steps=learner.max_iter,
            balances_by_weight=BALANCES_BY_WEIGHT,
        )

    def penalty(self, width: int, dtype: Any) -> Array:
        """1 for each coefficient that counts in |w|^2."""
        penalty = np.ones(width, dtype)
        penalty[0] = not self.intercept_is_free
        return penalty

    def constant_models(self, totals: Array) -> tuple[Array, Array]:
        """The best intercepts for zero coefficients, and their objectives.

        `totals` is problems x 2: the summed costs of the -1 side and of the +1 side.
        """
        minus, plus = totals.T
        if not self.constant:
            z, ridge = np.zeros(len(totals)), 0.0
        else:
            ridge = 0.0 if self.intercept_is_free else self.constant**-2
            z = _best_constant(self.loss, minus, plus, ridge)
        margins = np.column_stack([-z, z])
        if self.loss == losses.LOGISTIC:
            terms = np.logaddexp(0, -margins)
        else:  # |z| <= 1, so no hinge is reached
            terms = (1 - margins) ** (1 if self.loss == losses.HINGE else 2)
        return z / (self.constant or 1), np.vecdot(totals, terms) + ridge * z**2 / 2

    @property
    def allows_float32(self) -> bool:
        """At the hinge's corner, a rounding error counts in full instead of squared."""
        return self.accuracy >= 1e-7 and self.loss != losses.HINGE

    @property
    def is_svm(self) -> bool:
        return self.loss in (losses.SQUARED_HINGE, losses.HINGE)


def _best_constant(loss: int, minus: Array, plus: Array, ridge: float) -> Array:
    """The z that minimises minus * loss(-z) + plus * loss(z) + ridge * z^2 / 2."""
    if loss == losses.HINGE:
        return np.clip((plus - minus) / ridge, -1, 1)
    if loss != losses.LOGISTIC:
        return (plus - minus) / (plus + minus + ridge / 2)
    if not ridge:
        return np.log(plus / minus)
    z, step = np.zeros(len(plus)), np.ones(1)
    while np.abs(step).max() > 1e-9:  # from 0, Newton's method never overshoots
        p, q = expit(z), expit(-z)
        step = (plus * q - minus * p - ridge * z) / ((plus + minus) * p * q + ridge)
        z += step
    return z
