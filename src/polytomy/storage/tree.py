"""A model as a JSON tree, with its arrays and other libraries' objects set aside.

A node is a JSON value, a list of nodes, or an object whose "type" says how to rebuild it from the
nodes in its "fields". Arrays and foreign objects are leaves that point into the archive.
"""

import copy
import math
from collections.abc import Iterable
from dataclasses import is_dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any
from zipfile import ZipFile

import numpy as np

from polytomy._checks import expect
from polytomy._sklearn import is_replaced, unpatched
from polytomy.storage import catalog, format_1
from polytomy.storage.archive import PLAIN_KINDS, ArchiveReader, add_array
from polytomy.storage.values import is_vocabulary


class TreeWriter:
    """Writes arrays as it meets them, and collects in `foreign` what only skops can store."""

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.foreign: list[Any] = []

    def encode(self, value: Any) -> Any:
        if _is_json_scalar(value):
            return value
        if type(value) is list:
            return [self.encode(item) for item in value]
        if type(value) in (np.ndarray, np.memmap) and value.dtype.kind in PLAIN_KINDS:
            return {"type": "array", "member": add_array(self.archive, value)}
        if (stock := unpatched(value)) is not None:
            value = stock
        if name := catalog.name_of(value):
            return {"type": name, "fields": self._encode_each(catalog.codec(name).split(value))}
        return self._encode_foreign(value)

    def _encode_each(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in fields.items()}

    def _encode_foreign(self, value: Any) -> dict[str, Any]:
        """skops gets the object without the attributes that hold our parts, which we must check."""
        if is_dataclass(value) and type(value).__module__.startswith("polytomy."):
            raise TypeError(f"Can't save a {type(value).__name__}: the format has no such part.")
        if _is_pybind(value):
            raise TypeError(
                f"Can't save this model: it holds a compiled {type(value).__module__} object, "
                "which only pickle can store. If you use patch_sklearn, fit it without."
            )
        ours = {name: item for name, item in _attributes(value).items() if _needs_us(item, set())}
        if ours:
            value = copy.copy(value)
            for name in ours:
                del vars(value)[name]
        self.foreign.append(value)
        index = len(self.foreign) - 1
        return {"type": "foreign", "index": index, "fields": self._encode_each(ours)}


class TreeReader:
    def __init__(self, archive: ArchiveReader, foreign: list[Any], file_format: int) -> None:
        self.archive, self.file_format = archive, file_format
        self.foreign = dict(enumerate(foreign))

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if node["type"] == "array":
            return self.archive.read_array(node["member"])
        fields = {name: self.decode(value) for name, value in node["fields"].items()}
        if node["type"] == "foreign":
            holder = self.foreign.pop(node["index"])
            expect(_is_plain_instance(holder) or not fields, "holder of polytomy's parts")
            _attributes(holder).update(fields)
            return holder
        name = node["type"]
        if self.file_format == 1:
            name, fields = format_1.upgrade(name, fields)
        return catalog.codec(name).build(fields)


def _is_json_scalar(value: Any) -> bool:
    is_finite_float = type(value) is float and math.isfinite(value)
    return is_finite_float or value is None or type(value) in (bool, int, str)


def _is_plain_instance(value: Any) -> bool:
    """Not a class, function or module: their attributes belong to the whole process."""
    is_shared = isinstance(value, type | FunctionType | MethodType | ModuleType | np.ufunc)
    return hasattr(value, "__dict__") and not is_shared


def _is_pybind(value: Any) -> bool:
    """skops would abort the process on reading one back."""
    return type(type(value)).__name__ == "pybind11_type"


def _attributes(value: Any) -> dict[str, Any]:
    return vars(value) if _is_plain_instance(value) else {}


def _needs_us(value: Any, seen: set[int]) -> bool:
    """Whether a value is or contains one of our parts, or something that skops handles badly."""
    if _is_json_scalar(value) or id(value) in seen:
        return False
    seen.add(id(value))
    if catalog.is_ours(value) or is_vocabulary(value):  # skops is slow at those
        return True
    if isinstance(value, np.memmap) or is_replaced(type(value)) or _is_pybind(value):
        return True
    return any(_needs_us(item, seen) for item in _contents(value))


def _contents(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray):
        return np.asarray(value).flat if value.dtype == object else ()
    return _attributes(value).values()
