"""The export reads every field that bears on a prediction. These tests need no onnx."""

import re
import sys
from pathlib import Path

import pytest
from samples import blobs, python

import polytomy
from polytomy._parts import PARTS, attributes_of

SOURCE = "\n".join(path.read_text() for path in Path(polytomy.__file__).parent.rglob("*graph.py"))
# Fields that change no prediction, or that the graphs read through the part's own methods.
UNREAD = {
    "calibrator": "column_weights",
    "code_matrix": "listed defaults",
    "codebook": "_code _labels _names",
    "encoding": "is_sparse",
    "fit": "learner engine engine_reason auto_decoding auto_loss feature_names row_classes "
    "f1_thresholds fingerprints pending row_arguments",
    "kernel_models": "n_iter rounding",
    "label_tree": "starts",
    "linear_models": "n_iter",
    "multiclass": "totals first_rows",
    "multilabel": "form",
    "pipeline_models": "learner feature_names",
    "schema": "has_header target date_layouts no_label tag_columns tag_separator",
    "table_model": "schema encoding classifier cutoff",
}
REFUSED = "word_features", "character_features", "sparse_features"


@pytest.mark.parametrize("tag", [tag for tag in PARTS if tag not in REFUSED])
def test_a_new_field_of_a_fitted_part_is_exported_or_listed_here(tag):
    fields = set(attributes_of(tag).values()) - set(UNREAD.get(tag, "").split())
    assert not [field for field in fields if not re.search(rf"\.{field}\b", SOURCE)]


def test_only_an_export_imports_onnx():
    code = "from polytomy import *; import sys; print([m for m in sys.modules if 'onnx' in m])"
    assert python(code) == "[]"


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match="'onnx' extra"):
        polytomy.to_onnx(polytomy.OneVsOneClassifier(), blobs()[0])
