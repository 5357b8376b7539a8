"""`polytomy fit`, and the preparation that it shares with `polytomy compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polytomy._sklearn import tags_of
from polytomy.cli import choosing
from polytomy.cli.cluster import cluster
from polytomy.cli.designs import find_codebook, with_class_order
from polytomy.cli.inputs import read_training_set, trust_options
from polytomy.cli.learners import Learner, make_learners, takes
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_output
from polytomy.estimators import CodebookClassifier
from polytomy.storage import ModelFileError, load, save
from polytomy.tables import Encoding, TableModel, TrainingSet
from polytomy.tables.notes import counted


def fit(
    *,
    output: Path,
    learner: str | None,
    params: dict[str, str],
    codebook: str | None,
    probability: bool,
    tune: bool,
    scheduler: str | None,
    **given: Any,
) -> None:
    check_output(output, given["data"], *([codebook] if codebook else []))
    design = find_codebook(codebook) if codebook else None
    rows, encoding, settings = prepare(**given)
    learners = learners_for([learner] if learner else [], params, rows, encoding)
    design = with_class_order(design or ("ovr" if encoding.is_sparse else "ovo"), rows.classes)
    classifier = CodebookClassifier(codebook=design, probability=probability, **settings)
    with cluster(scheduler):
        plan = choosing.choose(learners, classifier, rows, encoding, tune)
        encoding = plan.encoding(encoding)
        classifier = plan.model.fit(encoding.encode(plan.rows.features), plan.rows.labels)
    # How this run went about its work is no concern of the machine that predicts.
    save(TableModel(rows.schema, encoding, classifier.set_params(n_jobs=None, verbose=0)), output)
    n_models = counted(classifier.codebook_.shape[1], "binary model")
    say(f"wrote {output}: {codebook or design}, {n_models}, {classifier.engine_} engine")
    if classifier.engine_reason_:  # a shared engine's file holds no other library's types
        try:
            load(output)
        except ModelFileError as error:
            if not error.untrusted:
                raise
            say(f"note: predict and evaluate will need {trust_options(error.untrusted)}")


def prepare(
    *, balanced: bool, seed: int, jobs: int | None, **reading: Any
) -> tuple[TrainingSet, Encoding, dict[str, Any]]:
    """The rows, their preprocessing, and the classifier's parameters."""
    rows = read_training_set(**reading)
    encoding = Encoding.learn(rows.features, rows.schema.kinds)
    if not encoding.width:
        raise ValueError("the columns hold nothing to learn from")
    say(f"features: {encoding.width:,}{' (sparse)' if encoding.is_sparse else ''}")
    settings = {
        "class_weight": "balanced" if balanced else None,
        "n_jobs": jobs,
        "random_state": seed,
        "verbose": shows_progress(),
    }
    return rows, encoding, settings


def learners_for(
    names: Sequence[str], params: dict[str, str], rows: TrainingSet, encoding: Encoding
) -> list[Learner]:
    """Those that were named, or else those that suit the data."""
    names, why = (names, "") if names else _usual_learners(len(rows.labels), encoding, params)
    learners = make_learners(names, params)
    for name, estimator, _ in learners:
        if encoding.is_sparse and not tags_of(estimator).input_tags.sparse:
            raise ValueError(
                f"{name} can't take the {encoding.width:,} sparse features of this data; "
                "try --learner linear-svm"
            )
        say(f"learner: {name}, {estimator!r}{why}")
    return learners


def _usual_learners(
    n_rows: int, encoding: Encoding, params: dict[str, str]
) -> tuple[list[str], str]:
    if encoding.is_sparse:
        return ["linear-svm"], ", the default for sparse features such as words"
    if n_rows <= choosing.LARGE:
        return ["svm"], ", the default for data of this size"
    names = [name for name in ("svm", "logistic") if takes(name, params)]
    return names or ["logistic"], f", a candidate beyond {choosing.LARGE:,} rows"
