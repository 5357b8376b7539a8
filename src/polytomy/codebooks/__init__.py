"""Which binary problems to solve: the `Codebook` value and its designs."""

from polytomy.codebooks.codebook import Codebook
from polytomy.codebooks.resolving import DESIGNS, as_codebook, resolve
from polytomy.codebooks.splits import Splits

__all__ = ["DESIGNS", "Codebook", "Splits", "as_codebook", "resolve"]
