"""The classifier that takes any codebook."""

from typing import Any

from polytomy.codebooks import Codebook
from polytomy.estimators.base import keep
from polytomy.estimators.docstrings import fill_docstring
from polytomy.estimators.reduction import Reduction


@fill_docstring
class CodebookClassifier(Reduction):
    """A multiclass classifier made of one binary model for each column of a codebook.

    Parameters
    ----------
    $estimator
    codebook : str, Codebook, array-like or DataFrame, default="ovo"
        A design's name ("ovo", "ovr", "ordinal", "exhaustive", "ternary_complete",
        "dense_random", "sparse_random", "hadamard", "tree"), or a classes x columns matrix of
        +1, -1 and 0. A DataFrame's index names its classes; an array's rows follow `classes_`.
    $decoding
    $options
    $label_options

    Attributes
    ----------
    $attributes

    References
    ----------
    $reference

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = CodebookClassifier(codebook=[[1, -1, -1], [-1, 1, 1], [0, 1, -1]]).fit(X, y)
    >>> model.predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        codebook: Any = "ovo",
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
        engine: str = "auto",
        cache_size: float | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        keep(self, locals())

    codebook: Any

    def _design(self, n_classes: int) -> Any:
        return self.codebook

    def _is_one_vs_rest(self) -> bool:
        if isinstance(self.codebook, str):
            return self.codebook in ("ovr", "one_vs_rest")
        if isinstance(self.codebook, Codebook):
            return self.codebook.splits.is_one_vs_rest
        try:
            return Codebook(self.codebook).splits.is_one_vs_rest
        except (TypeError, ValueError):  # `fit` will say what is wrong with it
            return False
