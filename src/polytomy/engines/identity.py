"""Telling whether two learners would fit alike."""

from functools import partial
from types import CodeType, FunctionType
from typing import Any

import joblib

_DEEPEST = 30  # a function's closure may hold the function itself


def digest(value: Any) -> str:
    """A hash of parameters and code, which is the same in every process.

    `joblib.hash` alone knows a function or a class only by its name, so it would miss an edit in a
    notebook, and it refuses a lambda.
    """
    return joblib.hash(_describe(value, _DEEPEST), coerce_mmap=True)


def _describe(value: Any, depth: int) -> Any:
    parts: Any
    if depth == 0:
        return None
    if isinstance(value, type):
        is_editable = value.__module__ == "__main__"
        methods = [item for item in vars(value).values() if isinstance(item, FunctionType)]
        code = [method.__code__ for method in methods if is_editable]
        parts = value.__module__, value.__qualname__, code
    elif isinstance(value, FunctionType):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = value.__qualname__, value.__code__, value.__defaults__, closure
    elif isinstance(value, CodeType):
        parts = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif hasattr(value, "get_params"):
        parts = type(value), value.get_params(deep=False)
    elif type(value) in (dict, list, tuple):
        parts = value.items() if isinstance(value, dict) else value
    else:
        return repr(value) if isinstance(value, str) else value  # pickle notes which text is shared
    return [_describe(part, depth - 1) for part in parts]
