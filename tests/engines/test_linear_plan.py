"""The linear engine's plan: what it chooses, and that every route ends at the exact minimum."""

import numpy as np
import pytest
from linear_routes import ROUTES, force
from oracles.linear import LEARNERS, minimum, objective
from samples import blobs
from scipy import sparse

from polytomy import CodebookClassifier
from polytomy.engines.linear import engine, plan, solver
from polytomy.engines.linear import objective as objectives


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("name", "form", "first", "dtype"), ROUTES)
def test_every_route_reaches_the_minimum(monkeypatch, name, form, first, dtype):
    force(monkeypatch, form, first, dtype)
    started = spy_on_solvers(monkeypatch)
    X, y = blobs(5, rows=25, features=10, spread=3.0)
    X = X * (np.random.default_rng(0).random(X.shape) < 0.5)
    make, loss, penalises = LEARNERS[name]
    model = CodebookClassifier(make(0.5), codebook="ovo" if "pairs" in form else "ovr", n_jobs=1)
    model.fit(sparse.csr_array(X), y)
    assert started[0] == (first, dtype)
    X = np.column_stack([np.ones(len(y)), X])
    coef = np.column_stack([model.intercept_, sparse.csr_array(model.coef_).toarray()])
    penalty = np.append(float(penalises), np.ones(10))
    for w, signs in zip(coef, model.codebook_.matrix[y].T, strict=True):
        signed, costs = (signs[:, None] * X)[signs != 0], np.full(np.count_nonzero(signs), 0.5)
        found = objective(loss, signed @ w, costs, penalty * w)
        assert found == pytest.approx(minimum(loss, signed, costs, penalty), rel=1e-4)


def spy_on_solvers(monkeypatch):
    """A list that gets each solver's name and precision as it starts."""
    started = []

    def spy(module, attribute, name):
        original = getattr(module, attribute)

        def start(data, *args, **kwargs):
            started.append((name, data.dtype))
            return original(data, *args, **kwargs)

        monkeypatch.setattr(module, attribute, start)

    spy(engine, "NormalEquations", "Cholesky")
    spy(solver.dual, "descend", "coordinate descent")
    spy(solver, "Newton", "Newton")
    spy(solver, "MethodOfMultipliers", "multipliers")
    spy(solver, "InteriorPoint", "interior point")
    return started


@pytest.mark.parametrize(
    ("name", "n_features", "density", "expected"),
    [
        ("ridge", 100, 1.0, "dense X, one Gram matrix, Cholesky in float64 first"),
        ("ridge", 50_000, 0.001, "sparse X, batches of 16, Newton in float32 first"),
        ("logistic", 100, 0.5, "dense X, batches of 48, Newton in float32 first"),
        ("logistic", 50_000, 0.001, "sparse X, batches of 16, coordinate descent in float32 first"),
        ("squared hinge", 400, 1.0, "dense X, batches of 48, coordinate descent in float32 first"),
        ("hinge", 10, 1.0, "dense X, batches of 48, multipliers in float64 first"),
    ],
)
def test_the_plan_for_usual_data(name, n_features, density, expected):
    X = np.broadcast_to(0.0, (10_000, n_features)) if density > 0.1 else sparse.eye_array(10**5)
    facts = plan.Facts(
        objective=objectives.Objective.of(LEARNERS[name][0](1.0), X, 20),
        shape=(10_000, n_features),
        density=density,
        is_float32=False,
        n_classes=20,
        is_pairs=False,
        side_rows=np.tile([[500], [9500]], 20),
        has_class_weights=False,
        stiffness=100.0,
        budget=2**30,
    )
    assert str(plan.make_plan(facts)) == expected
