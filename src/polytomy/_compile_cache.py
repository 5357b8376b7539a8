"""Numba's disk cache, changed so that any trouble with it costs only a compilation.

Numba raises for a damaged index and for a failed write. It also runs whatever machine code the
index points to, which after a power cut or a failed write may be garbled or another function's.
"""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class _CheckedFiles:
    """Stores each entry with a checksum, and with the signature and source that it is for."""

    def __init__(self, files: Any) -> None:
        self._files, self._source = files, files._source_stamp
        self.flush = files.flush

    def save(self, key: Any, code: Any) -> None:
        data = dumps((key, self._source, code))
        self._files.save(key, (zlib.crc32(data), data))

    def load(self, key: Any) -> Any:
        checksum, data = self._files.load(key) or (None, b"")
        if checksum != zlib.crc32(data):
            return None
        *made_for, code = pickle.loads(data)
        return code if made_for == [key, self._source] else None


class _ForgivingCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # bad bytes can surface as almost any error
            with suppress(OSError):
                self.flush()  # an empty index, to which the next save can add
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(sig, data)


def cached_on_disk(kernel: Any) -> Any:
    """What `cache=True` does to a kernel, where that is possible."""
    # No folder is writable; or Numba has changed these classes, or has been told not to compile.
    with suppress(RuntimeError, OSError, AttributeError):
        kernel._cache = _ForgivingCache(kernel.py_func)
    return kernel
