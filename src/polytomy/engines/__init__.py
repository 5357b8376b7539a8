"""Engines fit a codebook's binary problems, and return models that score rows."""

# ruff: noqa: F401
from polytomy.engines.choice import Choice, choose_engine
from polytomy.engines.interface import BinaryModels, Engine, FittedBlock, FittedPath, Job, Kept
from polytomy.engines.problems import Problems, Search, Targets
from polytomy.engines.runner import (
    Schedule,
    block_runner,
    fit_models,
    run_tasks,
    stream,
    with_cache,
)
