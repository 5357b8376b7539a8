"""Which binary problems to solve: the `Codebook` value and its designs."""

from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.codebook import Codebook
from polytomy.codebooks.resolving import DESIGNS, as_codebook, resolve

__all__ = ["DESIGNS", "CodeMatrix", "Codebook", "as_codebook", "resolve"]
