"""Running trials: together where candidates can share their work, and otherwise one by one."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from polytomy import _sklearn
from polytomy._progress import Advance, say
from polytomy._threads import Memo, ThreadPool
from polytomy._types import Array
from polytomy.engines import Job, choose_engine, run_tasks, with_cache
from polytomy.engines.column_warnings import report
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
from polytomy.search.folds import Pool
from polytomy.search.sharing import SharedTrials, paths_of
from polytomy.search.trials import Result, Setup, Split, Trial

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
    """Which of a search's candidates share their work, and why the others don't."""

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


class Evaluator:
    """It keeps its last pool of folds, with their products, in case the next trials need it too."""

    def __init__(
        self, setup: Setup, splits: list[Split], routing: Routing, advance: Advance
    ) -> None:
        self.setup, self.splits, self.routing, self.advance = setup, splits, routing, advance
        self.forget()

    def forget(self) -> None:
        self._last_key: Hashable = None
        self._last_pool: Pool | None = None

    def run(
        self, candidates: dict[int, Candidate], families: list[Family], trials: list[Trial]
    ) -> dict[Trial, Result]:
        """`families` are the candidates' `Routing.shared_families`."""
        wanted = set(trials)
        results: dict[Trial, Result] = {}
        for family, pool in self._pools(families, sorted({trial.split for trial in trials})):
            results |= self._together(family, pool, candidates, wanted)
        if rest := [trial for trial in trials if trial not in results]:
            job = _SingleTrials(self.setup, [(candidates[c], self.splits[s]) for c, s in rest])
            tasks, n_jobs = list(np.arange(len(rest))[:, None]), self.setup.schedule.n_jobs
            found = run_tasks(_SingleTrials.run, job, tasks, n_jobs, self.advance)
            results.update(zip(rest, found, strict=True))
            self.routing.engines.add("generic")
        return results

    def _pools(self, families: list[Family], splits: list[int]) -> Iterator[tuple[Family, Pool]]:
        """Families with the same earlier steps go together, so that those are fitted once."""
        by_steps: dict[Hashable, list[Family]] = {}
        for family in families:
            by_steps.setdefault(family.steps, []).append(family)
        for group in by_steps.values():
            if not folds.has_steps(group[0].model):
                for family in group:
                    yield from self._guarded(self._on_the_rows(family, splits))
                continue
            for split in splits:
                yield from self._guarded(self._after_steps(group, split))

    def _guarded(self, pools: Iterator[tuple[Family, Pool]]) -> Iterator[tuple[Family, Pool]]:
        try:
            yield from pools
        except Exception as error:  # each fit will raise it again, under `error_score`'s rule
            self.routing.note(error)

    def _remembered(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key != self._last_key:
            self.forget()  # first, so that two are never in memory
            self._last_pool, self._last_key = make(), key
        return self._last_pool

    def _after_steps(self, families: list[Family], number: int) -> Iterator[tuple[Family, Pool]]:
        setup, split = self.setup, self.splits[number]
        given = cache(lambda: folds.features(setup, families[0].model, split))

        def make(family: Family) -> Pool:
            return folds.pool_alone(setup, number, *folds.read_fold(setup, family, split, given()))

        for family in families:
            yield family, self._remembered((family.identity, number), partial(make, family))

    def _on_the_rows(self, family: Family, wanted: list[int]) -> Iterator[tuple[Family, Pool]]:
        setup = self.setup

        @cache
        def read(number: int) -> folds.Fold:
            given = folds.features(setup, family.model, self.splits[number])
            return folds.read_fold(setup, family, self.splits[number], given)[0]

        def together() -> Pool | None:
            return folds.pool_together(setup, {k: read(k) for k in range(len(self.splits))})

        if not folds.has_own_folds(family) and (
            pool := self._remembered(family.identity, together)
        ):
            yield family, pool
            return
        for number in wanted:
            yield family, folds.pool_alone(setup, number, read(number), None)

    def _together(
        self,
        family: Family,
        pool: Pool,
        candidates: dict[int, Candidate],
        trials: set[Trial],
    ) -> dict[Trial, Result]:
        paths = [
            path
            for split in pool.folds
            for path in paths_of([m for m in family.members if (m.number, split) in trials], split)
        ]
        if not paths:
            return {}
        schedule = self.setup.schedule
        try:
            job = SharedTrials(self.setup, family, pool, paths, candidates)
            if schedule.verbose > 1:
                say(f"The {pool.engine.name} engine's plan: {job.plan}")
            run = with_cache(SharedTrials.run, job.inputs, schedule.memory)
            scored = list(chain(*run_tasks(run, job, job.tasks, schedule.n_jobs, self.advance)))
        except (ValueError, TypeError) as error:
            self.routing.note(error)
            return {}
        self.routing.engines.add(pool.engine.name)
        report([warning for part in scored for warning in part.warnings], pool.problems)
        return {
            Trial(member.number, path.split): result
            for path, part in zip(chain(*job.groups), scored, strict=True)
            for (member, _), result in zip(path.members, part.results, strict=True)
            if result is not None
        }


class _SingleTrials(Job):
    is_shared = False

    def __init__(self, setup: Setup, trials: list[tuple[Candidate, Split]]) -> None:
        self.setup, self.trials = setup, trials

    def run(self, task: Array, threads: ThreadPool) -> Result:
        return self.setup.try_alone(*self.trials[task[0]])
