"""Running trials: together where candidates can share their work, and otherwise one by one."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from polytomy._progress import Advance, say
from polytomy._threads import ThreadPool
from polytomy._types import Array
from polytomy.engines import Job, run_tasks, with_cache
from polytomy.engines.column_warnings import report
from polytomy.search import folds
from polytomy.search.candidates import Candidate, Family
from polytomy.search.pools import Pool, pool_alone, pool_together
from polytomy.search.routing import Routing
from polytomy.search.sharing import SharedTrials, paths_of
from polytomy.search.trials import Result, Setup, Split, Trial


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
            return pool_alone(setup, number, *folds.read_fold(setup, family, split, given()))

        for family in families:
            yield family, self._remembered((family.identity, number), partial(make, family))

    def _on_the_rows(self, family: Family, wanted: list[int]) -> Iterator[tuple[Family, Pool]]:
        setup = self.setup

        @cache
        def read(number: int) -> folds.Fold:
            given = folds.features(setup, family.model, self.splits[number])
            return folds.read_fold(setup, family, self.splits[number], given)[0]

        def together() -> Pool | None:
            return pool_together(setup, {k: read(k) for k in range(len(self.splits))})

        if not folds.has_own_folds(family) and (
            pool := self._remembered(family.identity, together)
        ):
            yield family, pool
            return
        for number in wanted:
            yield family, pool_alone(setup, number, read(number), None)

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
