"""Pictures of codebooks, models and studies. Each draws on `ax`, or on new axes, and returns it.

Examples
--------
>>> from polytomy import Codebook, plot
>>> plot.codebook(Codebook.one_vs_one(["cat", "dog", "eel"])).get_title()
'3 classes, 3 binary problems'
"""

from polytomy.plot.codebooks import binary_problems, codebook
from polytomy.plot.models import pair_difficulty, reliability
from polytomy.plot.searches import search
from polytomy.plot.studies import comparison, scaling

__all__ = [
    "binary_problems",
    "codebook",
    "comparison",
    "pair_difficulty",
    "reliability",
    "scaling",
    "search",
]
