"""`Decoder` on tensors. Scores are finite, and (columns, rows); results are (classes, rows)."""

from typing import Any

import numpy as np

from polytomy._types import Array
from polytomy.codebooks import CodeMatrix
from polytomy.codebooks.graph import class_totals, tally
from polytomy.decoding import losses, rules
from polytomy.decoding.dag import Dag
from polytomy.decoding.decoder import Decoder
from polytomy.decoding.losses import LOSSES, Loss
from polytomy.decoding.voting import tie_break
from polytomy.tensors import ExportError, constant
from polytomy.tensors.operations import runs


def decode(decoder: Decoder, scores: Any) -> Any:
    code, method = decoder.code, decoder.method
    if method in ("vote", "dag") and code.is_one_vs_one:
        return _vote(code, scores) if method == "vote" else _dag(code, scores)
    if method in ("argmax", "vote", "dag"):
        return _argmax(code, scores)
    if method == "euclidean":
        squares = code.row_sizes - 2 * tally(code, scores) + np.square(scores).sum(axis=0)
        return -np.sqrt(np.maximum(squares, 0))
    return _least_loss(decoder, scores)


def _traceable_loss(decoder: Decoder) -> Loss:
    """A user's own loss goes into the graph too, if it is made of NumPy's elementwise functions."""
    if decoder.loss in LOSSES.values() or not callable(loss := decoder.given_loss):
        return decoder.loss
    probe = constant(np.zeros((1, 1)))
    try:
        if not isinstance(loss(probe), type(probe)):
            raise TypeError("its result doesn't follow from its argument by NumPy's functions")
    except (TypeError, ValueError, AttributeError) as error:
        raise ExportError(f"its loss function can't be written in ONNX: {error}") from error
    return loss


def _argmax(code: CodeMatrix, scores: Any) -> Any:
    if code.singles is None:
        return tally(code, scores) / max(code.n_columns, 1)
    return rules.argmax(code)(scores)


def _vote(code: CodeMatrix, scores: Any) -> Any:
    votes = tally(code, np.sign(scores), scale=0.5) + code.row_sizes / 2
    return votes + tie_break(tally(code, scores))


def _dag(code: CodeMatrix, scores: Any) -> Any:
    """The survivors are the classes from `first` on. One that drops out scores no more."""
    classes = np.arange(code.n_classes)[:, None]
    first, results = (0 * scores[:1]).astype(np.int64), 0
    for number, (columns, signs) in enumerate(Dag(code)._rounds):
        played = np.take_along_axis(scores, constant(columns.astype(np.int64))[first], axis=0)
        lead = played * constant(signs.astype(np.float64))[first]
        first = first + (lead < 0)
        survives = (classes >= first) & (classes < first + (code.n_classes - 1 - number))
        results = results + survives.astype(np.float64)
    return results + ((classes == first + 1) & (lead == 0))  # a drawn final is a tie


def _least_loss(decoder: Decoder, scores: Any) -> Any:
    code, loss = decoder.code, _traceable_loss(decoder)
    rounded, for_zeros, divisors = rules.loss_terms(code, loss, decoder.method, decoder.kind)
    totals = class_totals(code, *(rounded(u).astype(np.float64) for u in (scores, -scores)))
    totals = (totals + for_zeros) / -divisors
    if loss is not losses.exponential:
        return totals
    is_too_large = totals < -np.exp(rules.LOG_LIMIT)
    return np.where(is_too_large, _in_log_space(code, scores, divisors), totals)


def _in_log_space(code: CodeMatrix, scores: Any, divisors: Array) -> Any:
    """Exponential losses that grow with their logarithm, past the limit."""
    plus, minus = (np.nonzero(sides) for sides in code.sides)
    classes, places = np.append(plus[0], minus[0]), np.append(plus[1], minus[1] + code.n_columns)
    counts = np.bincount(classes, minlength=code.n_classes)
    entries = runs(counts, int(counts.max()))[0]
    exponents = np.concatenate([-scores, scores])[places[np.argsort(classes)][entries]]
    exponents = exponents + np.where(entries < 0, -1e300, 0)[..., None]
    top = exponents.max(axis=0)
    logs = top + np.log(np.exp(exponents - top).sum(axis=0)) - np.log(2 * divisors)
    excess = np.maximum(logs - rules.LOG_LIMIT, 0)
    return -np.exp(np.minimum(logs, rules.LOG_LIMIT)) * (1 + excess)
