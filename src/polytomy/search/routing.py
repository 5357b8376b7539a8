"""Which of a search's candidates can share their work, and why the others can't."""

from functools import partial
from typing import Any

from polytomy import _sklearn
from polytomy._threads import Memo
from polytomy.engines import choose_engine
from polytomy.engines.pipeline.split import is_pipeline, last_step
from polytomy.engines.problems import with_setting
from polytomy.estimators import (
    CodebookClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)
from polytomy.estimators.reduction import Reduction
from polytomy.search import bare, folds
from polytomy.search.candidates import Candidate, Family, Member, Sorter, key_of

_CLASSIFIERS = CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier


def obstacle(model: Any, setting: dict[str, Any]) -> str | None:
    """Why a candidate can't share its work, as far as that shows without the data."""
    last = last_step(model)
    is_ours = isinstance(last, Reduction)
    if is_ours and type(last) not in _CLASSIFIERS:
        return f"it is a {type(last).__name__}, whose fits share only their own work"
    if cause := None if is_ours else bare.obstacle(last):
        return cause
    learner = with_setting(last._learner if is_ours else last, setting)
    if is_ours and last.engine == "generic":
        return choose_engine(learner, "generic", {}).cause
    if is_pipeline(learner):
        return "its binary learner is a Pipeline (put the steps in front of the classifier)"
    if _sklearn.has_callbacks(model):
        return "it has callbacks (leave out set_callbacks)"
    if folds.has_steps(model) and _sklearn.is_pairwise(learner):
        return "its earlier steps compute a kernel (give that to the search as X)"
    return choose_engine(learner, "auto", {}).cause


class Routing:
    def __init__(self, estimator: Any) -> None:
        self.sorter, self._obstacles = Sorter(estimator), Memo()
        self.engines: set[str] = set()  # those that have run
        self.reasons: dict[str, None] = {}

    def shared_families(self, candidates: dict[int, Candidate]) -> list[Family]:
        """With only the members that can share their work."""
        families = (
            family._replace(members=[m for m in family.members if self._shares(family, m)])
            for family in self.sorter.families(candidates)
        )
        return [family for family in families if family.members]

    def _shares(self, family: Family, member: Member) -> bool:
        for setting in [{name: value} for name, value in member.setting.items()] or [{}]:
            find = partial(obstacle, family.model, setting)
            if cause := self._obstacles.get((family.key, key_of(setting)), find):
                self.reasons[cause] = None
                return False
        return True

    def note(self, error: Exception) -> None:
        self.reasons[str(error).partition("\n")[0].removesuffix(".")] = None
