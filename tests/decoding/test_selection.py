"""Selecting labels from dense scores and from candidates, against a loop over the rows."""

import numpy as np
import pytest
from scipy import sparse

from polytomy.decoding import above, top_k, with_at_least


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_selection_equals_brute_force(is_sparse, seed):
    rng = np.random.default_rng(seed)
    dense, thresholds = rng.integers(-3, 3, (30, 7)).astype(float), rng.integers(-1, 3, 7)
    known = rng.random(dense.shape) < (0.4 if is_sparse else 1)
    scores = sparse.csr_array((dense[known], known.nonzero()), dense.shape) if is_sparse else dense
    labels, values = top_k(scores, 3)
    chosen = with_at_least(above(scores, thresholds), scores, 2).toarray()
    for row, own in enumerate(dense):
        order = sorted(np.flatnonzero(known[row]), key=lambda label: -own[label])
        assert labels[row].tolist() == [*order, -1, -1, -1][:3]
        assert values[row].tolist() == [*own[order], *[-np.inf] * 3][:3]
        passed = [label for label in order if own[label] > thresholds[label]]
        others = [label for label in order if label not in passed]
        expected = passed + others[: max(2 - len(passed), 0)]
        assert np.flatnonzero(chosen[row]).tolist() == sorted(expected)
