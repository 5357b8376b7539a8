"""A slow, exact minimiser of the linear learners' objectives that shares nothing with the engine.

Each loss gets a rounded corner of width tau. As tau shrinks, Newton's method follows the minimum,
with steps from a least-squares solve by QR and exact line searches.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

# For each: the learner with a given C, its loss, and whether it penalises its intercept.
LEARNERS = {
    "logistic": (lambda C: LogisticRegression(C=C), "logistic", False),
    "liblinear": (lambda C: LogisticRegression(C=C, solver="liblinear"), "logistic", True),
    "squared hinge": (lambda C: LinearSVC(C=C), "squared_hinge", True),
    "hinge": (lambda C: LinearSVC(C=C, loss="hinge"), "hinge", True),
    "ridge": (lambda C: RidgeClassifier(alpha=0.5 / C), "squared", False),
}


def objective(loss, margins, costs, penalised):
    shortfalls = 1 - margins
    terms = {
        "logistic": np.logaddexp(0, -margins),
        "hinge": np.maximum(shortfalls, 0),
        "squared_hinge": np.maximum(shortfalls, 0) ** 2,
        "squared": shortfalls**2,
    }
    return costs @ terms[loss] + penalised @ penalised / 2


def _rounded_hinge(shortfalls, tau):
    """Its value and two derivatives."""
    root = np.hypot(shortfalls, tau)
    value = np.maximum(shortfalls, 0) + tau**2 / (2 * (root + np.abs(shortfalls)))
    return value, value / root, tau**2 / (2 * root**3)


def _derivatives(loss, margins, tau):
    """The first two, in the shortfall 1 - margin."""
    if loss == "squared":
        return 2 * (1 - margins), np.full(len(margins), 2.0)
    value, first, second = _rounded_hinge(1 - margins, 1.0 if loss == "logistic" else tau)
    if loss == "logistic":
        p = expit(-margins)
        return p + tau**2 * first, p * expit(margins) + tau**2 * second
    if loss == "hinge":
        return first, second
    return 2 * value * first, 2 * (first**2 + value * second)


@threadpool_limits.wrap(1)
def minimum(loss, signed, costs, penalty):
    """`signed` is y * X, with a column for the intercept. `penalty` is 0 or 1 for each column."""
    w, best = np.zeros(signed.shape[1]), np.inf
    for tau in 10.0 ** -np.arange(1 if loss == "squared" else 15):
        for _ in range(60):
            margins = signed @ w
            value = objective(loss, margins, costs, penalty * w)
            best = min(best, value)
            first, second = _derivatives(loss, margins, tau)
            descent = (costs * first) @ signed - penalty * w
            system = np.vstack([np.sqrt(costs * second)[:, None] * signed, np.diag(penalty)])
            upper = np.linalg.qr(system, mode="r")
            step = linalg.cho_solve((upper, False), descent)
            if descent @ step < 1e-15 * value:
                break
            change = signed @ step

            def rate(length, w=w, step=step, margins=margins, change=change, tau=tau):
                first = _derivatives(loss, margins + length * change, tau)[0]
                return (penalty * (w + length * step)) @ step - (costs * first) @ change

            if rate(0) >= 0:
                break
            high = next(2.0**power for power in range(200) if rate(2.0**power) > 0)
            w = w + optimize.brentq(rate, 0, high, xtol=1e-30, rtol=1e-6, disp=False) * step
    return best
