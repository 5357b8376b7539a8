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
            self._buffers[name] = aligned((n_bytes + min(n_bytes // 4, 2**22),), np.uint8)
        return self._buffers[name][:n_bytes].view(dtype)

    def for_smo(self, n_points: int, gram: loops.Gram, *, keeps_rows: bool) -> loops.Buffers:
        height, dtype = 5 + gram.factors.shape[1], gram.values.dtype
        width = (n_points // loops.LANES + 1) * loops.LANES
        return loops.Buffers(
            vectors=self.get("vectors", height * width, dtype).reshape(height, width),
            rows=self.get("kernel rows", n_points * width * keeps_rows, dtype),
            places=np.empty(width, np.int64),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()
