"""`polytomy fit`."""

from pathlib import Path
from typing import Any

from polytomy._checks import counted
from polytomy.cli import abstaining, choosing
from polytomy.cli.cluster import cluster
from polytomy.cli.designs import find_codebook, with_class_order
from polytomy.cli.inputs import trust_options
from polytomy.cli.messages import say
from polytomy.cli.outputs import check_output
from polytomy.cli.preparing import check_designs, learners_for, prepare, usual_designs
from polytomy.storage import ModelFileError, load, save
from polytomy.studies.trials import LABEL_TREE, classifier_for
from polytomy.tables import Encoding, TableModel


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
    if str(output) == "-":
        raise ValueError("a model can't be written to standard output; give -o a file's name")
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
