"""Searches for a classifier's parameters, in which the candidates and folds share their work."""

from polytomy.search.grid import GridSearchCV
from polytomy.search.race import RaceSearchCV

__all__ = ["GridSearchCV", "RaceSearchCV"]
