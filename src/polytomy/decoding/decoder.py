"""Choosing a decoder, and the public `decode`."""

from functools import cached_property
from typing import Any

import numpy as np

from polytomy._checks import listing
from polytomy._types import Array, ScoreKind
from polytomy.codebooks import CodeMatrix, as_codebook
from polytomy.decoding import rules
from polytomy.decoding.dag import Dag
from polytomy.decoding.losses import LOSSES, Loss, checked
from polytomy.decoding.tally import Rule
from polytomy.decoding.voting import Vote

METHODS = ("auto", "argmax", "vote", "hamming", "loss_based", "loss_weighted", "euclidean", "dag")

AUTO_LOSS = {"margin": "hinge", "probability": "quadratic", "label": "hamming"}
_BLOCK_CELLS = 1 << 20


class Decoder:
    """Turns blocks of column scores into class scores. Threads may share one.

    Parameters
    ----------
    code : CodeMatrix
        Any matrix of signs: it may have one class, no column, or columns that repeat.
    method, loss
        As in `decode`.
    kind : {"margin", "probability", "label"}
        What the centred scores are, which chooses the loss for ``loss="auto"``.

    Attributes
    ----------
    method : str
        The method in use, never "auto".
    loss : callable
        The loss in use, if the method has one.
    """

    def __init__(
        self,
        code: CodeMatrix,
        method: str = "auto",
        loss: str | Loss = "auto",
        kind: ScoreKind = "margin",
    ) -> None:
        self.method = _chosen_method(method, code)
        self.code, self.given_loss, self.kind = code, loss, kind
        chosen = _chosen_loss(loss, kind)
        self.loss = LOSSES["hamming"] if method == "hamming" else chosen

    def __call__(self, scores: Array) -> Array:
        """From (rows, columns) without NaN to (rows, classes) of float64.

        Fortran order is fastest. "argmax" may return `scores` itself rather than a copy.
        """
        return self._rule(scores.T).T.astype(np.float64, copy=False)

    def leaders(self, scores: Array) -> Array:
        """Class scores that have the same top classes in each row, for less work."""
        rule = self._rule
        return (rule.leaders if isinstance(rule, Vote) else rule)(scores.T).T

    def __reduce__(self) -> tuple[Any, ...]:
        return Decoder, (self.code, self.method, self.given_loss, self.kind)

    @cached_property
    def _rule(self) -> Rule:
        """Built at the first call, so that a fit pays only for the checks."""
        code, method = self.code, self.method
        if method in ("vote", "dag") and code.is_one_vs_one:
            return Vote(code) if method == "vote" else Dag(code)
        if method in ("argmax", "vote", "dag"):  # for the last two: two classes that meet twice
            return rules.argmax(code)
        if method == "euclidean":
            return rules.euclidean(code)
        return rules.least_loss(code, self.loss, method, self.kind)


def _chosen_method(method: str, code: CodeMatrix) -> str:
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"Unknown decoding method {method!r}. Use one of {listing(METHODS, 20)}.")
    if code.n_classes <= 2:
        return "argmax" if method == "auto" else method
    if method == "auto":
        if code.is_one_vs_rest:
            return "argmax"
        return "vote" if code.is_one_vs_one else "loss_weighted"
    if method == "argmax" and not code.is_one_vs_rest:
        raise ValueError(_wrong_design(method, "one-vs-rest"))
    if method in ("vote", "dag") and not code.is_one_vs_one:
        raise ValueError(_wrong_design(method, "one-vs-one"))
    return method


def _wrong_design(method: str, design: str) -> str:
    return (
        f"{method!r} decoding needs a {design} codebook, and this one isn't. 'loss_weighted', "
        "'loss_based', 'hamming' and 'euclidean' work with any."
    )


def _chosen_loss(loss: str | Loss, kind: ScoreKind) -> Loss:
    if callable(loss):
        return loss if loss in LOSSES.values() else checked(loss)
    if not isinstance(loss, str) or loss not in ("auto", *LOSSES):
        raise ValueError(f"Unknown loss {loss!r}. Use a callable, 'auto', {listing(LOSSES, 20)}.")
    return LOSSES[AUTO_LOSS[kind] if loss == "auto" else loss]


def decode(scores: Any, codebook: Any, method: str = "auto", loss: str | Loss = "auto") -> Array:
    """Turn the scores of binary models into class scores, of which the highest wins.

    Parameters
    ----------
    scores : array-like of shape (n_rows, n_columns)
        Positive favours a column's +1 side and 0 is undecided: give margins as they are, labels as
        -1 and +1, and a probability p as 2p - 1.
    codebook : Codebook, array-like, DataFrame, "ovo", "ovr" or "ordinal"
        The problems that the models were trained on.
    method : str, default "auto"
        "argmax" (one-vs-rest only), "vote" or "dag" (one-vs-one only), "hamming", "loss_based",
        "loss_weighted" or "euclidean". "auto" takes "argmax" or "vote" where the codebook allows,
        and otherwise "loss_weighted".
    loss : str or callable, default "auto"
        For "loss_based" and "loss_weighted": "hinge" (which "auto" means here), "hamming",
        "linear", "quadratic", "exponential", "logit", "binodeviance", or a function from an array
        of scores times signs to their losses.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
        In the order of the codebook's rows. Losses and distances are negated.

    See Also
    --------
    couple : The same step for probabilities.

    References
    ----------
    Allwein, Schapire and Singer (2000). Reducing multiclass to binary: a unifying approach for
    margin classifiers. Journal of Machine Learning Research 1, 113-141.

    Escalera, Pujol and Radeva (2010). On the decoding process in ternary error-correcting output
    codes. IEEE Transactions on Pattern Analysis and Machine Intelligence 32(1), 120-134.

    Platt, Cristianini and Shawe-Taylor (2000). Large margin DAGs for multiclass classification.
    Advances in Neural Information Processing Systems 12, 547-553.

    Examples
    --------
    >>> decode([[0.8, -0.3, -1.5]], "ovo", method="hamming").tolist()
    [[-1.5, -2.5, -0.5]]
    """
    scores = _as_scores(scores)
    n_rows, n_columns = scores.shape
    code = as_codebook(codebook, n_columns, two_sided=False).splits
    decoder = Decoder(code, method, loss)
    results = np.empty((n_rows, code.n_classes))
    step = max(32, _BLOCK_CELLS // max(n_columns, code.n_classes))
    for start in range(0, n_rows, step):
        block = scores[start : start + step]
        if np.isnan(block.min()):
            row, column = np.argwhere(np.isnan(block))[0]
            raise ValueError(f"scores has NaN in row {start + row}, column {column}.")
        results[start : start + step] = decoder(block)
    return results


def _as_scores(scores: Any) -> Array:
    try:
        array = np.asarray(scores)
        if array.dtype.kind in "bc":
            raise TypeError(f"got {array.dtype}; give labels as -1 and +1")
        array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"scores must be a dense table of real numbers: {error}.") from error
    if array.ndim != 2:
        raise ValueError(
            f"scores must have shape (n_rows, n_columns), not {array.shape}. Use "
            "scores.reshape(1, -1) for a single row, or scores.reshape(-1, 1) for a single column."
        )
    return array
