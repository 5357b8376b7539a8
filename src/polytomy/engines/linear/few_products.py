"""Products of a dense X with only a few vectors.

BLAS would first repack X, which takes as long as some 20 vectors do. These loops read it in place,
four rows for two vectors at a time, which keeps the sums in registers. At an edge, a row or a
vector is simply taken again.
"""

from polytomy._compiled import compiled, like
from polytomy._types import Array


@compiled
def forward(X: Array, first: int, stop: int, w: Array, z: Array) -> None:
    """z[:, first:stop] = w @ X[first:stop].T"""
    for t in range(first, stop, 4):
        t1, t2, t3 = min(t + 1, stop - 1), min(t + 2, stop - 1), min(t + 3, stop - 1)
        x0, x1, x2, x3 = X[t], X[t1], X[t2], X[t3]
        for p in range(0, len(w), 2):
            q = min(p + 1, len(w) - 1)
            u, v = w[p], w[q]
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = like(z, 0)
            for k in range(len(u)):
                u0, v0 = u0 + u[k] * x0[k], v0 + v[k] * x0[k]
                u1, v1 = u1 + u[k] * x1[k], v1 + v[k] * x1[k]
                u2, v2 = u2 + u[k] * x2[k], v2 + v[k] * x2[k]
                u3, v3 = u3 + u[k] * x3[k], v3 + v[k] * x3[k]
            z[p, t], z[p, t1], z[p, t2], z[p, t3] = u0, u1, u2, u3
            z[q, t], z[q, t1], z[q, t2], z[q, t3] = v0, v1, v2, v3


@compiled
def _four(values: Array, t: int, stop: int) -> tuple[float, float, float, float]:
    zero = like(values, 0)
    return (
        values[t],
        values[t + 1] if t + 1 < stop else zero,
        values[t + 2] if t + 2 < stop else zero,
        values[t + 3] if t + 3 < stop else zero,
    )


@compiled
def backward(X: Array, first: int, stop: int, r: Array, total: Array) -> None:
    """total[: len(r)] += r[:, first:stop] @ X[first:stop]. `total` has a spare row."""
    for t in range(first, stop, 4):
        t1, t2, t3 = min(t + 1, stop - 1), min(t + 2, stop - 1), min(t + 3, stop - 1)
        x0, x1, x2, x3 = X[t], X[t1], X[t2], X[t3]
        for p in range(0, len(r), 2):
            u0, u1, u2, u3 = _four(r[p], t, stop)
            v0, v1, v2, v3 = _four(r[min(p + 1, len(r) - 1)], t, stop)
            u, v = total[p], total[p + 1]
            for k in range(len(u)):
                a, b, c, d = x0[k], x1[k], x2[k], x3[k]
                u[k] += u0 * a + u1 * b + u2 * c + u3 * d
                v[k] += v0 * a + v1 * b + v2 * c + v3 * d


@compiled
def there_and_back(
    X: Array, span: slice, w: Array, weights: Array, out: tuple[Array, Array, Array]
) -> None:
    """`out` is z, z * weights and that times X. Each row is read again while it is in the cache."""
    z, weighted, total = out
    for first in range(span.start, span.stop, 8):
        stop = min(first + 8, span.stop)
        forward(X, first, stop, w, z)
        for p in range(len(w)):
            for t in range(first, stop):
                weighted[p, t] = z[p, t] * weights[p, t]
        backward(X, first, stop, weighted, total)
