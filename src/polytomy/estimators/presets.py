"""The three reductions of `sklearn.multiclass`, under the same names."""

from numbers import Real
from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.estimators import wrappers
from polytomy.estimators.base import keep
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.labels import Labels
from polytomy.estimators.reduction import AgainstRest, Reduction


@fill_docstring
class OneVsRestClassifier(AgainstRest):
    """One binary model for each class, against all the others; or for each label of a multilabel y.

    Over a learner with `predict_proba` it has normalised probabilities even without
    `probability=True`.

    Parameters
    ----------
    $estimator
    $decoding
    $options
    $label_options
    prune : float, default=0
        $prune
        0.1 suits sparse text, and 0 keeps every weight.

    Attributes
    ----------
    $attributes
    multilabel_ : bool
        Whether y was multilabel.
    label_binarizer_ : LabelBinarizer or MultiLabelBinarizer
        Turns labels into the columns' targets and back.

    References
    ----------
    R. Rifkin and A. Klautau (2004). In defense of one-vs-all classification. Journal of Machine
    Learning Research 5, 101-141.

    $reference

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = load_iris(return_X_y=True)
    >>> OneVsRestClassifier(LogisticRegression()).fit(X, y).predict_proba(X[:1]).round(1)
    array([[0.9, 0.1, 0. ]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        decoding: str = "auto",
        loss: Any = "auto",
        probability: bool = False,
        coupling: str | None = "auto",
        calibration: str | None = "auto",
        cv: Any = 5,
        class_weight: Any = None,
        costs: Any = None,
        threshold: Any = None,
        min_labels: int = 0,
        prune: float = 0,
        engine: str = "auto",
        cache_size: float | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        keep(self, locals())


@fill_docstring
class OneVsOneClassifier(Reduction):
    """One binary model for each pair of classes, in which the later class is the positive one.

    Parameters
    ----------
    $estimator
    $decoding
    $options

    Attributes
    ----------
    $attributes
    pairwise_indices_ : list of ndarray or None
        For a precomputed kernel, the training rows of each binary model.

    References
    ----------
    T.-F. Wu, C.-J. Lin and R. Weng (2004). Probability estimates for multi-class classification
    by pairwise coupling. Journal of Machine Learning Research 5, 975-1005.

    $reference

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OneVsOneClassifier(SVC(C=10), probability=True).fit(X, y)
    >>> model.predict_proba(X[[0, 50, 100]]).argmax(axis=1)
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        decoding: str = "auto",
        loss: Any = "auto",
        probability: bool = False,
        coupling: str | None = "auto",
        calibration: str | None = "auto",
        cv: Any = 5,
        class_weight: Any = None,
        costs: Any = None,
        engine: str = "auto",
        cache_size: float | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        keep(self, locals())

    def _design(self, n_classes: int) -> str:
        return "ovo"

    def _make_codebook(self, labels: Labels, X: Any) -> Codebook:
        codebook = super()._make_codebook(labels, X)
        return codebook if len(labels.classes) == 2 else -codebook

    @property
    def pairwise_indices_(self) -> list[Array] | None:
        """For a precomputed kernel, the training rows of each binary model."""
        return wrappers.pairwise_indices(self._fitted)


@fill_docstring
class OutputCodeClassifier(Reduction):
    """Error-correcting output codes, from a dense random design that keeps every class apart.

    Parameters
    ----------
    $estimator
    code_size : float, default=1.5
        The code has `int(code_size * n_classes)` columns, or as many as there are ways to split
        the classes.
    decoding : str, default="euclidean"
        Or "hamming", "loss_based" or "loss_weighted". It can be changed after fitting, and has no
        effect with `probability=True`.
    $options

    Attributes
    ----------
    $attributes
    code_book_ : ndarray of shape (n_classes, n_columns)
        `codebook_` as scikit-learn gives it: floats, with 0 for -1 if there are no margins.

    References
    ----------
    T. Dietterich and G. Bakiri (1995). Solving multiclass learning problems via error-correcting
    output codes. Journal of Artificial Intelligence Research 2, 263-286.

    $reference

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> OutputCodeClassifier(code_size=2, random_state=0).fit(X, y).codebook_.shape
    (10, 20)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        code_size: float = 1.5,
        decoding: str = "euclidean",
        loss: Any = "auto",
        probability: bool = False,
        coupling: str | None = "auto",
        calibration: str | None = "auto",
        cv: Any = 5,
        class_weight: Any = None,
        costs: Any = None,
        engine: str = "auto",
        cache_size: float | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        keep(self, locals())

    code_size: float

    def _design(self, n_classes: int) -> Codebook:
        if not isinstance(self.code_size, Real) or not 0 < self.code_size < np.inf:
            raise ValueError(f"code_size must be a number above 0; got {self.code_size!r}.")
        length = int(n_classes * self.code_size)
        return Codebook.dense_random(n_classes, length=length, random_state=self.random_state)

    @property
    def code_book_(self) -> Array:
        """`codebook_` as scikit-learn gives it: floats, with 0 for -1 if there are no margins."""
        return wrappers.code_book(self._fitted)
