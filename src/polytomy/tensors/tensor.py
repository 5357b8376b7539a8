"""The `Tensor`, and the ONNX operator behind each of NumPy's functions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_END = np.iinfo(np.int64).max


class ExportError(ValueError):
    """A model that can't be exported exactly.

    Parameters
    ----------
    reason : str
        What stands in the way.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)


class Tensor(NDArrayOperatorsMixin):
    """The result of the operator `op` on tensors and constant arrays.

    >>> margins = Tensor("Input", [], np.float32)
    >>> loss = np.maximum(1 - margins, 0)
    >>> loss.op, loss.inputs[0].op, loss.dtype
    ('Max', 'Sub', dtype('float32'))
    """

    def __init__(self, op: str, inputs: Sequence[Any], dtype: Any, **attributes: Any) -> None:
        self.op, self.dtype, self.attributes = op, np.dtype(dtype), attributes
        self.inputs = [item if isinstance(item, Tensor) else np.asarray(item) for item in inputs]

    def apply(self, op: str, *others: Any, **attributes: Any) -> Any:
        """An operator that takes this tensor first, and keeps its dtype."""
        return Tensor(op, [self, *others], self.dtype, **attributes)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            raise ExportError(f"{ufunc.__name__} has no ONNX operator here")
        function, inputs = _UFUNCS[ufunc.__name__], tuple(_promoted(inputs))
        if not all(map(_is_transposed, inputs)):
            return function(*inputs)
        # Formulas have rows last and a graph has them first. Put off, most transposes cancel.
        return function(*(item.T for item in inputs[:: -1 if ufunc is np.matmul else 1])).T

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        if function.__name__ not in _FUNCTIONS:
            raise ExportError(f"{function.__name__} has no ONNX operator here")
        return _FUNCTIONS[function.__name__](*given, **options)

    def __bool__(self) -> bool:
        raise ExportError("a graph can't branch on the values in an array")

    def __iter__(self) -> Any:
        raise ExportError("a graph can't loop over the values in an array")

    def __getitem__(self, key: Any) -> Any:
        """Slices without a step, `None`, integers, and arrays of them on one axis at a time."""
        result, axis = self, 0
        for item in key if isinstance(key, tuple) else (key,):
            if item is None:
                result = result.apply("Unsqueeze", [axis])
            elif not isinstance(item, slice):
                places: Any = item if isinstance(item, Tensor) else np.asarray(item, np.int64)
                result = result.apply("Gather", places, axis=axis)
                axis += -1 if isinstance(item, Tensor) else places.ndim - 1  # a tensor comes last
            elif item != slice(None):
                stop = _END if item.stop is None else item.stop
                result = result.apply("Slice", [item.start or 0], [stop], [axis])
            axis += 1
        return result

    @property
    def T(self) -> Any:
        """Of a matrix."""
        return self.inputs[0] if self.op == "Transpose" else self.apply("Transpose")

    def reshape(self, *shape: int) -> Any:
        return self.apply("Reshape", shape)

    def astype(self, dtype: Any) -> Any:
        if self.op == "Transpose":
            return self.T.astype(dtype).T
        return self if self.dtype == dtype else Tensor("Cast", [self], dtype, to=np.dtype(dtype))

    def clip(self, low: Any, high: Any) -> Any:
        return self.apply("Clip", np.asarray(low, self.dtype), np.asarray(high, self.dtype))

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        return self.apply("ReduceSum", axes=[axis], keepdims=int(keepdims))

    def max(self, axis: int) -> Any:
        return self.apply("ReduceMax", axes=[axis], keepdims=0)

    def min(self, axis: int) -> Any:
        return self.apply("ReduceMin", axes=[axis], keepdims=0)

    def argmax(self, axis: int) -> Any:
        return Tensor("ArgMax", [self], np.int64, axis=axis, keepdims=0)

    def cumsum(self, axis: int) -> Any:
        return self.apply("CumSum", axis)


class Body(NamedTuple):
    """A branch or the body of a loop, from matrices to a matrix."""

    inputs: list[Tensor]
    output: Tensor


def constant(values: Any) -> Any:
    values = np.asarray(values)
    return Tensor("Identity", [values], values.dtype)


def largest(x: Any, k: int, axis: int) -> tuple[Any, Any]:
    """The k largest values and their places, in order. Of equal ones, the earlier comes first."""
    values = x.apply("TopK", [k], axis=axis)
    return values, Tensor("Places", [values], np.int64)


def _promoted(items: Sequence[Any]) -> list[Any]:
    """In one dtype, as ONNX asks, chosen as NumPy does."""
    items = [item if isinstance(item, Tensor | int | float) else np.asarray(item) for item in items]
    dtype = np.result_type(*(getattr(item, "dtype", item) for item in items))
    return [i.astype(dtype) if isinstance(i, Tensor) else np.asarray(i, dtype) for i in items]


def _is_transposed(item: Any) -> bool:
    """Whether its transpose is free, and broadcasts in the same way."""
    return item.op == "Transpose" if isinstance(item, Tensor) else item.ndim in (0, 2)


def _operator(op: str, dtype: Any = None) -> Callable[..., Any]:
    return lambda *inputs: Tensor(op, inputs, dtype or inputs[0].dtype)


def _add(a: Any, b: Any) -> Tensor:
    """A product of matrices and its bias are one operator."""
    if isinstance(a, Tensor) and a.op == "MatMul" and not isinstance(b, Tensor) and b.ndim < 3:
        return Tensor("Gemm", [*a.inputs, b], a.dtype)
    return Tensor("Add", [a, b], a.dtype)


def _where(condition: Tensor, yes: Any, no: Any) -> Tensor:
    yes, no = _promoted([yes, no])
    return Tensor("Where", [condition, yes, no], yes.dtype)


def _concatenate(items: Sequence[Any], axis: int = 0) -> Tensor:
    items = _promoted(items)
    return Tensor("Concat", items, items[0].dtype, axis=axis)


def _log_expit(x: Any) -> Any:
    return np.minimum(x, 0) - np.log1p(np.exp(-abs(x)))


_UFUNCS: dict[str, Callable[..., Any]] = {
    "absolute": _operator("Abs"),
    "add": _add,
    "bitwise_and": _operator("And"),
    "bitwise_or": _operator("Or"),
    "divide": _operator("Div"),
    "equal": _operator("Equal", bool),
    "exp": _operator("Exp"),
    "expit": lambda x: np.exp(_log_expit(x)),  # onnxruntime's Sigmoid loses small values
    "greater": _operator("Greater", bool),
    "greater_equal": _operator("GreaterOrEqual", bool),
    "invert": _operator("Not"),
    "isnan": _operator("IsNaN", bool),
    "less": _operator("Less", bool),
    "less_equal": _operator("LessOrEqual", bool),
    "log": _operator("Log"),
    "log1p": lambda x: np.log(1 + x),
    "log_expit": _log_expit,
    "logaddexp": lambda a, b: a - _log_expit(a - b),
    "matmul": _operator("MatMul"),
    "maximum": _operator("Max"),
    "minimum": _operator("Min"),
    "multiply": _operator("Mul"),
    "negative": _operator("Neg"),
    "power": _operator("Pow"),
    "rint": _operator("Round"),
    "sign": _operator("Sign"),
    "sqrt": _operator("Sqrt"),
    "square": lambda x: x * x,
    "subtract": _operator("Sub"),
    "tanh": _operator("Tanh"),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "clip": Tensor.clip,
    "concatenate": _concatenate,
    "take_along_axis": lambda x, places, axis: x.apply("GatherElements", places, axis=axis),
    "where": _where,
}
