"""A label tree's fit, seen by its nodes instead of its labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from polytomy._types import Array
from polytomy.codebooks import Codebook
from polytomy.engines import Targets
from polytomy.estimators import inspection
from polytomy.estimators.fitted import Fitted
from polytomy.estimators.task import Task
from polytomy.estimators.trees.models import NodeModels, TreeModels
from polytomy.estimators.trees.problems import indicator, label_places


@dataclass(frozen=True, eq=False)
class _NodeTask(Task):
    by_label: Task
    nodes: NodeModels

    def targets(self, y: Any, removed: Array | None = None) -> Targets:
        labels, code = (targets := self.all_targets(y)).labels, targets.code
        return Targets(labels, code.take_columns(self.columns))

    def all_targets(self, y: Any) -> Targets:
        targets = self.by_label.targets(y)
        code = self.nodes.tree.code(indicator(targets, targets.labels >= 0), roots_have_all=True)
        return Targets(np.arange(code.n_classes), code)

    def constant_scores(self) -> Array:
        return self.nodes.constant_scores

    def sides_have_meaning(self) -> bool:
        return True


def fit(fitted: Fitted) -> Fitted:
    """A fit whose columns are the nodes."""
    if not isinstance(fitted.models, TreeModels):
        return fitted
    nodes, task = fitted.models.nodes, fitted.task
    code = task.codebook.splits
    if code.n_columns > 1:
        code = nodes.tree.code(
            sparse.eye_array(code.n_classes, dtype=bool).tocsc()[:, task.columns]
        )
    codebook = Codebook.from_code_matrix(code, task.codebook.classes)
    node_task = _NodeTask(codebook, np.flatnonzero(nodes.constants == 0), task, nodes)
    return replace(
        fitted,
        task=node_task,
        models=nodes.models,
        calibrator=None,
        label_calibrator=None,
        f1_thresholds=None,
    )


def linear_terms(fitted: Fitted) -> tuple[Any, Array]:
    """Without the codebook, which is large."""
    if isinstance(fitted.models, TreeModels):
        return fitted.models.nodes.linear_terms()
    return inspection.linear_terms(fitted)


def taxonomy(fitted: Fitted) -> list[Any]:
    """Labels that have no node, as no row or every row had them, come last."""
    task, labels = fitted.task, fitted.task.codebook.classes.tolist()
    places = label_places(task.codebook, task.columns)
    others = [labels[place] for place in np.delete(np.arange(len(labels)), places)]
    if not isinstance(fitted.models, TreeModels):
        return others
    return fitted.models.nodes.tree.nested([labels[place] for place in places]) + others
