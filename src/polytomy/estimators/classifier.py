"""The classifier that takes any codebook."""

from typing import Any

from polytomy.codebooks import Codebook
from polytomy.estimators.reduction import Reduction


class CodebookClassifier(Reduction):
    """A multiclass classifier made of one binary model for each column of a codebook.

    Parameters
    ----------
    estimator : object, optional
        Any binary classifier or regressor. The default is `SVC()`.
    codebook : str, Codebook, array-like or DataFrame, default="ovo"
        A design's name ("ovo", "ovr", "ordinal", "exhaustive", "ternary_complete",
        "dense_random", "sparse_random", "hadamard", "tree"), or a classes x columns matrix of
        +1, -1 and 0. A DataFrame's index names its classes; an array's rows follow `classes_`.
    decoding : str, default="auto"
        "argmax", "vote", "dag", "hamming", "loss_based", "loss_weighted" or "euclidean". The
        default is "argmax" for one-vs-rest, "vote" for one-vs-one and else "loss_weighted".
        It can be changed after fitting, and has no effect with `probability=True`.
    loss : str or callable, default="auto"
        For loss-based and loss-weighted decoding. The default is hinge for margins, quadratic for
        probabilities and Hamming for labels.
    probability : bool, default=False
        Fit calibrated probabilities, and predict the most probable class.
    coupling : str or None, default="auto"
        How binary probabilities are combined: "hastie_tibshirani", "wu_lin_weng", "price",
        "bradley_terry" or "normalize". None calibrates straight from the column scores.
    calibration : str or None, default="auto"
        The second stage: "multinomial", "temperature" or None.
    cv : int, splitter or iterable, default=5
        The folds whose held-out scores are calibrated on.
    class_weight : dict or "balanced", optional
        Weights by original label.
    costs : array-like or DataFrame, optional
        True class by predicted class. `predict` then minimises the expected cost, which needs
        probabilities. It can be changed after fitting.
    engine : {"auto", "generic", "shared"}, default="auto"
        "generic" always clones the learner; "shared" insists on an engine whose binary problems
        share their work, and says why if there is none.
    cache_size : float, optional
        MB that a shared engine may use. The default is 1024, or the learner's if that is larger.
    memory : str or joblib.Memory, optional
        Where finished blocks of columns are kept, so that a killed fit resumes.
    n_jobs : int, optional
        Threads in a shared engine, where the default is as many as BLAS may use. In the generic
        engine it is joblib's `n_jobs`.
    random_state : int or RandomState, optional
        Seeds random designs, the folds, and a learner that has no seed of its own.
    verbose : int, default=0
        Show a progress bar.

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
        engine: str = "auto",
        cache_size: float | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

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
