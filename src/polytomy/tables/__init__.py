"""Data files, the kinds of their columns, and the preprocessing that turns them into features.

What is named here needs only pandas. Reading files, in `polytomy.tables.files`, needs the `cli`
extra.
"""

# ruff: noqa: E402, F401
from polytomy._extras import require

require("pandas", extra="tables", purpose="polytomy.tables, which holds the command's models,")

from polytomy.tables.encoding import Encoding, TableEncoder
from polytomy.tables.features import Categories, Characters, Numbers, Pairs, Words
from polytomy.tables.model import TableModel
from polytomy.tables.notes import TableNote
from polytomy.tables.schema import Schema
from polytomy.tables.table import ReadOptions, Table
from polytomy.tables.training import TrainingSet, training_set
