"""The class methods that make a `Codebook` from a design."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np

from polytomy._types import Array
from polytomy.codebooks import designs
from polytomy.codebooks.code_matrix import CodeMatrix
from polytomy.codebooks.dichotomies import nested_tree
from polytomy.codebooks.labels import as_labels, number_labels, require_two_classes
from polytomy.codebooks.random_codes import random_code
from polytomy.codebooks.similarity import learned_tree


class Constructors:
    """Base of `Codebook`. Each design takes the classes, or their number."""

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
        >>> from polytomy import Codebook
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
        >>> from polytomy import Codebook
        >>> Codebook.tree([["cat", "dog"], ["car", "bus"]]).column_names
        ('car, bus vs cat, dog', 'dog vs cat', 'bus vs car')
        """
        if isinstance(classes, Integral):
            return cls._design(lambda g: nested_tree(range(g))[0], classes)
        code, leaves = nested_tree(classes)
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
