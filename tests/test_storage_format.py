"""Files that earlier releases wrote still open, and predict what they did."""

import json
from pkgutil import resolve_name

import pytest
from model_files.editing import members_of, nodes
from model_files.generate import HERE, answers, as_input, stored_layout
from numpy.testing import assert_allclose

from polytomy import load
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


@pytest.mark.parametrize("name", [*catalog.PARTS, *catalog.INNER_PARTS, *catalog.CLASSIFIERS])
def test_each_stored_type_is_in_a_kept_file(name):
    manifests = [json.loads(members_of(path)["model.json"]) for path in CURRENT.glob("*.polytomy")]
    assert nodes(manifests, name)


@pytest.mark.parametrize("home", catalog.PARTS.values())
def test_parts_are_frozen_and_check_themselves(home):
    kind = resolve_name(home)
    assert kind.__dataclass_params__.frozen
    assert callable(kind.validate)
