"""`polytomy fit`, and the preparation that it shares with `polytomy compare`."""

from pathlib import Path
from typing import Any

from polytomy._sklearn import tags_of
from polytomy.cli.cluster import cluster
from polytomy.cli.designs import find_codebook, with_class_order
from polytomy.cli.inputs import read_training_set, trust_options
from polytomy.cli.learners import default_learner, make_learner
from polytomy.cli.messages import say, shows_progress
from polytomy.cli.outputs import check_output
from polytomy.estimators import CodebookClassifier
from polytomy.storage import ModelFileError, load, save
from polytomy.tables import Encoding, TableModel, TrainingSet
from polytomy.tables.notes import counted


def fit(
    *, output: Path, codebook: str | None, probability: bool, scheduler: str | None, **given: Any
) -> None:
    check_output(output, given["data"], *([codebook] if codebook else []))
    design = find_codebook(codebook) if codebook else None
    rows, encoding, settings = prepare(**given)
    design = with_class_order(design or ("ovr" if encoding.is_sparse else "ovo"), rows.classes)
    classifier = CodebookClassifier(codebook=design, probability=probability, **settings)
    with cluster(scheduler):
        classifier.fit(encoding.encode(rows.features), rows.labels)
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
    *,
    learner: str | None,
    params: dict[str, str],
    balanced: bool,
    seed: int,
    jobs: int | None,
    **reading: Any,
) -> tuple[TrainingSet, Encoding, dict[str, Any]]:
    """The rows, their preprocessing, and the classifier's parameters."""
    rows = read_training_set(**reading)
    encoding = Encoding.learn(rows.features, rows.schema.kinds)
    if not encoding.width:
        raise ValueError("the columns hold nothing to learn from")
    name, why = (learner, "") if learner else default_learner(len(rows.labels), encoding.is_sparse)
    estimator = make_learner(name, params)
    if encoding.is_sparse and not tags_of(estimator).input_tags.sparse:
        raise ValueError(
            f"{name} can't take the {encoding.width:,} sparse features of this data; "
            "try --learner linear-svm"
        )
    say(f"features: {encoding.width:,}{' (sparse)' if encoding.is_sparse else ''}")
    say(f"learner: {name}, {estimator!r}" + (f", {why}" if why else ""))
    settings = {
        "estimator": estimator,
        "class_weight": "balanced" if balanced else None,
        "n_jobs": jobs,
        "random_state": seed,
        "verbose": shows_progress(),
    }
    return rows, encoding, settings
