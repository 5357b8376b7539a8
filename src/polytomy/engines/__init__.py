"""Engines fit a codebook's binary problems and return banks of fitted columns."""

from polytomy.engines.choice import choose_engine
from polytomy.engines.runner import fit_banks
from polytomy.engines.seam import Bank, Engine, Kept, Problems, Targets

__all__ = ["Bank", "Engine", "Kept", "Problems", "Targets", "choose_engine", "fit_banks"]
