"""What `polytomy fit` and `polytomy compare` start with: the rows, designs and learners."""

from collections.abc import Iterable, Sequence
from typing import Any

from polytomy._sklearn import tags_of
from polytomy.cli import choosing
from polytomy.cli.inputs import read_training_set
from polytomy.cli.learners import Learner, make_learners, takes
from polytomy.cli.messages import say, shows_progress
from polytomy.studies.trials import LABEL_TREE
from polytomy.studies.tuning import FEWEST_ROWS
from polytomy.tables import Encoding, TrainingSet

_TAKE_SPARSE = "svm", "linear-svm", "logistic", "ridge", "tree", "forest"
_MANY_LABELS, _MANY_DENSE_CLASSES = 500, 2000  # beyond which a label tree is the default


def prepare(
    *,
    tune: bool,
    balanced: bool,
    threshold: Any,
    min_labels: int | None,
    seed: int,
    jobs: int | None,
    **reading: Any,
) -> tuple[TrainingSet, Encoding, dict[str, Any]]:
    """The rows, their preprocessing, and the classifier's parameters."""
    rows = read_training_set(**reading)
    encoding = Encoding.learn(rows.features, rows.schema.kinds)
    if not encoding.width:
        raise ValueError("the columns hold nothing to learn from")
    say(f"features: {encoding.width:,}{' (sparse)' if encoding.is_sparse else ''}")
    if not rows.has_tags and (threshold, min_labels) != (None, None):
        raise ValueError("--threshold and --min-labels are for tags, and each row has one class")
    settings = {
        "class_weight": "balanced" if balanced else None,
        "n_jobs": jobs,
        "random_state": seed,
        "verbose": shows_progress(),
    }
    if rows.has_tags:
        fewest = int(all(rows.labels)) if min_labels is None else min_labels
        if threshold is None and tune and len(rows.labels) >= FEWEST_ROWS:
            threshold = "f1"
            say("thresholds: one for each tag, chosen out of fold for F1")
        settings |= {"threshold": threshold, "min_labels": fewest}
    return rows, encoding, settings


def check_designs(designs: Iterable[Any], rows: TrainingSet) -> None:
    if rows.has_tags and set(map(str, designs)) - {"ovr", "one_vs_rest", LABEL_TREE}:
        raise ValueError("tags need --codebook ovr or label_tree; or else give --single-label")


def usual_designs(rows: TrainingSet, encoding: Encoding) -> list[str]:
    """A tree's learner is linear, so on dense data one-vs-one is kept as long as it can be."""
    limit = _MANY_LABELS if rows.has_tags or encoding.is_sparse else _MANY_DENSE_CLASSES
    if len(rows.classes) > limit:
        say(f"design: a label tree, as there are over {limit:,} labels; --codebook picks another")
        return [LABEL_TREE]
    return ["ovr"] if rows.has_tags else ["ovr", "ovo"]


def learners_for(
    names: Sequence[str],
    params: dict[str, str],
    rows: TrainingSet,
    encoding: Encoding,
    is_tree: bool,
) -> list[Learner]:
    """Those that were named, or else those that suit the data."""
    names, why = (names, "") if names else _usual_learners(rows, encoding, params, is_tree)
    learners = make_learners(names, params)
    for name, estimator, _ in learners:
        # scikit-learn 1.6.0 sets the tag for none of its learners.
        takes_sparse = name in _TAKE_SPARSE or tags_of(estimator).input_tags.sparse
        if encoding.is_sparse and not takes_sparse:
            raise ValueError(
                f"{name} can't take the {encoding.width:,} sparse features of this data; "
                "try --learner linear-svm"
            )
        say(f"learner: {name}, {estimator!r}{why}")
    return learners


def _usual_learners(
    rows: TrainingSet, encoding: Encoding, params: dict[str, str], is_tree: bool
) -> tuple[list[str], str]:
    if encoding.is_sparse:
        return ["linear-svm"], ", the default for sparse features such as words"
    if is_tree and takes("linear-svm", params):
        return ["linear-svm"], ", the default for a label tree"
    if len(rows.labels) <= choosing.LARGE:
        return ["svm"], ", the default for data of this size"
    names = [name for name in ("svm", "logistic") if takes(name, params)]
    return names or ["logistic"], f", a candidate beyond {choosing.LARGE:,} rows"
