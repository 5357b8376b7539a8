"""Reading the parts of format 1 as those of format 2.

Where format 1 stored "auto", this writes down what polytomy 0.1 took that to mean.
"""

import numpy as np

from polytomy._checks import expect, expect_array
from polytomy._parts import State, restore
from polytomy.codebooks import Codebook
from polytomy.engines import BinaryModels
from polytomy.estimators.multiclass import two_sided_columns

# Each type's tag, and the keys that have changed.
_RENAMED: dict[str, tuple[str, dict[str, str]]] = {
    "Splits": ("code_matrix", {"filler": "defaults"}),
    "Codebook": ("codebook", {"splits": "code_matrix"}),
    "GenericBank": ("generic_models", {"models": "learners"}),
    "LinearBank": ("linear_models", {}),
    "KernelBank": ("kernel_models", {}),
    "Kernel": ("kernel", {}),
    "Sigmoids": ("sigmoids", {}),
    "Multinomial": ("multinomial", {}),
    "Gate": ("row_temperature", {}),
    "Calibrator": ("calibrator", {"splits": "code_matrix", "gate": "row_temperature"}),
    "TableModel": ("table_model", {}),
    "Schema": ("schema", {}),
    "Encoding": ("encoding", {}),
    "Numbers": ("number_features", {}),
    "Categories": ("category_features", {}),
    "Words": ("word_features", {}),
    "Pairs": ("sparse_features", {}),
}
_ADDED: dict[str, State] = {
    "table_model": {"cutoff": None},
    "schema": {"tag_columns": (), "tag_separator": ""},
}
_AUTO_LOSS = {"margin": "hinge", "probability": "quadratic", "label": "hamming"}
_NO_REASON = "It was fitted by polytomy 0.1, which kept no reason."


def upgrade(name: str, fields: State) -> tuple[str, State]:
    """A node's type and fields in format 2. The fields have been decoded already."""
    if name == "Fitted":
        return "fit", _fit(fields)
    if name == "Multilabel":  # it becomes a part once its holder adds the codebook
        return "dict", {"keys": list(fields), "values": list(fields.values())}
    tag, keys = _RENAMED.get(name, (name, {}))
    state = {keys.get(key, key): value for key, value in fields.items()}
    if tag == "calibrator":
        coupling = "blend" if state["coupling"] == "auto" else state["coupling"]
        state |= {"coupling": coupling, "keeps_winner": False}
    return tag, state | _ADDED.get(tag, {})


def _fit(old: State) -> State:
    codebook, columns, models = old["codebook"], old["columns"], old["bank"]
    expect(isinstance(codebook, Codebook) and isinstance(models, BinaryModels | None), "model")
    expect_array(columns, "columns", (models.n_columns if models else 0,), "i")
    pending = {}
    if old["multilabel"] is not None:
        state = {"codebook": codebook, "columns": columns} | old["multilabel"]
        state["form"] = "sparse" if state.pop("sparse_output") else "dense"
        task = restore("multilabel", state)
    else:
        # After `partial_fit`, the models included those that had not yet seen both of their sides.
        is_ready = np.isin(columns, two_sided_columns(codebook.splits, old["class_totals"]))
        if not is_ready.all():
            learners = {int(columns[k]): models.learner(k) for k in np.flatnonzero(~is_ready)}
            pending = {column: item for column, item in learners.items() if item is not None}
            models = models.take(np.flatnonzero(is_ready)) if is_ready.any() else None
        state = {key: old[key] for key in ("codebook", "class_totals", "first_rows")}
        task = restore("multiclass", state | {"columns": columns[is_ready]})
    kept = "learner", "engine", "n_features", "feature_names", "calibrator", "fingerprints"
    return {key: old[key] for key in kept} | {
        "task": task,
        "engine_reason": _NO_REASON if old["engine"] == "generic" else None,
        "models": models,
        "auto_decoding": _auto_decoding(codebook),
        "auto_loss": _AUTO_LOSS[models.kind if models else "margin"],
        "row_classes": old["labels"],
        "label_calibrator": None,
        "f1_thresholds": None,
        "pending": pending,
        "row_arguments": [],
    }


def _auto_decoding(codebook: Codebook) -> str:
    code = codebook.splits
    if code.n_classes <= 2 or code.is_one_vs_rest:
        return "argmax"
    return "vote" if code.is_one_vs_one else "loss_weighted"
