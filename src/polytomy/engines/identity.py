"""Telling whether two learners would fit alike."""

import dis
import os
import pickle
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

# What Python keeps in a class for its own use.
_BOOKKEEPING = {
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}


def digest(value: Any) -> str | None:
    """A hash of all the state and code that a value can reach; None if some of it is hidden.

    It is the same in every process. An installed library's code is known by its name and version.
    The user's own is known by its bytecode, defaults, closures, and the global variables and class
    attributes that it can read, because any of those may have been edited since.
    """
    hasher = _Hasher()
    try:
        hasher.dump(value)
        return hasher.hash(sorted(hasher.versions))
    except Exception:  # an object that can't be pickled may raise anything
        return None


class _Hasher(NumpyHasher):
    """`joblib.hash`, which by itself knows a function or a class only by its name."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self.versions: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        parts = self._parts(value)
        # As a list's items, the parts may refer back to the value.
        return NotImplemented if parts is None else (list, (), None, iter(parts))

    def _parts(self, value: Any) -> list[Any] | None:
        """None for what pickle describes well enough."""
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            body = value.co_code, value.co_exceptiontable, value.co_names, value.co_consts
            return [*arguments, *body]
        if isinstance(value, ModuleType):
            self._require_installed(value.__name__)
            return [value.__name__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod):
            return [type(value), value.__func__]
        if type(value) is dict:
            return list(value.items())  # joblib sorts them, but a learner may read them in order
        if isinstance(value, frozenset):
            return [set(value)]  # joblib sorts only sets
        return None

    def _class_parts(self, kind: type) -> list[Any] | None:
        if self._is_installed(kind.__module__) and "<locals>" not in kind.__qualname__:
            return None
        members = {name: item for name, item in vars(kind).items() if name not in _BOOKKEEPING}
        return [kind.__qualname__, kind.__bases__, members]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        code, scope = function.__code__, function.__globals__
        parts = [function.__qualname__, function.__defaults__, function.__kwdefaults__]
        if self._is_installed(scope.get("__name__", "")):
            parts.append(scope["__name__"])
            if "<" not in code.co_qualname:  # neither a lambda nor made by another function
                return [*parts, code.co_qualname]
        else:
            parts.append(self._globals_read(code, scope))
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        return [*parts, code, closure, vars(function)]

    def _globals_read(self, code: CodeType, scope: dict[str, Any]) -> dict[str, Any]:
        values = {}
        for step in _instructions(code):
            if step.opname == "IMPORT_NAME":
                self._require_installed(step.argval)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                values[step.argval] = scope[step.argval]
        return values

    def save_global(self, value: Any, name: str | None = None, **options: Any) -> None:
        """Compiled and memoised functions pickle as their names."""
        module = pickle.whichmodule(value, name or value.__name__)  # type: ignore[attr-defined]
        self._require_installed(module)
        super().save_global(value, name, **options)

    def _require_installed(self, module: str) -> None:
        if not self._is_installed(module):
            raise pickle.PicklingError(f"The code of {module} may have changed.")

    def _is_installed(self, module: str) -> bool:
        """If it is, its version becomes part of the hash."""
        name = module.partition(".")[0]
        package = sys.modules.get(name)
        file = getattr(package, "__file__", None) or ""
        if name == "__main__":  # its file may be that of a launcher, such as a notebook's
            return False
        if name in sys.stdlib_module_names:
            self.versions.add(sys.version)
        elif name == "polytomy" or {"site-packages", "dist-packages"} & set(Path(file).parts):
            version = getattr(package, "__version__", None) or os.path.getmtime(file)
            self.versions.add(f"{name} {version}")
        else:
            return False
        return True


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
