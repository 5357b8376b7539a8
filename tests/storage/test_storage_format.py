"""Files that earlier releases wrote still open, and predict what they did."""

import json
import pickle
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
import skops.io
from model_files.editing import members_of, nodes
from model_files.generate import HERE, answers, as_input, stored_layout
from numpy.testing import assert_allclose
from samples import blobs
from sklearn.linear_model import SGDClassifier

from polytomy import Codebook, OneVsOneClassifier, load
from polytomy._parts import PARTS, attributes_of, class_of
from polytomy.decoding import AUTO_LOSS, decoder
from polytomy.storage import catalog
from polytomy.storage.files import FORMAT

CURRENT = HERE / f"format-{FORMAT}"
FILES = sorted(HERE.glob("format-*/*.polytomy"))


@pytest.mark.filterwarnings("ignore:This model holds estimators saved with")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_kept_files_predict_as_they_did(path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    found = answers(load(path), as_input(expected["X"]))
    assert found.keys() == expected["answers"].keys()
    assert found.pop("predict") == expected["answers"]["predict"]
    for method, values in found.items():
        assert_allclose(values, expected["answers"][method], rtol=1e-6, atol=1e-6)


def test_stored_types_change_only_with_the_format():
    kept = json.loads((CURRENT / "layout.json").read_text())
    assert stored_layout() == kept, "See 'Changing the format' in docs/model-files.md."


@pytest.mark.parametrize("name", [*PARTS, *catalog.CLASSIFIERS, *catalog.SEARCHES])
def test_each_stored_type_is_in_a_kept_file(name):
    manifests = [json.loads(members_of(path)["model.json"]) for path in CURRENT.glob("*.polytomy")]
    assert nodes(manifests, name)


@pytest.mark.parametrize("tag", [tag for tag in PARTS if is_dataclass(class_of(tag))])
def test_a_parts_state_has_all_of_its_fields(tag):
    assert set(attributes_of(tag).values()) == {field.name for field in fields(class_of(tag))}


@pytest.mark.filterwarnings("ignore:This model holds estimators saved with")
@pytest.mark.parametrize("path", sorted(CURRENT.glob("*.polytomy")), ids=lambda path: path.stem)
def test_pickle_and_skops_store_the_same_state_and_name_only_public_classes(path):
    X = as_input(json.loads((CURRENT / "expected.json").read_text())[path.stem]["X"])
    model = load(path)
    data = skops.io.dumps(model)
    named = skops.io.get_untrusted_types(data=data)
    ours = {name.rpartition(".")[2] for name in named if name.startswith("polytomy.")}
    assert ours <= {*catalog.CLASSIFIERS, *catalog.SEARCHES, "Codebook", "TableModel"}
    for copy in (pickle.loads(pickle.dumps(model)), skops.io.loads(data, trusted=named)):
        assert answers(copy, X) == answers(model, X)


def test_a_pickled_state_is_checked_on_the_way_in():
    model = load(CURRENT / "kernel.polytomy")
    state = model.__getstate__()
    state["_fit"]["state"]["models"]["state"]["gammas"] = np.ones(2)
    with pytest.raises(ValueError, match="inconsistent gammas"):
        OneVsOneClassifier().__setstate__(state)
    with pytest.raises(ValueError, match="pickled in format 3"):
        Codebook.one_vs_one(3).__setstate__(model.codebook_.__getstate__() | {"format": 3})


@pytest.mark.parametrize("folder", ["format-1", CURRENT.name])
@pytest.mark.parametrize("name", ["kernel", "linear-costs", "kernel-calibrated"])
def test_later_defaults_do_not_change_a_saved_model(folder, name, monkeypatch):
    def later_default(method, code, chosen=decoder._chosen_method):
        return chosen("euclidean" if method == "auto" else method, code)

    monkeypatch.setattr(decoder, "_chosen_method", later_default)
    monkeypatch.setitem(AUTO_LOSS, "margin", "exponential")
    test_kept_files_predict_as_they_did(HERE / folder / f"{name}.polytomy")
    assert (
        b'"coupling":"auto","column' not in members_of(CURRENT / f"{name}.polytomy")["model.json"]
    )


@pytest.mark.filterwarnings("ignore:This model holds estimators saved with")
def test_a_format_1_model_goes_on_learning_from_the_side_that_it_had_seen():
    model = load(HERE / "format-1-unfitted-columns" / "early-batch.polytomy")
    assert [learner is None for learner in model.estimators_] == [False] * 5 + [True]
    before = model.estimators_[1]  # "cat vs ant" has seen only ants
    X = blobs()[0][:4, :3]
    model.partial_fit(X, ["cat"] * 4)
    assert isinstance(before, SGDClassifier)
    assert model.estimators_[1].t_ == before.t_ + 4
