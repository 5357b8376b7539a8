"""A classifier together with the preprocessing of its table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from polytomy._checks import expect
from polytomy._parts import PublicPart
from polytomy._types import Array
from polytomy.estimators import CodebookClassifier, LabelTreeClassifier
from polytomy.estimators.abstention import predict_if_sure
from polytomy.estimators.multilabel import Multilabel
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
    classifier : CodebookClassifier or LabelTreeClassifier
        The model, fitted on the encoded rows.
    cutoff : float or None
        The `confidence` under which a row is left unanswered.
    """

    schema: Schema
    encoding: Encoding
    classifier: CodebookClassifier | LabelTreeClassifier
    cutoff: float | None = None

    @property
    def classes_(self) -> Array:
        return self.classifier.classes_

    @property
    def has_tags(self) -> bool:
        """Whether a row can have any number of labels."""
        return isinstance(self.classifier._fitted.task, Multilabel)

    def predict(self, frame: pd.DataFrame) -> Array:
        """The class of each row, its tuple of tags, or None if it is left unanswered."""
        if (cutoff := self.cutoff) is None:
            return self._apply(self.classifier.predict, frame)
        sure = partial(predict_if_sure, self.classifier, cutoff=cutoff)
        return self._apply(lambda X: np.array(sure(X).tolist(), object), frame)

    def predict_top(self, frame: pd.DataFrame, k: int) -> tuple[Array, Array]:
        """Each row's k best classes and their scores, best first."""
        blocks = map(self.encoding.encode, self.blocks(self.features(frame)))
        labels, scores = zip(*(self.classifier.predict_top(X, k) for X in blocks), strict=True)
        return np.concatenate(labels), np.concatenate(scores)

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
        expect(isinstance(self.classifier, CodebookClassifier | LabelTreeClassifier), "classifier")
        n_features = getattr(self.classifier, "n_features_in_", None)
        expect(n_features == self.encoding.width, "classifier")
        expect(all(isinstance(label, str) for label in self.classes_), "class labels")
        is_number = isinstance(self.cutoff, float) and not np.isnan(self.cutoff)
        expect(self.cutoff is None or (is_number and not self.has_tags), "cut-off")
