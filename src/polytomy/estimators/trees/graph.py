"""`TreeModels.scores` on tensors."""

from typing import Any

import numpy as np

from polytomy.decoding.beam_graph import label_scores
from polytomy.estimators.trees.models import TreeModels
from polytomy.tensors.operations import spread


def searched(models: TreeModels, column_scores: Any) -> tuple[Any, Any]:
    """From those of the nodes' models to the labels' scores, and which were reached. Rows last."""
    nodes, by_row = models.nodes, column_scores.T
    fitted = np.flatnonzero(nodes.constants == 0)
    node_scores = spread(by_row, fitted, len(nodes.constants), 0) + nodes.constant_scores
    scores, is_reached = label_scores(nodes.tree, node_scores, models.beam, nodes.has_probabilities)
    lowest = np.minimum(np.where(is_reached, scores, 0).min(axis=1), 0)[:, None]
    step = np.log1p(models.n_columns) if nodes.has_probabilities else 1.0
    return np.where(is_reached, scores, lowest * (1 + 1e-9) - step).T, is_reached.T
