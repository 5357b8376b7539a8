"""Local search that pushes the closest rows of a code apart."""

import math

import numpy as np

from polytomy._types import Array

# The search lowers the sum of exp(_STEEPNESS * u.v) over all pairs of rows u, v: a smooth stand-in
# for the largest product, which is the smallest distance.
_STEEPNESS = 0.5


class TabuSearch:
    """It changes one entry at a time, and only so that the code stays valid.

    Without `zeros` it only flips signs. With them it also moves zeros, and may fill a few.
    """

    def __init__(self, matrix: Array, *, zeros: bool) -> None:
        self.zeros = zeros
        self.matrix = np.ascontiguousarray(matrix)
        self.signs = self.matrix.astype(np.float32)
        self.support = np.abs(self.signs)
        self.products = self.signs @ self.signs.T
        np.fill_diagonal(self.products, -np.inf)
        self.columns = {_key(column) for column in self.matrix.T}
        self.spare_signs = min(len(matrix), 6)  # the smallest codes need fewer zeros than half
        self.free_at = np.zeros(matrix.shape, dtype=np.int32)  # the step when an entry may change

    def run(self, rng: np.random.Generator) -> Array:
        g, length = self.matrix.shape
        # A close pair needs about sqrt(length) changes. Zeros give more options to try.
        n_steps = int(8 * math.sqrt(length)) + min(g, 200) + (170 if self.zeros else 20)
        best, lowest = self.matrix, np.inf
        for step, pause in enumerate(rng.integers(3, 10, n_steps).tolist()):
            nearest = self.products.max(axis=1)
            highest = float(nearest.max())
            if highest < lowest:
                best, lowest = self.matrix.copy(), highest
            rows = (nearest == highest).nonzero()[0][:16]
            self._move(rows, highest, step, pause)
        return best

    def _move(self, rows: Array, highest: float, step: int, pause: int) -> None:
        """Make the best valid change in these rows, even if it is for the worse."""
        changes, costs = self._options(rows, highest)
        costs[:, self.free_at[rows] > step] = np.inf
        for _ in range(8):
            option = np.unravel_index(costs.argmin(), costs.shape)
            if costs[option] == np.inf:
                return
            costs[option] = np.inf
            row, column = int(rows[option[1]]), int(option[2])
            self.free_at[row, column] = step + pause
            if self._try(row, column, int(changes[option])):
                return

    def _options(self, rows: Array, highest: float) -> tuple[Array, Array]:
        """What could be added to each entry, and the cost of that: (options, rows, columns)."""
        weights = np.exp(np.maximum(_STEEPNESS * (self.products[rows] - highest), -30))
        signs, pull = self.signs[rows], weights @ self.signs
        if not self.zeros:
            changes = -2 * signs[None]
            return changes, changes * pull
        is_zero = signs == 0
        changes = np.stack([is_zero - 2 * signs, -signs - is_zero])
        steps = _STEEPNESS * changes
        costs = np.sinh(steps) * pull + (np.cosh(steps) - 1) * (weights @ self.support)
        if self.spare_signs == 0:
            costs[:, is_zero] = np.inf
        return changes, costs

    def _try(self, row: int, column: int, change: int) -> bool:
        old = self.matrix[:, column]
        new = old.copy()
        new[row] += change
        key = _key(new)
        if key in self.columns or b"\x01" not in key or b"\xff" not in key:
            return False  # repeated, or one-sided
        products = self.products[row] + change * self.signs[:, column]
        added = abs(int(new[row])) - abs(int(old[row]))
        if (products == self.support @ self.support[row] + added * self.support[:, column]).any():
            return False  # two rows would agree wherever both have a sign
        self.columns ^= {_key(old), key}
        self.spare_signs -= added
        self.products[row] = self.products[:, row] = products
        self.matrix[row, column] = self.signs[row, column] = new[row]
        self.support[row, column] += added
        return True


def _key(column: Array) -> bytes:
    """The same for a column and its mirror image."""
    return min(column.tobytes(), (-column).tobytes())
