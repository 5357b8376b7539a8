"""Class labels: checking a list of them, and matching one list to another."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from polytomy._checks import counted, listing
from polytomy._types import Array


def as_labels(classes: Any) -> Array:
    """A private copy of a list of distinct labels."""
    labels = np.array(classes)
    if labels.ndim != 1:
        raise ValueError(f"classes must be a flat list of labels, not {classes!r:.80}.")
    values = labels.tolist()
    _refuse_missing(classes, labels)
    if labels.dtype == object and not all(isinstance(value, Hashable) for value in values):
        raise ValueError(f"Each class label must be a single value, but got {classes!r:.80}.")
    if len(set(values)) < len(values):
        repeated = [value for value, count in Counter(values).items() if count > 1]
        raise ValueError(f"Each class must be given once. Repeated: {listing(repeated)}.")
    return labels


def number_labels(y: Any) -> tuple[Array, Array]:
    """The sorted classes of y, and each row's place among them."""
    labels = np.asarray(y)
    if labels.ndim != 1:
        raise ValueError(f"y must hold one label per row, but its shape is {labels.shape}.")
    _refuse_missing(y, labels)
    try:
        return np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y mixes labels that can't be sorted together: {error}") from error


def _refuse_missing(given: Any, labels: Array) -> None:
    # NumPy turns a NaN in a list of text into "nan", so a list is searched as it was given.
    if any(map(is_missing, given if isinstance(given, list | tuple) else labels)):
        raise ValueError("A class label is missing (None or NaN).")


def require_two_classes(count: int) -> None:
    if count < 2:
        given = counted(count, "class")
        raise ValueError(f"A codebook needs at least two classes, but got {given}.")


def positions(labels: Array, wanted: Array, *, source: str) -> Array:
    """Where each wanted label stands among a codebook's labels, which must be the same classes.

    A file can't say whether 7 is text or a number, so where only one of the lists is text, labels
    also match by how they are written, or by the number they spell.

    >>> positions(np.array(["10", "2"]), np.array([2, 10]), source="y").tolist()
    [1, 0]
    """
    if labels.dtype.kind == wanted.dtype.kind and labels.dtype.kind in "mM":
        unit = np.result_type(labels, wanted)  # one moment lists differently in different units
        labels, wanted = labels.astype(unit), wanted.astype(unit)
    have, want = labels.tolist(), wanted.tolist()
    keys: list[Callable[[Any], Hashable]] = [lambda label: label]
    if isinstance(have[0], str) != isinstance(want[0], str):
        keys += [str, _as_number]
    found = max((_look_up(have, want, key) for key in keys), key=lambda at: len(set(at) - {-1}))
    used = set(found)
    if -1 in used or not len(used) == len(have) == len(want):
        missing = [label for label, at in zip(want, found, strict=True) if at < 0]
        extra = [label for at, label in enumerate(have) if at not in used]
        raise ValueError(_mismatch(missing, extra, source))
    return np.array(found)


def _look_up(have: list[Any], want: list[Any], key: Callable[[Any], Hashable]) -> list[int]:
    """Each wanted label's position, or -1. No position is given out twice."""
    unused = {key(label): at for at, label in enumerate(have)}
    return [unused.pop(key(label), -1) for label in want]


def _mismatch(missing: list[Any], extra: list[Any], source: str) -> str:
    message = f"The codebook's classes don't match those of {source}."
    if missing:
        message += f" Not in the codebook: {listing(missing)}."
    if extra:
        message += f" Not in {source}: {listing(extra)}."
    if missing == list(range(len(extra))) and len(extra) > 2 and source == "y":
        message += (
            " Some tools, such as cross_val_predict, number the sorted classes. For those, pass "
            "the rows by position: codebook.reorder(sorted(codebook.classes)).matrix."
        )
    return message


def _as_number(label: Any) -> Hashable:
    try:
        return float(label)
    except (TypeError, ValueError):
        return label


def is_missing(label: Any) -> bool:
    same = label == label  # False for NaN; pandas.NA answers with itself
    return label is None or not (isinstance(same, bool | np.bool_) and same)
