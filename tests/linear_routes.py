"""Every route through the linear engine, and how to force one."""

import itertools
from dataclasses import replace

import numpy as np
from oracles.linear import LEARNERS

from polytomy.engines.linear import engine, plan
from polytomy.engines.linear import objective as objectives

FORMS = "dense", "dense pairs", "sparse", "sparse pairs"


def exists(name, form, first, dtype):
    is_svm = "hinge" in name
    if dtype == np.float32 and (name == "hinge" or first == "interior point"):
        return False
    return {
        "Cholesky": name == "ridge" and form == "dense",
        "coordinate descent": is_svm or (name != "ridge" and form == "sparse"),
        "Newton": name != "hinge",
        "multipliers": is_svm and "dense" in form,
        "interior point": True,
    }[first]


_CHOICES = itertools.product(LEARNERS, FORMS, plan.Solver.__args__, [np.float32, np.float64])
ROUTES = [route for route in _CHOICES if exists(*route)]


def force(monkeypatch, form, first, dtype):
    forced = {"is_dense": "dense" in form, "in_pairs": "pairs" in form, "batch_size": 4}
    forced |= {"solver": first, "dtype": dtype}
    monkeypatch.setattr(engine, "make_plan", lambda facts: replace(plan.make_plan(facts), **forced))
    monkeypatch.setattr(objectives, "_TINY_JOB", 0)  # which would ask for more than float32 has
