"""Codecs for the values that parameters and fitted parts are made of."""

import datetime
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from polytomy._checks import expect, expect_array
from polytomy._extras import require
from polytomy._types import Array
from polytomy.storage.archive import PLAIN_KINDS

Fields = dict[str, Any]


class Codec(NamedTuple):
    """How one kind of value comes apart into simpler ones, and goes together again."""

    fits: Callable[[Any], bool]
    split: Callable[[Any], Fields]
    build: Callable[[Fields], Any]


def _exactly(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is kind


def _collection(kind: type) -> Codec:
    return Codec(_exactly(kind), lambda value: {"items": list(value)}, lambda f: kind(_items(f)))


def _items(fields: Fields, name: str = "items") -> list[Any]:
    """Anything but a list, such as a range, could stand for more items than the file holds."""
    expect(type(fields[name]) is list, "collection")
    return fields[name]


def _written(kind: type, write: Callable[[Any], str], parse: Callable[[str], Any]) -> Codec:
    return Codec(_exactly(kind), lambda value: {"text": write(value)}, lambda f: parse(f["text"]))


def _is_object_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype == object


def _object_array(items: list[Any], shape: Any) -> Array:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _is_text_array(value: Any) -> bool:
    return _is_object_array(value) and all(type(item) in (str, np.str_) for item in value.flat)


def _split_text(texts: Array) -> Fields:
    utf8 = "".join(texts.flat).encode(errors="surrogatepass")
    lengths = np.fromiter(map(len, texts.flat), dtype=np.int64, count=texts.size)
    return {"utf8": np.frombuffer(utf8, np.uint8), "lengths": lengths, "shape": list(texts.shape)}


def _build_text(fields: Fields) -> Array:
    text, lengths = fields["utf8"].tobytes().decode(errors="surrogatepass"), fields["lengths"]
    expect_array(lengths, "text", (None,), "i")
    expect(np.all((lengths >= 0) & (lengths <= len(text))) and lengths.sum() == len(text), "text")
    bounds = pairwise([0, *lengths.cumsum().tolist()])
    return _object_array([text[start:stop] for start, stop in bounds], fields["shape"])


def is_vocabulary(value: Any) -> bool:
    """A long dict from terms to their numbers, which is better stored as two arrays."""
    return (
        type(value) is dict
        and len(value) > 100
        and all(type(term) in (str, np.str_) for term in value)
        and all(map(_fits_int64, value.values()))
    )


def _fits_int64(number: Any) -> bool:
    is_integer = type(number) is int or isinstance(number, np.integer)
    return is_integer and -(2**63) <= int(number) < 2**63


def _split_vocabulary(vocabulary: dict[str, int]) -> Fields:
    numbers = np.fromiter(vocabulary.values(), dtype=np.int64)
    return {"terms": _object_array(list(vocabulary), -1), "numbers": numbers}


def _build_vocabulary(fields: Fields) -> dict[str, int]:
    expect_array(fields["terms"], "vocabulary", (None,), "O")
    expect_array(fields["numbers"], "vocabulary", fields["terms"].shape, "i")
    return dict(zip(fields["terms"].tolist(), fields["numbers"].tolist(), strict=True))


def _compressed(kind: type) -> Codec:
    def split(matrix: Any) -> Fields:
        parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
        return {**parts, "shape": [int(length) for length in matrix.shape]}

    def build(fields: Fields) -> Any:
        for name, kinds in {"data": "biuf", "indices": "i", "indptr": "i"}.items():
            expect_array(fields[name], "sparse matrix", (None,), kinds)
        expect(fields["data"].dtype != np.float16, "sparse matrix")  # SciPy can't compute with it
        expect(max(fields["shape"]) <= np.iinfo(np.int32).max, "sparse matrix")
        matrix = kind((fields["data"], fields["indices"], fields["indptr"]), tuple(fields["shape"]))
        expect_array(matrix, "sparse matrix", (None, None), "biuf")
        return matrix

    return Codec(_exactly(kind), split, build)


def _build_random_state(fields: Fields) -> np.random.RandomState:
    _, key, position, *_ = fields["state"]
    expect_array(key, "random state", (624,), "u")
    expect(0 <= position <= len(key), "random state")  # NumPy would read past the key
    random_state = np.random.RandomState()
    random_state.set_state(fields["state"])
    return random_state


def _is_mersenne_twister(value: Any) -> bool:
    is_legacy = type(value) is np.random.RandomState
    return is_legacy and value.get_state(legacy=False)["bit_generator"] == "MT19937"


def _is_pandas(name: str) -> Callable[[Any], bool]:
    return lambda value: type(value).__name__ == name and type(value) is getattr(_pandas(), name)


def _pandas() -> Any:
    return require("pandas", extra="tables", purpose="A model that holds a pandas object")


def _split_labelled(table: Any) -> Fields:
    """Columns of several dtypes, and the levels of a MultiIndex, are lists of arrays."""
    is_mixed = table.ndim == 2 and len(set(table.dtypes)) > 1
    values = [column.to_numpy() for _, column in table.items()] if is_mixed else table.to_numpy()
    axes, names = zip(*map(_split_axis, table.axes), strict=True)
    title = {"name": table.name} if table.ndim == 1 else {}
    return {"values": values, "axes": list(axes), "names": list(names), **title}


def _split_axis(axis: Any) -> tuple[Any, Any]:
    if not isinstance(axis, _pandas().MultiIndex):
        return axis.to_numpy(), axis.name
    return [axis.get_level_values(k).to_numpy() for k in range(axis.nlevels)], list(axis.names)


def _build_axis(labels: Any, name: Any) -> Any:
    is_nested = type(labels) is list
    expect(all(map(_is_vector, labels if is_nested else [labels])), "index")
    if is_nested:
        return _pandas().MultiIndex.from_arrays(labels, names=name)
    return _pandas().Index(labels, name=name)


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 1


def _labelled(name: str) -> Codec:
    def build(fields: Fields) -> Any:
        named_axes = zip(_items(fields, "axes"), fields["names"], strict=True)
        values, axes = fields["values"], [_build_axis(*axis) for axis in named_axes]
        if name == "DataFrame" and type(values) is list:
            expect(all(map(_is_vector, values)), name)
            return _pandas().DataFrame(dict(enumerate(values)), axes[0]).set_axis(axes[1], axis=1)
        expect(isinstance(values, np.ndarray) and values.shape == tuple(map(len, axes)), name)
        title = {"name": fields["name"]} if "name" in fields else {}
        return getattr(_pandas(), name)(values, *axes, **title)

    return Codec(_is_pandas(name), _split_labelled, build)


def _build_masked(fields: Fields) -> Any:
    expect_array(fields["mask"], "masked array", fields["data"].shape, "b")
    return np.ma.MaskedArray(fields["data"], fields["mask"])


# The first codec that fits a value stores it. The names are part of the file format.
CODECS = {
    "float": _written(float, repr, float),  # JSON has no infinity and no NaN
    "date": _written(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime": _written(
        datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat
    ),
    "bytes": _written(bytes, bytes.hex, bytes.fromhex),
    "tuple": _collection(tuple),
    "set": _collection(set),
    "frozenset": _collection(frozenset),
    "vocabulary": Codec(is_vocabulary, _split_vocabulary, _build_vocabulary),
    "dict": Codec(
        _exactly(dict),
        lambda value: {"keys": list(value), "values": list(value.values())},
        lambda f: dict(zip(_items(f, "keys"), _items(f, "values"), strict=True)),
    ),
    "Bunch": Codec(
        _exactly(Bunch), lambda value: {"dict": dict(value)}, lambda f: Bunch(**f["dict"])
    ),
    "scalar": Codec(
        lambda value: isinstance(value, np.generic) and value.dtype.kind in PLAIN_KINDS,
        lambda value: {"array": np.asarray(value)},
        lambda f: f["array"].reshape(())[()],
    ),
    "text": Codec(_is_text_array, _split_text, _build_text),
    "objects": Codec(
        _is_object_array,
        lambda value: {"items": list(value.flat), "shape": list(value.shape)},
        lambda f: _object_array(_items(f), f["shape"]),
    ),
    "masked": Codec(
        _exactly(np.ma.MaskedArray),
        lambda value: {"data": value.data, "mask": np.ma.getmaskarray(value)},
        _build_masked,
    ),
    "csr_array": _compressed(sparse.csr_array),
    "csc_array": _compressed(sparse.csc_array),
    "csr_matrix": _compressed(sparse.csr_matrix),
    "csc_matrix": _compressed(sparse.csc_matrix),
    "DataFrame": _labelled("DataFrame"),
    "Series": _labelled("Series"),
    "RandomState": Codec(
        _is_mersenne_twister, lambda value: {"state": value.get_state()}, _build_random_state
    ),
    "path": Codec(
        lambda value: isinstance(value, PurePath),
        lambda value: {"text": value.as_posix()},
        lambda f: Path(f["text"]),
    ),
    # Making a Memory creates its folder, which loading must not do. Its location means the same.
    "Memory": Codec(
        _exactly(joblib.Memory),
        lambda value: {"location": value.location and str(value.location)},
        lambda f: f["location"],
    ),
}
