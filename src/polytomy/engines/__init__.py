"""Engines fit a codebook's binary problems, and return models that score rows."""

from polytomy.engines.choice import Choice, choose_engine
from polytomy.engines.interface import BinaryModels, Engine, FittedBlock, Kept
from polytomy.engines.problems import Problems, Targets
from polytomy.engines.runner import Schedule, fit_models, stream

__all__ = [
    "BinaryModels",
    "Choice",
    "Engine",
    "FittedBlock",
    "Kept",
    "Problems",
    "Schedule",
    "Targets",
    "choose_engine",
    "fit_models",
    "stream",
]
