"""What `polytomy fit` works out for itself: the learner, its parameters and the text's features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polytomy.cli.learners import Learner, grid_for
from polytomy.cli.messages import say
from polytomy.studies import tuning
from polytomy.tables import Encoding, TableEncoder, TrainingSet
from polytomy.tables.cells import as_text

LARGE = 60_000  # rows, up to which a kernel SVM is always affordable
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 10_000, 300  # from which its cost is estimated
_MOST_KERNEL_WORK = 2e12  # operations, which is a few minutes on a laptop
_KERNEL_OVERHEAD = 32  # the exponential and the update, in features
_MOST_CHARACTERS = 10**7  # in a text whose character n-grams are worth their memory


class Plan(NamedTuple):
    name: str
    model: Any  # unfitted
    rows: TrainingSet
    choice: tuning.Choice | None

    def encoding(self, usual: Encoding) -> Encoding:
        """`usual` is of all the training rows, with words only."""
        if not (self.choice and self.choice.preprocessing.get("characters")):
            return usual
        return usual.with_characters(self.rows.features)


def choose(
    learners: Sequence[Learner], model: Any, rows: TrainingSet, encoding: Encoding, tune: bool
) -> Plan:
    """Two learners are a kernel SVM and logistic regression, on large dense data."""
    if len(learners) == 1:
        return _tuned(learners[0], model, rows, encoding, tune)
    size = tuning.most_rows(learners[0].estimator, len(rows.labels))  # the same, to be fair
    kernel, linear = (_tuned(item, model, rows, encoding, tune, size) for item in learners)
    return _kernel_or_linear(kernel, linear, encoding)


def _tuned(
    learner: Learner,
    model: Any,
    rows: TrainingSet,
    encoding: Encoding,
    tune: bool,
    size: int | None = None,
) -> Plan:
    """With the `size` of a subsample, it is scored even if there is nothing to tune."""
    model, n_rows = model.set_params(estimator=learner.estimator), len(rows.labels)
    grids = tuning.grids_for(learner.estimator, grid_for([learner], tune), n_rows)
    is_enough, choice = n_rows >= tuning.FEWEST_ROWS, None
    tries_characters = tune and is_enough and _suits_characters(learner, rows, encoding)
    if any(grids) or tries_characters or size:
        encoder = TableEncoder(rows.schema.kinds, encoding.is_sparse)
        ways = ({}, {"characters": True}) if tries_characters else ({},)
        choice = tuning.race(model, grids, rows.features, rows.labels, encoder, ways, size)
    elif tune and not is_enough:
        say(f"not tuned: that takes {tuning.FEWEST_ROWS} rows")
    if choice:
        _describe(learner.name, choice)
    params = choice.params if choice else tuning.first_values(grids)
    return Plan(learner.name, tuning.with_params(model, params), rows, choice)


def _suits_characters(learner: Learner, rows: TrainingSet, encoding: Encoding) -> bool:
    texts = [name for name, kind in rows.schema.kinds.items() if kind == "text"]
    size = sum(len(text) for name in texts for text in as_text(rows.features[name]))
    return learner.is_linear and encoding.is_sparse and 0 < size <= _MOST_CHARACTERS


def _describe(name: str, choice: tuning.Choice) -> None:
    parts = [spell_params(choice.params)] if choice.params else []
    parts += ["with character n-grams"] if choice.preprocessing else []
    best = f", the choice among {choice.n_candidates}" if choice.n_candidates > 1 else ""
    say(
        f"{'tuned' if best else 'tried'} {' '.join([name, *parts])}: cross-validated "
        f"{choice.measure} {choice.score:.4f} from {choice.n_rows:,} rows{best}"
    )


def spell_params(params: dict[str, Any]) -> str:
    """As `--param` takes them.

    >>> spell_params({"C": 16.0, "gamma": 2.0**-7, "kernel": "rbf"})
    'C=16 gamma=0.0078125 kernel=rbf'
    """
    return " ".join(f"{name}={str(value).removesuffix('.0')}" for name, value in params.items())


def _kernel_or_linear(kernel: Plan, linear: Plan, encoding: Encoding) -> Plan:
    """The SVM if it is clearly ahead on the subsamples, on as many rows as it can afford."""
    if not (kernel.choice and linear.choice and _is_ahead(kernel.choice, linear.choice)):
        say(f"chose {linear.name}: {kernel.name} would cost far more, and is not clearly better")
        return linear
    n_rows, affordable = len(kernel.rows.labels), _affordable_rows(kernel, encoding)
    if affordable >= n_rows:
        say(f"chose {kernel.name}, which is better and can afford all {n_rows:,} rows")
        return kernel
    rows = kernel.rows.sample(affordable, kernel.model.random_state)
    say(
        f"chose {kernel.name}, which is better, on {len(rows.labels):,} of the {n_rows:,} rows; "
        f"--learner {kernel.name} takes all, for about {(n_rows / affordable) ** 2:.1f} times the "
        "work or more"
    )
    return kernel._replace(rows=rows)


def _is_ahead(first: tuning.Choice, second: tuning.Choice) -> bool:
    """By more than a standard error."""
    return first.score - second.score > (first.score * (1 - first.score) / first.n_rows) ** 0.5


def _affordable_rows(plan: Plan, encoding: Encoding) -> int:
    """A column's work is its rows x its support vectors, which grow at most as the rows do."""
    sample = plan.rows.sample(_SAMPLE_ROWS, plan.model.random_state)
    model = tuning.without_folds(plan.model).fit(encoding.encode(sample.features), sample.labels)
    n_columns = len(model.estimators_)
    svms = (model.estimators_[k] for k in range(0, n_columns, n_columns // _SAMPLE_COLUMNS + 1))
    values = [svm.shape_fit_[0] * len(svm.support_) for svm in svms if hasattr(svm, "support_")]
    work = np.mean(values or [1]) * n_columns * (encoding.width + _KERNEL_OVERHEAD)
    return max(LARGE, int(round(len(sample.labels) * (_MOST_KERNEL_WORK / work) ** 0.5, -3)))
