"""Data files, the kinds of their columns, and the preprocessing that turns them into features.

The parts of a saved model, named here, need only pandas. Reading files needs the `cli` extra.
"""

# ruff: noqa: E402
from polytomy._extras import require

require("pandas", extra="tables", purpose="polytomy.tables, which holds the command's models,")

from polytomy.tables.encoding import Encoding
from polytomy.tables.model import TableModel
from polytomy.tables.parts import Categories, Numbers, Pairs, Words
from polytomy.tables.schema import Schema

__all__ = ["Categories", "Encoding", "Numbers", "Pairs", "Schema", "TableModel", "Words"]
