"""Trying a family of candidates on a pool of folds, one path at a time."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn

from polytomy import _sklearn
from polytomy._rows import private_copy
from polytomy._threads import ThreadPool, spans
from polytomy._types import Array
from polytomy.engines import BinaryModels, Engine, Job, Problems, Schedule, Search, block_runner
from polytomy.engines.interface import ColumnWarning, FittedPath, RunBlocks
from polytomy.search.accuracy import Accuracy
from polytomy.search.answers import PathAnswers, Responses
from polytomy.search.candidates import Candidate, Family, Member, key_of, with_params
from polytomy.search.folds import Fold, has_own_folds
from polytomy.search.held_out import HeldOutModel
from polytomy.search.pools import Pool
from polytomy.search.replay import ReplayedAnswers
from polytomy.search.trials import Result, Sample, Setup

_SCORING = threading.RLock()  # a user's scorer need not be safe for threads


class Path(NamedTuple):
    split: int
    settings: tuple[dict[str, Any], ...]  # of its variants, the strongest penalty first
    members: list[tuple[Member, int]]  # each with its variant


class Scored(NamedTuple):
    results: list[Result | None]  # for each of a path's members; None if its fit failed
    warnings: list[ColumnWarning]


def paths_of(members: list[Member], split: int) -> list[Path]:
    groups: dict[Hashable, list[Member]] = {}
    for member in sorted(members, key=lambda member: member.weakness):
        groups.setdefault(member.path, []).append(member)
    paths = []
    for group in groups.values():
        settings = {key_of(member.setting): member.setting for member in group}
        variants = {key: number for number, key in enumerate(settings)}
        numbered = [(member, variants[key_of(member.setting)]) for member in group]
        paths.append(Path(split, tuple(settings.values()), numbered))
    return paths


def _grouped(paths: list[Path], most: int) -> list[list[Path]]:
    """Each group is one path on up to `most` folds."""
    alike: dict[Hashable, list[Path]] = {}
    for number, path in enumerate(paths):
        alike.setdefault(tuple(map(key_of, path.settings)) if most > 1 else number, []).append(path)
    return [same[span] for same in alike.values() for span in spans(len(same), most)]


def _part(fitted: FittedPath, start: int, stop: int) -> FittedPath:
    """Some of the variants. The first part takes all the warnings."""

    def scores(variants: slice, rows: Array) -> Array:
        chosen = range(start, stop)[variants]
        return fitted.scores(slice(chosen.start, chosen.stop), rows)

    warnings = [] if start else fitted.warnings
    return FittedPath(scores, warnings, fitted.has_failed[start:stop], fitted.repeats[start:stop])


class SharedTrials(Job):
    """A task is a path on one fold or a few, given as the numbers of its trials among the job's."""

    def __init__(
        self,
        setup: Setup,
        family: Family,
        pool: Pool,
        paths: list[Path],
        candidates: dict[int, Candidate],
    ) -> None:
        self.setup, self.model, self.pool = setup, family.model, pool
        self.has_own_folds = has_own_folds(family)
        self.candidates, self.config = candidates, sklearn.get_config()
        settings = tuple(pool.folds[path.split].resolved(path.settings[0]) for path in paths)
        self.search = Search(len(paths), settings, pool.shared)
        first = self._engine(paths[:1], self._problems(paths[:1]))
        self.plan, self.concurrency = first.plan, first.concurrency
        self.groups = _grouped(paths, 1 if self.has_own_folds else first.folds_at_once)
        sizes = (sum(len(path.members) for path in group) for group in self.groups)
        self.starts = np.cumsum([0, *sizes])

    @property
    def inputs(self) -> list[Any]:
        """All that the results depend on."""
        splits = {number: fold.split for number, fold in self.pool.folds.items()}
        setup = replace(self.setup, schedule=Schedule())
        return [setup, self.pool.problems, splits, self.groups, self.candidates]

    @property
    def tasks(self) -> list[Array]:
        return np.split(np.arange(self.starts[-1]), self.starts[1:-1])

    def run(self, task: Array, threads: ThreadPool) -> list[Scored]:
        group = self.groups[np.searchsorted(self.starts, task[0])]
        with sklearn.config_context(**self.config):
            began = time.perf_counter()
            answers: Sequence[PathAnswers | ReplayedAnswers] = (
                [self._replayed(group[0], task, threads)]
                if self.has_own_folds
                else self._solved(group, task, threads)
            )
            shared_time = (time.perf_counter() - began) / len(task)
            return [self._scored(*job, shared_time) for job in zip(group, answers, strict=True)]

    def _scored(
        self, path: Path, answers: PathAnswers | ReplayedAnswers, shared_time: float
    ) -> Scored:
        fold, results = self.pool.folds[path.split], []
        # Kept for all splits, the samples would be many copies of X.
        score = partial(self._score, fold, self.setup.to_score(self.model, fold.split))
        for member, variant in path.members:
            began = time.perf_counter()
            responses = answers.of(member, variant)
            fit_time = shared_time + time.perf_counter() - began
            results.append(score(member, responses, fit_time) if responses else None)
        return Scored(results, answers.warnings)

    def _solved(self, group: list[Path], task: Array, threads: ThreadPool) -> list[PathAnswers]:
        engine = self._engine(group, self._problems(group))
        run = self._runner(engine, threads, lambda share: self.report(task, 0.95 * share))
        fitted, length = engine.fit_path(run, threads), len(group[0].settings)
        return [
            PathAnswers(self.pool.folds[path.split], _part(fitted, k * length, (k + 1) * length))
            for k, path in enumerate(group)
        ]

    def _replayed(self, path: Path, task: Array, threads: ThreadPool) -> ReplayedAnswers:
        def solve(problems: Problems) -> tuple[list[BinaryModels], list[ColumnWarning]]:
            engine, n_done = self._engine([path], problems), len(answers.solved)

            def report(share: float) -> None:  # how many sets of rows there will be is not known
                self.report(task, 1 - 0.75 ** (n_done + share))

            return engine.fit_variants(self._runner(engine, threads, report))

        answers = ReplayedAnswers(self.pool.folds[path.split], self.pool.problems.X, solve)
        return answers

    def _problems(self, group: list[Path]) -> Problems:
        subsets = np.zeros((len(group), len(self.pool.problems.targets.labels)), bool)
        for subset, path in zip(subsets, group, strict=True):
            subset[self.pool.folds[path.split].places[0]] = True
        return replace(self.pool.problems, subsets=subsets)

    def _engine(self, group: list[Path], problems: Problems) -> Engine:
        """For each of a path's settings, on the rows of each of the problems' variants."""
        settings = tuple(
            self.pool.folds[path.split].resolved(item) for path in group for item in path.settings
        )
        subsets = problems.subsets.repeat(len(group[0].settings), axis=0)
        search = self.search._replace(n_folds=len(group))
        return self.pool.engine(
            replace(problems, subsets=subsets, settings=settings, search=search)
        )

    def _runner(
        self, engine: Engine, threads: ThreadPool, report: Callable[[float], None]
    ) -> RunBlocks:
        done: dict[int, float] = {}

        def listen(columns: Array, share: float) -> None:
            done[columns[0]] = share * len(columns) / engine.problems.n_columns
            report(sum(done.copy().values()))

        engine.listener, room = listen, self.concurrency or threads.size
        return block_runner(engine, threads, max(room // min(len(self.groups), threads.size), 1))

    def _score(
        self,
        fold: Fold,
        samples: list[Sample],
        member: Member,
        responses: list[Responses],
        fit_time: float,
    ) -> Result:
        began = time.perf_counter()
        scores = [self._ask(fold, member, *job) for job in zip(samples, responses, strict=True)]
        times = {"fit_time": fit_time, "score_time": time.perf_counter() - began, "fit_error": None}
        return dict(zip(("test_scores", "train_scores"), scores, strict=False)) | times

    def _ask(self, fold: Fold, member: Member, sample: Sample, responses: Responses) -> Any:
        def fit() -> Any:
            X, y, params = self.setup.training(self.model, fold.split[0])
            candidate = with_params(self.setup.estimator, self.candidates[member.number])
            return candidate.fit(X, y, **params)

        setup, model = self.setup, HeldOutModel(self.model, sample.X, responses, fit)
        X, y, params = sample
        if isinstance(setup.scorer, Accuracy):
            responses.get("predict")  # outside the lock, so that the threads decode side by side
        else:  # candidates share the sample, and a scorer may change what it is given
            X = private_copy(X) if _sklearn.shows_rows(setup.scorer) else X
            y, params = private_copy(y), {key: private_copy(item) for key, item in params.items()}
        with _SCORING:
            return _sklearn.score(model, X, y, setup.scorer, params, setup.error_score)
