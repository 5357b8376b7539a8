"""The `Codebook` value."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from polytomy._checks import listing
from polytomy._extras import require
from polytomy._parts import PublicPart
from polytomy._types import Array
from polytomy.codebooks import csv_files, designs, display, distances, naming, trees, validation
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.labels import as_labels, number_labels, positions, require_two_classes
from polytomy.codebooks.random_codes import random_code
from polytomy.codebooks.reading import read_table
from polytomy.codebooks.similarity import learned_tree

_MAX_DENSE_ENTRIES = 1_000_000_000


class Codebook(PublicPart):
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

    @classmethod
    def from_code_matrix(
        cls, code: CodeMatrix, classes: Array | None = None, names: tuple[str, ...] | None = None
    ) -> Self:
        """Wrap a compact matrix, without checking it.

        Parameters
        ----------
        code : CodeMatrix
            As `splits` gives it.
        classes : ndarray of shape (n_classes,), optional
            The label of each row.
        names : tuple of str, optional
            The name of each column.

        Returns
        -------
        Codebook
        """
        codebook = cls.__new__(cls)
        codebook._hold(code, None if classes is None else np.array(classes), names)
        return codebook

    def _hold(self, code: CodeMatrix, labels: Array | None, names: tuple[str, ...] | None) -> None:
        vars(self).update(_code=code, _labels=labels, _names=names)

    def validate(self) -> None:
        """Raise ValueError unless this is a sound codebook, for one restored from a file."""
        validation.check_restored(self._code, self._labels, self._names)

    # Designs. Each takes the classes, or their number.

    @classmethod
    def _design(cls, build: Callable[[int], CodeMatrix], classes: Any) -> Self:
        labels = None if isinstance(classes, Integral) else as_labels(classes)
        g = int(classes) if labels is None else len(labels)
        require_two_classes(g)
        return cls.from_code_matrix(designs.TWO_CLASSES if g == 2 else build(g), labels)

    @classmethod
    def one_vs_rest(cls, classes: Any) -> Self:
        """Each class (+1) against all the others.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.

        Returns
        -------
        Codebook
            With g columns, or one for two classes.
        """
        return cls._design(designs.one_vs_rest, classes)

    @classmethod
    def one_vs_one(cls, classes: Any) -> Self:
        """Each pair of classes, with +1 for the earlier one.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.

        Returns
        -------
        Codebook
            With g(g-1)/2 columns.
        """
        return cls._design(designs.one_vs_one, classes)

    @classmethod
    def ordinal(cls, classes: Any) -> Self:
        """Each cut of the classes in the order given, with +1 above the cut.

        Parameters
        ----------
        classes : int, array-like or ordered pandas categorical
            The labels from lowest to highest, or their number, g. An ordered categorical, or its
            dtype, gives its categories.

        Returns
        -------
        Codebook
            With g-1 columns.

        Examples
        --------
        >>> Codebook.ordinal(["low", "medium", "high"]).matrix.tolist()
        [[-1, -1], [1, -1], [1, 1]]
        """
        dtype = getattr(classes, "dtype", classes)
        is_ordered = getattr(dtype, "ordered", False)
        return cls._design(designs.ordinal, dtype.categories if is_ordered else classes)

    @classmethod
    def exhaustive(cls, classes: Any) -> Self:
        """Every way to divide all the classes in two.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.

        Returns
        -------
        Codebook
            With 2^(g-1) - 1 columns.

        References
        ----------
        Dietterich and Bakiri (1995). Solving multiclass learning problems via error-correcting
        output codes. Journal of Artificial Intelligence Research 2, 263-286.
        """
        return cls._design(designs.exhaustive, classes)

    @classmethod
    def ternary_complete(cls, classes: Any) -> Self:
        """Every way to divide any group of classes in two.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.

        Returns
        -------
        Codebook
            With (3^g - 2^(g+1) + 1)/2 columns.
        """
        return cls._design(designs.ternary_complete, classes)

    @classmethod
    def hadamard(cls, classes: Any) -> Self:
        """Equidistant rows, from Sylvester's Hadamard matrix.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.

        Returns
        -------
        Codebook
            With n-1 columns and distance n/2, for the first power of two n >= g.
        """
        return cls._design(designs.hadamard, classes)

    @classmethod
    def dense_random(
        cls, classes: Any, length: int | None = None, random_state: Any = None
    ) -> Self:
        """Random columns of +1 and -1, searched for a large `min_distance`.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.
        length : int, optional
            The number of columns: ceil(10 log2 g) by default, at least ceil(log2 g), and capped at
            the number of distinct columns that exist.
        random_state : int, RandomState or Generator, optional
            An int gives the same codebook every time.

        Returns
        -------
        Codebook
            With no repeated or mirrored column.

        References
        ----------
        Allwein, Schapire and Singer (2000). Reducing multiclass to binary: a unifying approach
        for margin classifiers. Journal of Machine Learning Research 1, 113-141.
        """
        return cls._design(lambda g: random_code(g, length, random_state, zeros=False), classes)

    @classmethod
    def sparse_random(
        cls, classes: Any, length: int | None = None, random_state: Any = None
    ) -> Self:
        """Random columns with about half the entries 0, searched for a large `min_distance`.

        Parameters
        ----------
        classes : int or array-like of shape (n_classes,)
            The labels, or their number, g, which leaves the rows to be matched by position.
        length : int, optional
            The number of columns: ceil(15 log2 g) by default, at least ceil(log2 g), and capped at
            the number of distinct columns that exist.
        random_state : int, RandomState or Generator, optional
            An int gives the same codebook every time.

        Returns
        -------
        Codebook
            With no repeated or mirrored column.

        References
        ----------
        Allwein, Schapire and Singer (2000). Reducing multiclass to binary: a unifying approach
        for margin classifiers. Journal of Machine Learning Research 1, 113-141.
        """
        return cls._design(lambda g: random_code(g, length, random_state, zeros=True), classes)

    @classmethod
    def tree(cls, classes: Any) -> Self:
        """A nested dichotomy, with +1 on the right of each node.

        Parameters
        ----------
        classes : nested list of labels, or int
            A group of more than two is halved, so a flat list or a number gives a balanced tree.

        Returns
        -------
        Codebook
            With g-1 columns, the root first.

        Examples
        --------
        >>> Codebook.tree([["cat", "dog"], ["car", "bus"]]).column_names
        ('car, bus vs cat, dog', 'dog vs cat', 'bus vs car')
        """
        if isinstance(classes, Integral):
            return cls._design(lambda g: trees.nested_tree(range(g))[0], classes)
        code, leaves = trees.nested_tree(classes)
        return cls.from_code_matrix(code, as_labels(leaves))

    @classmethod
    def learn_tree(cls, X: Any, y: Any, *, pairwise: bool = False) -> Self:
        """A nested dichotomy in which classes with similar means part last, by Ward's clustering.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            May hold NaN. Features are standardised, and those that hold text are ignored.
        y : array-like of shape (n_samples,)
            The class of each row.
        pairwise : bool, default False
            Whether X is a precomputed kernel or distance matrix.

        Returns
        -------
        Codebook
            With a row for each of the g sorted classes, and g-1 columns.
        """
        classes, labels = number_labels(y)
        return cls._design(lambda g: learned_tree(X, labels, g, pairwise=pairwise), classes)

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
