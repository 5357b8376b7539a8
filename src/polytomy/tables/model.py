"""A classifier together with the preprocessing of its table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polytomy._checks import expect
from polytomy._parts import PublicPart
from polytomy._types import Array
from polytomy.estimators import CodebookClassifier
from polytomy.tables.encoding import Encoding
from polytomy.tables.names import column_names
from polytomy.tables.schema import Schema

_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class TableModel(PublicPart):
    """What `polytomy fit` saves, and `polytomy.load` returns for such a file.

    It takes DataFrames. Columns are matched by name, others are ignored, and each is read as the
    kind that it had in training. Labels are strings, as they were typed.

    Attributes
    ----------
    schema : Schema
        The training table's columns, their kinds and the target.
    encoding : Encoding
        The fitted preprocessing.
    classifier : CodebookClassifier
        The model, fitted on the encoded rows.
    """

    schema: Schema
    encoding: Encoding
    classifier: CodebookClassifier

    @property
    def classes_(self) -> Array:
        return self.classifier.classes_

    def predict(self, frame: pd.DataFrame) -> Array:
        """The class of each row."""
        return self._apply(self.classifier.predict, frame)

    @property
    def predict_proba(self) -> Callable[[pd.DataFrame], Array]:
        """`predict_proba(frame)`: rows x `classes_`. It exists only if the classifier's does."""
        method = self.classifier.predict_proba
        return lambda frame: self._apply(method, frame)

    def blocks(self, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Runs of rows whose features and class scores take a bounded amount of memory."""
        width = max(len(self.classes_), 0 if self.encoding.is_sparse else self.encoding.width)
        size = _BLOCK_CELLS // width + 1
        return (frame.iloc[start : start + size] for start in range(0, len(frame), size))

    def _apply(self, method: Callable[[Any], Array], frame: pd.DataFrame) -> Array:
        blocks = self.blocks(self.features(frame))
        return np.concatenate([method(self.encoding.encode(block)) for block in blocks])

    def features(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that the model uses, each read as the kind that it had in training."""
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"this model takes a pandas DataFrame, not {type(frame).__name__}")
        if not len(frame):
            raise ValueError("the DataFrame has no rows")
        is_named = not pd.api.types.is_integer_dtype(frame.columns)
        names = column_names(frame.columns)
        positions = self.schema.locate(names, is_named or set(self.schema.kinds) <= set(names))
        return self.schema.features(frame, positions)

    def validate(self) -> None:
        expect(isinstance(self.schema, Schema) and isinstance(self.encoding, Encoding), "model")
        self.schema.validate()
        self.encoding.validate()
        expect(self.encoding.names == set(self.schema.kinds), "preprocessing")
        expect(isinstance(self.classifier, CodebookClassifier), "classifier")
        n_features = getattr(self.classifier, "n_features_in_", None)
        expect(n_features == self.encoding.width, "classifier")
        expect(all(isinstance(label, str) for label in self.classes_), "class labels")
