"""The stored state of each fitted part, which model files, pickle and skops all go through.

A part is stored as a tag and a dict. Tags and keys are the format, and outlive the names of
modules, classes and attributes: after a rename, only the right-hand sides of the table change. A
key is the attribute's name, or is written `key=attribute`.
"""

from dataclasses import fields
from functools import cache
from pkgutil import resolve_name
from typing import Any

from scipy import sparse

from polytomy._checks import expect

FORMAT = 2

State = dict[str, Any]

# Modules are imported only when a model needs them, because some bring in Numba or pandas.
PARTS = {
    "code_matrix": ("codebooks:CodeMatrix", "listed defaults"),
    "codebook": ("codebooks:Codebook", "code_matrix=_code labels=_labels names=_names"),
    "generic_models": (
        "engines.generic.models:GenericModels",
        "learners regresses rows linear logistic",
    ),
    "linear_models": ("engines.linear_models:LinearModels", "coef intercept n_iter"),
    "kernel_models": (
        "engines.kernel_svm.models:KernelModels",
        "kernel rows classes vectors centre coef intercepts gammas n_iter rounding",
    ),
    "pipeline_models": (
        "engines.pipeline.models:PipelineModels",
        "steps models learner n_features feature_names",
    ),
    "kernel": ("engines.kernel_svm.kernel:Kernel", "name degree coef0"),
    "label_tree": ("codebooks.label_tree:LabelTree", "starts labels"),
    "node_models": (
        "estimators.trees.models:NodeModels",
        "tree models constants has_probabilities",
    ),
    "tree_models": ("estimators.trees.models:TreeModels", "nodes beam"),
    "sigmoids": ("probability.sigmoids:Sigmoids", "slopes intercepts limit"),
    "multinomial": (
        "probability.multinomial:Multinomial",
        "temperatures intercepts own_slopes mixing basis",
    ),
    "row_temperature": ("probability.row_temperature:RowTemperature", "sigmoid temperatures"),
    "calibrator": (
        "probability:Calibrator",
        "code_matrix=code sigmoids coupling column_weights second_stage row_temperature "
        "keeps_winner",
    ),
    "label_calibrator": ("probability:LabelCalibrator", "sigmoids knots gradients offsets floors"),
    "multiclass": (
        "estimators.multiclass:Multiclass",
        "codebook columns class_totals=totals first_rows",
    ),
    "multilabel": ("estimators.multilabel:Multilabel", "codebook columns constants form"),
    "fit": (
        "estimators.fitted:Fitted",
        "task learner engine engine_reason models auto_decoding auto_loss n_features feature_names "
        "row_classes calibrator label_calibrator f1_thresholds fingerprints pending row_arguments",
    ),
    "table_model": ("tables:TableModel", "schema encoding classifier cutoff"),
    "schema": (
        "tables:Schema",
        "columns has_header target kinds date_layouts no_label tag_columns tag_separator",
    ),
    "encoding": ("tables:Encoding", "parts is_sparse"),
    "number_features": ("tables:Numbers", "names means scales"),
    "category_features": ("tables:Categories", "name values"),
    "word_features": ("tables:Words", "name terms idf"),
    "character_features": ("tables:Characters", "name terms idf"),
    "sparse_features": ("tables:Pairs", "name indices scales"),
}
_SPARSE = {"csr": sparse.csr_array, "csc": sparse.csc_array}
_CHECKED_BY_THEIR_HOLDER = "sigmoids", "multinomial"  # which knows the shapes to expect


@cache
def class_of(tag: str) -> Any:
    return resolve_name(f"polytomy.{PARTS[tag][0]}")


@cache
def attributes_of(tag: str) -> dict[str, str]:
    """Each key of the state, and the attribute that holds it."""
    entries = (entry.partition("=") for entry in PARTS[tag][1].split())
    return {key: attribute or key for key, _, attribute in entries}


def tag_of(kind: type) -> str | None:
    """Only the exact class counts: a subclass may have state that the table doesn't know."""
    if not str(kind.__module__).startswith("polytomy."):
        return None
    namesakes = (tag for tag, (home, _) in PARTS.items() if home.endswith(f":{kind.__name__}"))
    return next((tag for tag in namesakes if class_of(tag) is kind), None)


def state_of(tag: str, part: Any) -> State:
    return {key: getattr(part, attribute) for key, attribute in attributes_of(tag).items()}


def checked(tag: str, part: Any) -> Any:
    if tag not in _CHECKED_BY_THEIR_HOLDER:
        part.validate()
    return part


def restore(tag: str, state: State) -> Any:
    """A part from its state. Raises ValueError unless it is sound."""
    expect(tag in PARTS and state.keys() == attributes_of(tag).keys(), f"fields of {tag!r}")
    part = object.__new__(class_of(tag))
    vars(part).update({attribute: state[key] for key, attribute in attributes_of(tag).items()})
    return checked(tag, part)


def to_plain(value: Any, tag: str | None = None) -> Any:
    """A part and those in it as dicts, so that a pickle names none of our internal classes."""
    if type(value) is tuple:
        return tuple(map(to_plain, value))
    if isinstance(value, sparse.csr_array | sparse.csc_array):  # which skops doesn't trust
        state = {key: getattr(value, key) for key in ("data", "indices", "indptr", "shape")}
        return {"format": FORMAT, "tag": value.format, "state": state}
    if (tag := tag or tag_of(type(value))) is None:
        return value
    state = {key: to_plain(item) for key, item in state_of(tag, value).items()}
    return {"format": FORMAT, "tag": tag, "state": state}


def from_plain(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(from_plain, value))
    if type(value) is not dict or type(value.get("state")) is not dict:
        return value
    if value["format"] != FORMAT:
        raise ValueError(
            f"This model was pickled in format {value['format']}, and this polytomy unpickles "
            f"format {FORMAT}. Carry models between releases with polytomy.save and polytomy.load."
        )
    if kind := _SPARSE.get(value["tag"]):  # the part that holds it checks its indices
        state = value["state"]
        return kind((state["data"], state["indices"], state["indptr"]), state["shape"])
    return restore(value["tag"], {key: from_plain(item) for key, item in value["state"].items()})


class PublicPart:
    """Base of the parts that users pickle by themselves."""

    def __getstate__(self) -> State:
        return to_plain(self, next(filter(None, map(tag_of, type(self).__mro__))))

    def __setstate__(self, state: State) -> None:
        expect(isinstance(self, type(part := from_plain(state))), "kind of object")
        vars(self).update(vars(part))


class Record:
    """Base of frozen dataclasses that travel to workers, without their cached properties."""

    def __getstate__(self: Any) -> State:
        return {item.name: getattr(self, item.name) for item in fields(self)}
