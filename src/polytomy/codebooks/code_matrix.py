"""The compact form of a ternary matrix, which engines, decoders and couplers compute with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from polytomy._checks import expect, expect_array
from polytomy._parts import Record
from polytomy._types import Array


@dataclass(frozen=True, eq=False)
class CodeMatrix(Record):
    """A classes x columns matrix of +1, -1 and 0, with no labels and no rules.

    Each column stores a default sign and lists the classes that differ from it, so a one-vs-one
    column takes two entries and a one-vs-rest column one.

    Attributes
    ----------
    listed : sparse array of shape (n_classes, n_columns)
        The signs that differ from their column's default.
    defaults : ndarray of shape (n_columns,)
        The sign of the classes that aren't listed. It is 0 unless the column has no zeros.
    """

    listed: sparse.csc_array
    defaults: Array

    @classmethod
    def from_dense(cls, matrix: Array) -> Self:
        matrix = np.asarray(matrix, dtype=np.int8)
        majority = np.where(matrix.sum(axis=0) > 0, 1, -1)
        defaults = (majority * (matrix.all(axis=0) & (len(matrix) > 2))).astype(np.int8)
        return cls(sparse.csc_array(matrix * (matrix != defaults)), defaults)

    @classmethod
    def against_rest(cls, members: sparse.sparray) -> Self:
        """Columns with +1 where `members` is non-zero, and -1 everywhere else."""
        listed = sparse.csc_array(members != 0, dtype=np.int8)
        if listed.shape[0] <= 2:
            return cls.from_dense(2 * listed.toarray() - 1)
        return cls(listed, np.full(listed.shape[1], -1, dtype=np.int8))

    @classmethod
    def side_by_side(cls, parts: Sequence["CodeMatrix"]) -> Self:
        listed = sparse.hstack([part.listed for part in parts], format="csc")
        return cls(listed, np.concatenate([part.defaults for part in parts]))

    @property
    def n_classes(self) -> int:
        return self.listed.shape[0]

    @property
    def n_columns(self) -> int:
        return self.listed.shape[1]

    @cached_property
    def _counts(self) -> Array:
        """How many classes each column lists."""
        return np.diff(self.listed.indptr)

    def _entry_columns(self) -> Array:
        return np.arange(self.n_columns).repeat(self._counts)

    def __neg__(self) -> "CodeMatrix":
        return CodeMatrix(-self.listed, -self.defaults)

    def same_as(self, other: "CodeMatrix") -> bool:
        """Whether both stand for the same matrix, whichever defaults they chose."""
        if self.listed.shape != other.listed.shape:
            return False
        if not np.array_equal(self.side_sizes, other.side_sizes):
            return False
        alike = self.defaults == other.defaults
        if (self.listed[:, alike] != other.listed[:, alike]).nnz:
            return False
        return np.array_equal(self.take_columns(~alike).dense(), other.take_columns(~alike).dense())

    def column(self, index: int) -> Array:
        """Each class's sign in one column."""
        start, stop = self.listed.indptr[index : index + 2]
        signs = np.full(self.n_classes, self.defaults[index])
        signs[self.listed.indices[start:stop]] = self.listed.data[start:stop]
        return signs

    def rows(self, classes: Array) -> Array:
        """Several classes' signs, as classes x columns."""
        listed = self.by_class[classes].toarray()
        return np.where(listed != 0, listed, self.defaults)

    @cached_property
    def by_class(self) -> sparse.csr_array:
        """The listed entries of each class, in column order."""
        return self.listed.tocsr()

    def dense(self, dtype: DTypeLike = np.int8) -> Array:
        matrix = np.empty(self.listed.shape, dtype=dtype)
        matrix[:] = self.defaults
        matrix[self.listed.indices, self._entry_columns()] = self.listed.data
        return matrix

    def weighted(self, *, plus: int, minus: int) -> tuple[Array | sparse.csc_array, Array]:
        """The matrix with other numbers in place of +1 and -1, in a form that multiplies quickly.

        It is `matrix + common`, where `matrix` is dense or sparse as suits it, and `common` is one
        row for all classes. Only one-against-the-rest columns use `common`. In any other, taking
        a huge term back out of a sum would wipe out the differences between several classes.
        """

        def weigh(signs: Array) -> Array:
            return (signs > 0) * np.int8(plus) + (signs < 0) * np.int8(minus)

        counts, default = self._counts, weigh(self.defaults)
        common = default * (counts == 1)
        spread = default - common
        n_stored = self.listed.nnz + self.n_classes * np.count_nonzero(spread)
        if self.n_classes * self.n_columns <= max(4096, 8 * n_stored):
            return weigh(self.dense()) - common, common
        matrix = self.listed.copy()
        matrix.data = weigh(matrix.data) - np.repeat(default, counts)
        matrix.eliminate_zeros()
        if spread.any():
            ones = np.ones((self.n_classes, 1), dtype=np.int8)
            matrix = matrix + sparse.csc_array(ones) @ sparse.csc_array(spread[None])
        return matrix, common

    def take_columns(self, columns: Array) -> "CodeMatrix":
        return CodeMatrix(self.listed[:, columns], self.defaults[columns])

    def take_classes(self, classes: Array) -> "CodeMatrix":
        taken = CodeMatrix(self.listed[classes].sorted_indices(), self.defaults)
        return CodeMatrix.from_dense(taken.dense()) if taken.n_classes <= 2 else taken

    def side_totals(self, values: Array) -> tuple[Array, Array]:
        """Add up one number per class over each column's +1 side and its -1 side."""
        values = np.asarray(values, dtype=np.float64)
        cells = 2 * self._entry_columns() + (self.listed.data < 0)
        totals = np.bincount(cells, values[self.listed.indices], minlength=2 * self.n_columns)
        plus, minus = totals[0::2], totals[1::2]
        unlisted = values.sum() - plus - minus
        return plus + unlisted * (self.defaults > 0), minus + unlisted * (self.defaults < 0)

    def class_totals(self, if_plus: Array, if_minus: Array) -> Array:
        """For each class, add `if_plus` over its +1 columns and `if_minus` over its -1 columns."""
        plus, minus = self.sides
        return plus @ if_plus + minus @ if_minus

    @cached_property
    def sides(self) -> list[Array | sparse.csr_array]:
        """Two 0/1 matrices, classes x columns: who is on the +1 side, and who on the -1 side."""
        signs = self.dense() if self.defaults.any() else self.by_class
        return [(signs == sign).astype(np.float64) for sign in (1, -1)]

    @cached_property
    def side_sizes(self) -> tuple[Array, Array]:
        """The number of classes on each column's +1 side and on its -1 side."""
        return self.side_totals(np.ones(self.n_classes))

    @cached_property
    def row_sizes(self) -> Array:
        """The number of signs in each class's row, as (classes, 1)."""
        has_zeros = np.repeat(self.defaults == 0, self._counts)
        listed = np.bincount(self.listed.indices, has_zeros, minlength=self.n_classes)
        return (listed + np.count_nonzero(self.defaults))[:, None].astype(np.float64)

    @cached_property
    def pairs(self) -> tuple[Array, Array] | None:
        """Each column's +1 class and -1 class, if every column is one class against another."""
        classes, signs = self.listed.indices, self.listed.data
        if self.defaults.any() or np.any(self._counts != 2):
            return None
        if np.any(signs[0::2] == signs[1::2]):
            return None
        first, second, first_is_plus = classes[0::2], classes[1::2], signs[0::2] > 0
        return np.where(first_is_plus, first, second), np.where(first_is_plus, second, first)

    @cached_property
    def is_one_vs_one(self) -> bool:
        """Whether every pair of classes meets exactly once, in any order and with any signs."""
        g = self.n_classes
        if self.n_columns != g * (g - 1) // 2 or self.pairs is None:
            return False
        first, second = np.minimum(*self.pairs).astype(np.int64), np.maximum(*self.pairs)
        return bool(np.diff(np.sort(first * g + second)).all())

    @cached_property
    def singles(self) -> tuple[Array, Array] | None:
        """Each column's lone class and its sign, if the design is one-vs-rest in any order."""
        if self.n_columns != self.n_classes or not self.defaults.all():
            return None
        plus, minus = self.side_sizes
        if np.any(np.minimum(plus, minus) != 1):
            return None
        listed = self.listed
        if listed.nnz != self.n_columns:  # `take_classes` left a default that is the lone class
            listed = CodeMatrix.from_dense(self.dense()).listed
        if len(np.unique(listed.indices)) != self.n_classes:
            return None
        return listed.indices, listed.data

    @property
    def is_one_vs_rest(self) -> bool:
        return self.singles is not None

    def validate(self) -> None:
        expect(isinstance(self.listed, sparse.csc_array), "codebook")
        expect_array(self.listed, "codebook", (None, None), "i")
        expect_array(self.defaults, "codebook", (self.n_columns,), "i")
        expect(self.listed.has_canonical_format, "codebook")
        expect(np.isin(self.listed.data, (-1, 1)).all(), "codebook")
        expect(np.isin(self.defaults, (-1, 0, 1)).all(), "codebook")
        defaults = np.repeat(self.defaults, self._counts)
        expect(np.all(self.listed.data != defaults), "codebook")
