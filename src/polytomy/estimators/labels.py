"""Reading y and the weights."""

from dataclasses import dataclass
from enum import Enum
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel

from polytomy._checks import listing
from polytomy._types import Array
from polytomy.codebooks.labels import is_missing

COLLECTIONS = list, tuple, set, frozenset, np.ndarray  # what may hold one row's tags


@dataclass(frozen=True)
class Labels:
    classes: Array  # sorted
    numbers: Array  # each row's place in `classes`
    order: list[Any] | None  # the classes' own order, if y is an ordered categorical


def read_labels(y: Any) -> Labels:
    values = _as_vector(y)
    if values.dtype == object:  # sorting every row's text would take longer than some fits
        distinct = set(values)
        _check_objects(distinct)
        classes = np.array(sorted(distinct), dtype=object)
        numbers = class_numbers(values, classes)
    else:
        classes, numbers = np.unique(values, return_inverse=True)
    if classes.dtype.kind not in "biuU":
        check_classification_targets(classes.repeat(3))  # thrice, or it warns of unique labels
    return Labels(classes, numbers, category_order(y, classes))


def _check_objects(labels: set[Any]) -> None:
    if any(is_missing(label) for label in labels):
        raise ValueError("y contains NaN or another missing label. Drop those rows.")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(f"y mixes text and other labels: {listing(labels)}.")
    if any(getattr(label, "tzinfo", None) for label in labels):
        raise ValueError("y holds times with a time zone. Convert them to text, or remove it.")
    if others := [item for item in labels if not isinstance(item, str | bytes | Number | np.bool_)]:
        label = min(others, key=repr)
        way = "label.name" if isinstance(label, Enum) else "str(label)"
        raise ValueError(
            f"Unknown label type: y holds {type(label).__name__} objects, such as {label!r:.60}. "
            f"Give each label or tag as text or as an integer, for example as {way}."
        )


def holds_tags(y: Any) -> bool:
    """Whether y gives each row a list or a set of labels.

    Plain lists of one length keep scikit-learn's meanings: a column of labels if the length is 1,
    and an indicator matrix if they hold only 0, 1 and -1.
    """
    if isinstance(y, list | tuple):
        return _has_collections(y) and not _is_matrix(y)
    shape = getattr(y, "shape", ())
    if sparse.issparse(y) or not (len(shape) == 1 or shape[1:] == (1,)):
        return False
    values = np.asarray(y[:, 0] if hasattr(y, "iter_columns") else y).ravel()
    return values.dtype == object and _has_collections(values)


def _has_collections(cells: Any) -> bool:
    return any(issubclass(kind, COLLECTIONS) for kind in set(map(type, cells)))


def _is_matrix(rows: Any) -> bool:
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return False
    width = len(rows[0])
    if not width or any(len(row) != width for row in rows):
        return False
    values = chain.from_iterable(rows)
    return width == 1 or all(np.isscalar(value) and value in (0, 1, -1) for value in values)


def _as_vector(y: Any) -> Array:
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    if holds_tags(y):
        raise ValueError(
            "y should be a 1d array of labels, but it is multilabel, with a list or set of tags "
            "for each row. Use OneVsRestClassifier."
        )
    if isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuUOT":
        return y.astype(object) if y.dtype.kind == "T" else y
    if isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1:
        return np.fromiter(y, dtype=object)  # NumPy would turn a NaN among text into "nan"
    if len(getattr(y, "shape", ())) == 1 and np.asarray(y).dtype.kind in "biuO":
        return np.asarray(y)
    if is_multilabel(y):
        raise ValueError(
            "y should be a 1d array of labels, but it is a multilabel indicator matrix, which "
            "only one-vs-rest's fit can take."
        )
    shape = np.asarray(y).shape
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array of labels, but its shape is {shape}. Multioutput target "
            "data is not supported with label binarization: fit one model for each column."
        )
    values = column_or_1d(y, warn=True)
    if values.dtype.kind == "f":
        check_array(values, ensure_2d=False, input_name="y")
    return values


def category_order(y: Any, classes: Array) -> list[Any] | None:
    dtype = next(iter(y.dtypes)) if hasattr(y, "columns") else getattr(y, "dtype", None)
    if not (getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"):  # pandas; polars
        return None
    seen = set(classes.tolist())
    return [label for label in dtype.categories if label in seen]  # type: ignore[union-attr]


def class_numbers(y: Any, classes: Array, what: str = "y") -> Array:
    """Each label's place in `classes`."""
    places = {label: number for number, label in enumerate(classes.tolist())}
    labels = _as_vector(y).tolist()
    try:
        return np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
    except KeyError:
        unknown = dict.fromkeys(label for label in labels if label not in places)
        raise ValueError(
            f"{what} contains {listing(unknown)}, but the classes are {listing(classes)}."
        ) from None


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if np.any(weights < 0):
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    return weights


def apply_class_weight(class_weight: Any, labels: Labels, weights: Array | None) -> Array | None:
    """Each row's own weight times its class's."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, dict):
        factors = listed_factors(class_weight, labels.classes)
    else:
        check_is_balanced(class_weight)
        totals = np.bincount(labels.numbers, weights, minlength=len(labels.classes))
        share = totals.sum() / max(int(np.count_nonzero(totals)), 1)
        factors = np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)
    return factors[labels.numbers] * (1.0 if weights is None else weights)


def check_is_balanced(class_weight: Any) -> None:
    if not (isinstance(class_weight, str) and class_weight == "balanced"):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r}.")


def listed_values(name: str, values: dict[Any, Any], classes: Array, default: float) -> list[Any]:
    """A parameter's value for each class."""
    known = set(classes.tolist())
    unknown = [label for label in values if label not in known]
    # A dict that covers every class may name others too: a cross-validation fold can lack some.
    if unknown and not known <= values.keys():
        raise ValueError(
            f"{name} names {listing(unknown)}, but the classes are {listing(classes)}."
        )
    return [values.get(label, default) for label in classes.tolist()]


def listed_factors(class_weight: dict[Any, float], classes: Array) -> Array:
    factors = np.array(listed_values("class_weight", class_weight, classes, 1.0), dtype=float)
    if not np.all(np.isfinite(factors) & (factors >= 0)):
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    return factors
