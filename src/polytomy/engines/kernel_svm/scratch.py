"""Working memory that outlives one problem."""

import threading
from typing import Any

import numpy as np

from polytomy._compiled import aligned
from polytomy._types import Array
from polytomy.engines.kernel_svm import loops


class Scratch(threading.local):
    """Buffers, separate for each thread. Reusing them saves the page faults of fresh memory."""

    def __init__(self) -> None:
        self._buffers: dict[str, Array] = {}

    def get(self, name: str, size: int, dtype: Any) -> Array:
        n_bytes = size * np.dtype(dtype).itemsize
        if name not in self._buffers or len(self._buffers[name]) < n_bytes:
            self._buffers[name] = aligned((n_bytes + n_bytes // 4,), np.uint8)
        return self._buffers[name][:n_bytes].view(dtype)

    def for_smo(self, n_points: int, factors: Array) -> loops.Scratch:
        height, dtype = 5 + factors.shape[1], factors.dtype
        width = (n_points // loops.LANES + 1) * loops.LANES
        work = self.get("work", height * width, dtype).reshape(height, width)
        return work, self.get("kernel rows", n_points * width, dtype), np.empty(width, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()
