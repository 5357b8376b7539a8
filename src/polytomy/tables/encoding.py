"""From a table's columns to one matrix of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from polytomy._checks import expect
from polytomy._types import Array
from polytomy.tables.features import Categories, Characters, Numbers, Pairs, Words

Part = Numbers | Categories | Words | Pairs
_SINGLE_COLUMN_PARTS: dict[str, Any] = {"category": Categories, "text": Words, "sparse": Pairs}


@dataclass(frozen=True, eq=False)
class Encoding:
    """The fitted preprocessing of a table: its parts' features, side by side."""

    parts: tuple[Part, ...]
    is_sparse: bool

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, kinds: Mapping[str, str], is_sparse: bool | None = None
    ) -> Self:
        """Learn from the columns in `kinds`, as `Schema.features` gives them."""
        numeric = [name for name, kind in kinds.items() if kind in ("number", "date")]
        parts: list[Part] = [Numbers.learn(frame[numeric])] if numeric else []
        for name, kind in kinds.items():
            if kind in _SINGLE_COLUMN_PARTS:
                parts.append(_SINGLE_COLUMN_PARTS[kind].learn(frame[name]))
        return cls(tuple(parts), _is_mostly_zeros(parts, frame) if is_sparse is None else is_sparse)

    def with_characters(self, frame: pd.DataFrame) -> Self:
        """Add the character n-grams of each column of text."""
        texts = [frame[part.name] for part in self.parts if isinstance(part, Words)]
        return replace(self, parts=(*self.parts, *map(Characters.learn, texts)))

    @property
    def names(self) -> set[str]:
        groups = (part.names if isinstance(part, Numbers) else [part.name] for part in self.parts)
        return {name for group in groups for name in group}

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def encode(self, frame: pd.DataFrame) -> Array | sparse.csr_array:
        blocks = [part.encode(frame) for part in self.parts]
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        blocks = [block if isinstance(block, np.ndarray) else block.toarray() for block in blocks]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def validate(self) -> None:
        expect(isinstance(self.is_sparse, bool), "preprocessing")
        expect(isinstance(self.parts, tuple) and self.parts, "preprocessing")
        for part in self.parts:
            expect(isinstance(part, Part), "preprocessing")
            part.validate()


class TableEncoder(TransformerMixin, BaseEstimator):
    """An `Encoding` as a scikit-learn transformer, to be fitted inside each fold.

    Parameters
    ----------
    kinds : dict
        "number", "category", "text" or "sparse" for each column to use.
    sparse_output : bool, optional
        By default the matrix is sparse if it is wide and mostly zeros.
    characters : bool, default=False
        Whether text gives character n-grams as well as words.

    Examples
    --------
    >>> frame = pd.DataFrame({"size": [1, 3, None], "colour": ["red", "blue", "red"]})
    >>> TableEncoder({"size": "number", "colour": "category"}).fit_transform(frame)
    array([[-1.,  0.,  1.],
           [ 1.,  1.,  0.],
           [ 0.,  0.,  1.]])
    """

    def __init__(
        self, kinds: Mapping[str, str], sparse_output: bool | None = None, characters: bool = False
    ) -> None:
        self.kinds = kinds
        self.sparse_output = sparse_output
        self.characters = characters

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        encoding = Encoding.learn(X, self.kinds, self.sparse_output)
        self.encoding_ = encoding.with_characters(X) if self.characters else encoding
        return self

    def transform(self, X: pd.DataFrame) -> Array | sparse.csr_array:
        return self.encoding_.encode(X)


def _is_mostly_zeros(parts: Sequence[Part], frame: pd.DataFrame) -> bool:
    width = sum(part.width for part in parts)
    sample = frame.iloc[:: len(frame) // 200 + 1]
    # The size of a sparse matrix is its number of stored values.
    n_stored = sum(part.encode(sample).size for part in parts)
    return width > 200 and n_stored < len(sample) * width / 10
