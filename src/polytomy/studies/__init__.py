"""Experiments that say which reduction to use and what it will cost."""

from polytomy.studies.comparison import compare
from polytomy.studies.scaling import growth_exponents, scaling_study

__all__ = ["compare", "growth_exponents", "scaling_study"]
