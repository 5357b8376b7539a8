"""`polytomy fit`, and the preparation that it shares with `polytomy compare`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from polytomy._sklearn import tags_of
from polytomy.cli import abstaining, choosing
from polytomy.cli.cluster import cluster
from polytomy.cli.designs import find_codebook, with_class_order
from polytomy.cli.inputs import read_training_set, trust_options
from polytomy.cli.learners import Learner, make_learners, takes
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_output
from polytomy.storage import ModelFileError, load, save
from polytomy.studies.trials import LABEL_TREE, classifier_for
from polytomy.studies.tuning import FEWEST_ROWS
from polytomy.tables import Encoding, TableModel, TrainingSet
from polytomy.tables.notes import counted

_TAKE_SPARSE = "svm", "linear-svm", "logistic", "ridge", "tree", "forest"
_MANY_LABELS, _MANY_DENSE_CLASSES = 500, 2000  # beyond which a label tree is the default


def fit(
    *,
    output: Path,
    learner: str | None,
    params: dict[str, str],
    codebook: str | None,
    probability: bool,
    error_rate: float | None,
    tune: bool,
    scheduler: str | None,
    **given: Any,
) -> None:
    check_output(output, given["data"], *([codebook] if codebook else []))
    design = find_codebook(codebook) if codebook else None
    rows, encoding, settings = prepare(tune=tune, **given)
    held_out = None
    if error_rate is not None:
        rows, held_out = abstaining.hold_out(rows, error_rate, settings["random_state"])
        encoding = Encoding.learn(rows.features, rows.schema.kinds, encoding.is_sparse)
    check_designs([design] if design else [], rows)
    design = design or usual_designs(rows, encoding)[0 if encoding.is_sparse else -1]
    design, is_tree = with_class_order(design, rows.classes), str(design) == LABEL_TREE
    learners = learners_for([learner] if learner else [], params, rows, encoding, is_tree)
    classifier = classifier_for(design, None, settings | {"probability": probability})
    with cluster(scheduler):
        plan = choosing.choose(learners, classifier, rows, encoding, tune)
        encoding = plan.encoding(encoding)
        classifier = plan.model.fit(encoding.encode(plan.rows.features), plan.rows.labels)
    model = TableModel(rows.schema, encoding, classifier)
    if error_rate and held_out:
        model = abstaining.with_cutoff(model, held_out, error_rate)
    _save(model, output, str(codebook or design))


def _save(model: TableModel, output: Path, design: str) -> None:
    # How this run went about its work is no concern of the machine that predicts.
    classifier = model.classifier.set_params(n_jobs=None, verbose=0)
    save(model, output)
    n_models = counted(classifier.codebook_.shape[1], "binary model")
    say(f"wrote {output}: {design}, {n_models}, {classifier.engine_} engine")
    if classifier.engine_reason_:  # a shared engine's file holds no other library's types
        try:
            load(output)
        except ModelFileError as error:
            if not error.untrusted:
                raise
            say(f"note: predict and evaluate will need {trust_options(error.untrusted)}")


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
