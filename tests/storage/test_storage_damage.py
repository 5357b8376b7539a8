"""Bad files give ModelFileError, and never reach compiled code."""

import json
import pickle
import tracemalloc
from io import BytesIO
from zipfile import ZIP_DEFLATED

import numpy as np
import pytest
import skops.io
from model_files.editing import edited, members_of, nodes, npy, slots, zipped
from model_files.generate import HERE, answers, as_input
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from polytomy import Codebook, load, save
from polytomy.storage import ModelFileError, files, foreign

pytestmark = pytest.mark.filterwarnings("ignore")

KEPT = HERE / f"format-{files.FORMAT}"
EXPECTED = json.loads((KEPT / "expected.json").read_text())


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.polytomy"
    path.write_bytes((KEPT / "kernel.polytomy").read_bytes())
    return path


def load_or_none(path, data):
    path.write_bytes(data)
    try:
        return load(path)
    except ModelFileError:
        return None


def damaged(data, rng):
    start = rng.integers(len(data))
    stop = start + rng.integers(1, 64)
    return [
        data[:start],
        data[start + 1 :],
        data[:start] + bytes([data[start] ^ 1 << rng.integers(8)]) + data[start + 1 :],
        data[:start] + rng.bytes(stop - start) + data[stop:],
        data[:start] + bytes(stop - start) + data[stop:],
        data[:start] + data[stop:],
    ][rng.integers(6)]


@pytest.mark.parametrize("name", ["kernel-calibrated", "linear", "pipeline", "table"])
def test_damaged_bytes_are_refused_or_harmless(name, path):
    data, X = (KEPT / f"{name}.polytomy").read_bytes(), as_input(EXPECTED[name]["X"])
    intact, rng = answers(load_or_none(path, data), X), np.random.default_rng(0)
    models = [load_or_none(path, damaged(data, rng)) for _ in range(100)]
    assert all(answers(model, X) == intact for model in models if model is not None)
    assert models.count(None) > 80


def wrong_arrays(array):
    yield from (array[None], array.ravel()[:-1], np.append(array, array), array.ravel()[:0])
    yield from (array.astype(str), np.zeros_like(array), np.flip(array))
    if array.dtype.kind in "if" and array.size:
        yield from (array.astype(kind) for kind in (np.int8, np.int64, np.float16, np.float64))
        for value in (-2, 10**9) if array.dtype.kind == "i" else (np.nan,):
            for place in (0, array.size // 2, -1):
                changed = array.copy()
                changed.flat[place] = np.array(value).astype(array.dtype)
                yield changed


def forgeries(members):
    """Every file with one wrong array or one wrong value in the tree, and valid checksums."""
    for name in members:
        if name.endswith(".npy"):
            for array in wrong_arrays(np.load(BytesIO(members[name]))):
                yield members | {name: npy(array)}
    manifest = json.loads(members["model.json"])
    for fitted in nodes(manifest, "fit"):
        for node, key in list(slots(fitted)):
            original = node[key]
            for node[key] in (None, -1, 10**9, 0.5, "x", []):
                yield members | {"model.json": json.dumps(manifest)}
            node[key] = original


def check_forgery(members, X, path):
    """Whether it was refused. If not, it must be a working model, if perhaps a wrong one."""
    model = load_or_none(path, zipped(members))
    if model is not None:
        if hasattr(model, "costs"):  # a parameter, which is checked when it is used
            model.costs = None
        assert len(answers(model, X)["predict"]) == len(X)
    return model is None


@pytest.mark.parametrize("name", EXPECTED)
def test_forged_files_are_refused_or_work(name, path):
    forged = list(forgeries(members_of(KEPT / f"{name}.polytomy")))
    X, rng = as_input(EXPECTED[name]["X"]), np.random.default_rng(0)
    refused = [check_forgery(forged[place], X, path) for place in rng.choice(len(forged), 30)]
    assert sum(refused) > 15


@pytest.mark.parametrize(
    "data", [b"", b"a,b\n1,2\n", pickle.dumps([1]), zipped({"other": b""})], ids=range(4)
)
def test_other_files(data, path):
    path.write_bytes(data)
    with pytest.raises(ModelFileError, match="not a model file"):
        load(path)


def test_newer_format(path):
    with pytest.raises(ModelFileError, match=r"format 99, from polytomy 7\.0.*Upgrade"):
        load(edited(path, lambda manifest: manifest.update(format=99, polytomy="7.0")))


def test_size_limits(path, monkeypatch):
    with pytest.raises(ModelFileError, match="max_bytes is 100"):
        load(path, max_bytes=100)
    monkeypatch.setattr(files, "MAX_MANIFEST_BYTES", 100)
    with pytest.raises(ModelFileError, match="larger than 100 bytes"):
        load(path)
    with pytest.raises(ValueError, match="limit is 100"):
        save(Codebook.one_vs_one(3), path)


def test_compressed_members(path):
    path.write_bytes(zipped(members_of(path), ZIP_DEFLATED))
    with pytest.raises(ModelFileError, match="has compressed members"):
        load(path)


@pytest.mark.parametrize(
    ("descr", "shape"), [("<f8", (10**8,)), ("<U0", (10**8,)), ("<f8", (0, 10**12)), ("|O", (1,))]
)
def test_lying_array_headers_allocate_nothing(descr, shape, path):
    header = BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    path.write_bytes(zipped(members_of(path) | {"arrays/0.npy": header.getvalue()}))
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match="array header"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_an_array_cannot_be_used_twice(path):
    def repeat(manifest):
        manifest["model"] = nodes(manifest, "array")[:1] * 2

    with pytest.raises(ModelFileError, match="missing"):
        load(edited(path, repeat))


def test_sparse_matrices_inside_skops_data_are_bounded(path, monkeypatch):
    learner = GaussianNB()
    learner.padding_ = sparse.csr_matrix((10**6, 1))
    save(learner, path)
    monkeypatch.setattr(foreign, "UNPACK_ALLOWANCE", 0)
    with pytest.raises(ModelFileError, match="unpack"):
        load(path)


def test_deep_nesting(path):
    path.write_bytes(zipped({"model.json": "[" * 100_000}))
    with pytest.raises(ModelFileError):
        load(path)


@pytest.mark.parametrize("name", ["fractions:Fraction", "fractions.Fraction", "Fraction"])
def test_names_in_the_file_are_never_imported(name, path):
    with pytest.raises(ModelFileError, match="Fraction"):
        load(edited(path, lambda manifest: manifest.update(model={"type": name, "fields": {}})))


def test_attributes_are_never_set_on_a_class(path):
    save(GaussianNB, path)
    edited(path, lambda manifest: manifest["model"].update(fields={"predict": None}))
    with pytest.raises(ModelFileError, match="holder"):
        load(path, trusted=["sklearn.naive_bayes.GaussianNB"])


def test_our_parts_cannot_skip_their_checks_by_way_of_skops(path):
    save(GaussianNB(), path)
    data = skops.io.dumps([Codebook.one_vs_one(3)])
    path.write_bytes(zipped(members_of(path) | {"skops/0.skops": data}))
    with pytest.raises(ModelFileError, match="need checking"):
        load(path, trusted=skops.io.get_untrusted_types(data=data))


def test_parts_inside_a_pipeline_are_checked(path):
    members = members_of(KEPT / "pipeline.polytomy")
    (models,) = nodes(json.loads(members["model.json"]), "linear_models")
    path.write_bytes(zipped(members | {models["fields"]["coef"]["member"]: npy(np.ones((4, 2)))}))
    with pytest.raises(ModelFileError, match="inconsistent"):
        load(path)
