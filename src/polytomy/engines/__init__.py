"""Engines fit a codebook's binary problems and return banks of fitted columns."""

from polytomy.engines.choice import choose_engine
from polytomy.engines.interface import BinaryModels, Engine, Kept, Problems, Targets
from polytomy.engines.runner import fit_banks

__all__ = ["BinaryModels", "Engine", "Kept", "Problems", "Targets", "choose_engine", "fit_banks"]
