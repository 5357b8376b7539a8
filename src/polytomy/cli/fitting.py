"""`polytomy fit`, and the choice of a learner that it shares with `polytomy compare`."""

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
    *,
    data: str,
    output: Path,
    learner: str | None,
    params: dict[str, str],
    codebook: str | None,
    probability: bool,
    balanced: bool,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    **reading: Any,
) -> None:
    check_output(output, data, *([codebook] if codebook else []))
    design = find_codebook(codebook) if codebook else None
    rows = read_training_set(data, **reading)
    encoding = Encoding.learn(rows.features, rows.schema.kinds)
    classifier = CodebookClassifier(
        choose_learner(learner, params, rows, encoding),
        codebook=with_class_order(design or ("ovr" if encoding.is_sparse else "ovo"), rows.classes),
        probability=probability,
        class_weight="balanced" if balanced else None,
        n_jobs=jobs,
        random_state=seed,
        verbose=shows_progress(),
    )
    with cluster(scheduler):
        classifier.fit(encoding.encode(rows.features), rows.labels)
    # How this run went about its work is no concern of the machine that predicts.
    save(TableModel(rows.schema, encoding, classifier.set_params(n_jobs=None, verbose=0)), output)
    _report(classifier, codebook or classifier.codebook, output)


def choose_learner(
    name: str | None, params: dict[str, str], rows: TrainingSet, encoding: Encoding
) -> Any:
    if not encoding.width:
        raise ValueError("the columns hold nothing to learn from")
    name, reason = (name, "") if name else default_learner(len(rows.labels), encoding.is_sparse)
    learner = make_learner(name, params)
    if encoding.is_sparse and not tags_of(learner).input_tags.sparse:
        raise ValueError(
            f"{name} can't take the {encoding.width:,} sparse features of this data; "
            "try --learner linear-svm"
        )
    say(f"features: {encoding.width:,}{' (sparse)' if encoding.is_sparse else ''}")
    say(f"learner: {name}, {learner!r}" + (f", {reason}" if reason else ""))
    return learner


def _report(classifier: CodebookClassifier, design: str, path: Path) -> None:
    n_models = counted(classifier.codebook_.shape[1], "binary model")
    say(f"wrote {path}: {design}, {n_models}, {classifier.engine_} engine")
    if (
        classifier.engine_reason_
    ):  # only without a shared engine can a file hold other libraries' types
        try:
            load(path)
        except ModelFileError as error:
            if not error.untrusted:
                raise
            say(f"note: predict and evaluate will need {trust_options(error.untrusted)}")
