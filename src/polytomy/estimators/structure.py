"""How a task's columns become an engine's problems. The other structure is `trees/`."""

from typing import Any, ClassVar

from polytomy.engines import Choice, Problems, choose_engine
from polytomy.estimators.task import Supervision


class Structure:
    """The plain one, in which each column is a binary problem."""

    is_flat: ClassVar[bool] = True

    def choose_engine(
        self, learner: Any, wanted: str, fit_params: dict[str, Any], supervision: Supervision
    ) -> Choice:
        code, weights = supervision.targets.code, supervision.weights
        return choose_engine(learner, wanted, fit_params, code, weights)

    def arrange(self, problems: Problems, random_state: Any, n_jobs: int | None) -> Problems:
        """The columns' problems, as that engine takes them."""
        return problems

    @staticmethod
    def check_learner_decides(learner: Any) -> None:
        """For a multilabel task with no `threshold`, which leaves the decisions to the learner."""
