"""The `Codebook` value."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from polytomy._checks import listing
from polytomy._extras import require
from polytomy._parts import PublicPart
from polytomy._types import Array
from polytomy.codebooks import csv_files, display, distances, naming, validation
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.constructors import Constructors
from polytomy.codebooks.labels import as_labels, positions
from polytomy.codebooks.reading import read_table

_MAX_DENSE_ENTRIES = 1_000_000_000


class Codebook(Constructors, PublicPart):
    """Which binary problems to solve: one row per class and one column per problem.

    An entry of +1 or -1 puts the class on that side of the problem, and 0 leaves its rows out.
    A codebook never changes. Two are equal if they have the same classes and matrix.

    Parameters
    ----------
    matrix : array-like or DataFrame of shape (n_classes, n_columns)
        Every column needs both signs, and every two classes need opposite signs in some column.
        A DataFrame's index names the classes and its header the columns.
    classes : array-like of shape (n_classes,), optional
        The label of each row. Without labels, the rows stand for the sorted classes of y.

    Attributes
    ----------
    shape : tuple of int
        The number of classes and of columns.
    classes : ndarray of shape (n_classes,)
        The label of each row: 0, 1, 2... if none were given.
    has_labels : bool
        Whether the rows are matched to classes by label, rather than by position.
    matrix : ndarray of shape (n_classes, n_columns)
        Read-only, and built when first read.
    column_names : tuple of str
        The names given to the columns, or else their sides, such as "cat vs dog", +1 first.
    min_distance : float
        The smallest distance between two rows: 1 for each opposite sign, 1/2 for each zero.
    splits : CodeMatrix
        The matrix in the compact form that the library computes with.

    References
    ----------
    Dietterich and Bakiri (1995). Solving multiclass learning problems via error-correcting
    output codes. Journal of Artificial Intelligence Research 2, 263-286.

    Allwein, Schapire and Singer (2000). Reducing multiclass to binary: a unifying approach
    for margin classifiers. Journal of Machine Learning Research 1, 113-141.

    Examples
    --------
    >>> codebook = Codebook([[1, -1, -1], [-1, 1, 1], [0, 1, -1]], ["cat", "dog", "fox"])
    >>> codebook.column_names
    ('cat vs dog', 'rest vs cat', 'dog vs rest')
    >>> Codebook.one_vs_one(1000)
    <Codebook: one-vs-one, 1,000 classes x 499,500 columns; classes 0, 1, 2, 3, ...>
    """

    _code: CodeMatrix
    _labels: Array | None
    _names: tuple[str, ...] | None  # only where the user chose them

    def __init__(self, matrix: Any, classes: Any = None) -> None:
        self._hold(*read_table(matrix, classes))

    def validate(self) -> None:
        """Raise ValueError unless this is a sound codebook, for one restored from a file."""
        validation.check_restored(self._code, self._labels, self._names)

    # Contents

    @property
    def splits(self) -> CodeMatrix:
        """The matrix in the compact form that the library computes with."""
        return self._code

    @property
    def shape(self) -> tuple[int, int]:
        """The number of classes and of columns."""
        return self._code.listed.shape

    @property
    def has_labels(self) -> bool:
        """Whether the rows are matched to classes by label, rather than by position."""
        return self._labels is not None

    @cached_property
    def classes(self) -> Array:
        """The label of each row: 0, 1, 2... if none were given."""
        return _read_only(np.arange(self.shape[0]) if self._labels is None else self._labels)

    @cached_property
    def matrix(self) -> Array:
        """The read-only matrix, built when first read."""
        g, length = self.shape
        if g * length > _MAX_DENSE_ENTRIES:
            raise ValueError(
                f"The matrix would have {g:,} x {length:,} entries; it is limited to "
                f"{_MAX_DENSE_ENTRIES:,}. Read single columns with .splits.column(index) instead."
            )
        return _read_only(self._code.dense(np.int16))  # in int8, M @ M.T would soon overflow

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The names given to the columns, or else their sides, such as "cat vs dog", +1 first."""
        return self._names or naming.column_names(self._code, self.classes)

    def column_name(self, index: int) -> str:
        """One of `column_names`, without building the others.

        Parameters
        ----------
        index : int
            The column. A negative number counts from the end.

        Returns
        -------
        str
        """
        index = range(self.shape[1])[index]
        if self._names:
            return self._names[index]
        return naming.column_name(self._code, self.classes, index)

    @cached_property
    def min_distance(self) -> float:
        """The smallest distance between two rows: 1 for each opposite sign, 1/2 for each zero."""
        return distances.min_distance(self._code)

    # Other codebooks

    def __neg__(self) -> Self:
        """Swap the sides of every column. Names given to the old sides are dropped."""
        return self.from_code_matrix(-self._code, self._labels)

    def reorder(self, classes: Any) -> Self:
        """The same codebook with its rows in another order.

        Parameters
        ----------
        classes : array-like of shape (n_classes,)
            Its classes in the new order. Rows without labels stay in place and take these.

        Returns
        -------
        Codebook
        """
        return self._aligned(as_labels(classes), source="the new order")

    def _aligned(self, classes: Array, *, source: str) -> Self:
        code = self._code
        if self._labels is not None:
            rows = positions(self._labels, classes, source=source)
            if np.any(rows[1:] < rows[:-1]):
                code = code.take_classes(rows)
        elif len(classes) != code.n_classes:
            raise ValueError(
                f"The codebook has {code.n_classes} rows, but {source} has {len(classes)} "
                f"classes: {listing(classes)}."
            )
        return self.from_code_matrix(code, classes, self._names)

    def join(self, *others: Any) -> Self:
        """This codebook's columns followed by the others', with their rows matched by class.

        Parameters
        ----------
        *others : Codebook, array-like or DataFrame
            Each has the same classes, and may have as little as one column.

        Returns
        -------
        Codebook
            With its rows in the order of the first part that has labels.

        Examples
        --------
        >>> Codebook.one_vs_rest(["a", "b", "c"]).join(Codebook.one_vs_one(["c", "b", "a"])).shape
        (3, 6)
        """
        parts = [_as_part(table) for table in (self, *others)]
        first = next((part for part in parts if part.has_labels), self)
        parts = [part._aligned(first.classes, source="the codebook it joins") for part in parts]
        names = None
        if any(part._names for part in parts):
            names = tuple(name for part in parts for name in part.column_names)
        code = CodeMatrix.side_by_side([part.splits for part in parts])
        return self.from_code_matrix(code, first._labels, names)

    # Tables

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        """Read a pandas DataFrame, as `Codebook(frame)` does.

        Parameters
        ----------
        frame : DataFrame of shape (n_classes, n_columns)
            Its index names the classes and its header the columns.

        Returns
        -------
        Codebook
        """
        return cls(frame)

    def to_frame(self) -> Any:
        """The matrix as a pandas DataFrame.

        Returns
        -------
        DataFrame of shape (n_classes, n_columns)
            A copy, indexed by class, with `column_names` as its header.
        """
        pd = require("pandas", extra="tables", purpose="Codebook.to_frame")
        index = None if self._labels is None else pd.Index(self._labels, name="class", copy=True)
        return pd.DataFrame(self.matrix, index, list(self.column_names), copy=True)

    @classmethod
    def from_csv(cls, file: csv_files.File, *, encoding: str = "utf-8-sig") -> Self:
        """Read a table with one line per class.

        Parameters
        ----------
        file : path or open text file
            The header and the first column of labels are both optional. Cells may be separated by
            commas, semicolons, tabs, bars or spaces.
        encoding : str, default "utf-8-sig"
            Used for a path. The default is UTF-8, with or without a byte order mark.

        Returns
        -------
        Codebook
        """
        return cls.from_code_matrix(*read_table(*csv_files.read_csv(file, encoding)))

    def to_csv(self, file: csv_files.File) -> None:
        """Write the table in a form that `from_csv` reads.

        Parameters
        ----------
        file : path or open text file
            A path is written in UTF-8.
        """
        csv_files.write_csv(file, self.matrix, self._labels, self.column_names)

    # A value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Codebook):
            return NotImplemented
        same_classes = self.classes.tolist() == other.classes.tolist()
        return same_classes and self._code.same_as(other._code)

    def __hash__(self) -> int:
        plus, minus = self._code.side_totals(np.arange(1, self.shape[0] + 1))
        return hash((tuple(self.classes.tolist()), plus.tobytes(), minus.tobytes()))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A Codebook can't be changed, so {name!r} can't be set.")

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return display.as_text(self._code, self.classes)

    def _repr_html_(self) -> str:
        return display.as_html(self._code, self.classes, self.column_name)


def _as_part(table: Any) -> Codebook:
    if isinstance(table, Codebook):
        return table
    return Codebook.from_code_matrix(*read_table(table, separable=False))


def _read_only(array: Array) -> Array:
    shared = array.view()
    shared.flags.writeable = False
    return shared
