"""How each kind of column becomes features.

What is learnt is held in plain arrays and strings, so a saved model doesn't depend on how one
version of scikit-learn lays out its transformers.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from polytomy._checks import expect, expect_array, expect_strings
from polytomy._types import Array
from polytomy.tables import cells
from polytomy.tables.notes import note

# Chinese and Japanese have no spaces, so each character counts as a word.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Saved vocabularies depend on this. The ranges beside \w are accents and the Indic scripts' vowels.
_TOKEN = rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+"
_TERMS: dict[str, Any] = {"token_pattern": _TOKEN, "ngram_range": (1, 2), "max_features": 50_000}
_N_GRAMS = {"analyzer": "char_wb", "ngram_range": (2, 5), "dtype": np.float64}


@dataclass(frozen=True, eq=False)
class Numbers:
    """Columns of numbers, standardised. A missing value becomes the mean."""

    names: tuple[str, ...]
    means: Array
    scales: Array

    @classmethod
    def learn(cls, frame: pd.DataFrame) -> Self:
        values = np.ma.masked_invalid(frame.to_numpy(np.float64))
        means, scales = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        is_constant = scales <= 1e-14 * np.abs(means)  # up to rounding
        return cls(tuple(frame), means, np.where(is_constant, 1.0, scales))

    @property
    def width(self) -> int:
        return len(self.names)

    def encode(self, frame: pd.DataFrame) -> Array:
        values = np.subtract(frame[list(self.names)].to_numpy(np.float64), self.means, order="C")
        values /= self.scales
        values[np.isnan(values)] = 0
        return values

    def validate(self) -> None:
        expect_strings(self.names, "number columns")
        expect_array(self.means, "number columns", (self.width,), "f")
        expect_array(self.scales, "number columns", (self.width,), "f")
        expect(np.all(self.scales > 0), "number columns")


@dataclass(frozen=True, eq=False)
class Categories:
    """One feature for each value of a column, "missing" included. A new value sets none."""

    name: str
    values: tuple[str, ...]

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        # A declared value is no missing one, however it is spelled.
        missing = () if isinstance(column.dtype, pd.CategoricalDtype) else cells.MISSING
        return cls(str(column.name), tuple(sorted(set(cells.as_text(column, missing)))))

    @property
    def width(self) -> int:
        return len(self.values)

    def encode(self, frame: pd.DataFrame) -> sparse.csr_array:
        codes = cells.per_cell(frame[self.name], self._code, np.int32)
        return sparse.eye_array(self.width + 1, self.width, format="csr")[codes]  # row -1 is zeros

    def _code(self, cell: Any) -> int:
        text = cells.spell(cell)
        code = self._codes.get(text, self._codes.get(text.casefold(), -1))
        if code < 0 and text not in cells.MISSING:
            note(f"{self.name!r} has values that weren't in training; they count as none of those")
        return code

    @cached_property
    def _codes(self) -> dict[str, int]:
        exact = {value: code for code, value in enumerate(self.values)}
        missing = dict.fromkeys(cells.MISSING, exact.get("", -1))
        return {value.casefold(): code for value, code in exact.items()} | missing | exact

    def validate(self) -> None:
        expect(isinstance(self.name, str), "category column")
        expect_strings(self.values, "category column")


@dataclass(frozen=True, eq=False)
class Words:
    """Free text as TF-IDF of words and pairs of words, with damped counts and unit length."""

    name: str
    terms: tuple[str, ...]
    idf: Array

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        tfidf = TfidfVectorizer(min_df=_fewest_texts(column), **_TERMS)
        try:
            tfidf.fit(cells.as_text(column))
        except ValueError:  # there are no terms
            return cls(str(column.name), (), np.empty(0))
        return cls(str(column.name), tuple(tfidf.get_feature_names_out()), tfidf.idf_)

    @property
    def width(self) -> int:
        return len(self.terms)

    def encode(self, frame: pd.DataFrame) -> sparse.csr_array:
        if not self.terms:
            return sparse.csr_array((len(frame), 0))
        return sparse.csr_array(self._tfidf.transform(cells.as_text(frame[self.name])))

    @cached_property
    def _tfidf(self) -> TfidfVectorizer:
        tfidf = TfidfVectorizer(vocabulary=self.terms, sublinear_tf=True, **_TERMS)
        tfidf.idf_ = self.idf
        return tfidf

    def validate(self) -> None:
        expect(isinstance(self.name, str), "text column")
        expect_strings(self.terms, "text column")
        expect_array(self.idf, "text column", (self.width,), "f")


class Characters(Words):
    """The same for runs of 2 to 5 characters in a word, which survive typos and inflection."""

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        counter = CountVectorizer(**_N_GRAMS)
        if not any(texts := cells.as_text(column)):
            return cls(str(column.name), (), np.empty(0))
        counts = _by_word(texts, counter.fit_transform)
        n_texts = np.bincount(counts.indices)
        kept = np.sort(np.argsort(-n_texts, kind="stable")[: _TERMS["max_features"]])
        kept = kept[n_texts[kept] >= _fewest_texts(column)]
        idf = 1 + np.log((1 + len(texts)) / (1 + n_texts[kept]))
        return cls(str(column.name), tuple(counter.get_feature_names_out()[kept]), idf)

    def encode(self, frame: pd.DataFrame) -> sparse.csr_array:
        if not (self.terms and any(texts := cells.as_text(frame[self.name]))):
            return sparse.csr_array((len(frame), self.width))
        tfidf = TfidfTransformer(sublinear_tf=True)
        tfidf.idf_ = self.idf
        return sparse.csr_array(tfidf.transform(_by_word(texts, self._counter.transform)))

    @cached_property
    def _counter(self) -> CountVectorizer:
        return CountVectorizer(vocabulary=self.terms, **_N_GRAMS)


def _fewest_texts(column: pd.Series) -> int:
    """In a large collection most terms occur once, and would only make every model bigger."""
    return 2 if len(column) >= 1000 else 1


def _by_word(texts: Array, count: Callable[[Any], Any]) -> Any:
    """Each text's counts as the sum of its words', so that a word is cut up only once."""
    words = CountVectorizer(analyzer=str.split)
    uses = words.fit_transform(texts)
    return (uses @ count(words.get_feature_names_out())).sorted_indices()


@dataclass(frozen=True, eq=False)
class Pairs:
    """LIBSVM's `index:value` pairs, scaled into [-1, 1] without a shift so that zeros stay."""

    name: str
    indices: Array
    scales: Array

    @classmethod
    def learn(cls, column: pd.Series) -> Self:
        matrix = parse_pairs(column)
        indices, places = np.unique(matrix.indices, return_inverse=True)
        scales = np.zeros(len(indices))
        np.maximum.at(scales, places, np.abs(matrix.data))
        return cls(str(column.name), indices[scales > 0], scales[scales > 0])

    @property
    def width(self) -> int:
        return len(self.indices)

    def encode(self, frame: pd.DataFrame) -> sparse.csr_array:
        matrix = parse_pairs(frame[self.name])
        places = pd.Index(self.indices).get_indexer(matrix.indices).astype(np.int32)
        if matrix.data[~(is_known := places >= 0)].any():
            note("some rows have feature indices that weren't in training; those are ignored")
        starts = np.concatenate([[0], np.cumsum(is_known)])[matrix.indptr].astype(np.int32)
        values = matrix.data[is_known] / self.scales[places[is_known]]
        return sparse.csr_array((values, places[is_known], starts), shape=(len(frame), self.width))

    def validate(self) -> None:
        expect(isinstance(self.name, str), "sparse column")
        expect_array(self.indices, "sparse column", (None,), "i")
        expect_array(self.scales, "sparse column", (self.width,), "f")
        expect(np.all(np.diff(self.indices) > 0) and np.all(self.scales > 0), "sparse column")


def parse_pairs(column: pd.Series) -> sparse.csr_matrix:
    """Cells of `index:value` pairs as a matrix, or an error naming the first bad cell."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    try:
        text = "".join(f"0 {cell}\n" for cell in column.fillna("").tolist())
        matrix = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)[0]
        expect(matrix.shape[0] == len(column) and np.isfinite(matrix.data).all(), "values")
    except (ValueError, OverflowError) as error:
        if len(column) == 1:
            raise ValueError(
                f"{cells.locate(column, 0)} is not index:value pairs with rising indices"
            ) from error
        parse_pairs(column.iloc[: len(column) // 2])
        parse_pairs(column.iloc[len(column) // 2 :])
        raise
    return matrix
