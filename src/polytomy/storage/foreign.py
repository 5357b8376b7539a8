"""Other libraries' objects, which skops stores and its trust list guards."""

import json
import warnings
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from sklearn.exceptions import InconsistentVersionWarning

from polytomy._checks import expect
from polytomy._extras import require
from polytomy.storage import catalog
from polytomy.storage.archive import ArchiveReader, ModelFileError, check_members, new_entry

# skops takes time quadratic in the arrays of one dump, and a model may have thousands of learners.
BATCH_SIZE = 16

# skops compresses sparse matrices, so a batch may unpack to more than its size, up to this much.
UNPACK_RATIO = 50
UNPACK_ALLOWANCE = 256 * 2**20

# skops trusts these anyway, but doesn't find them after `patch_sklearn`.
_TRUSTED = ["sklearn.linear_model._logistic.LogisticRegression", "sklearn.svm._classes.SVC"]
# An imputer keeps one. It holds no code, and skops reads it from an empty array.
_TRUSTED += ["numpy.dtype"]


def _skops() -> Any:
    return require("skops.io", extra="storage", purpose="A model with another library's objects")


def write(objects: list[Any], archive: ZipFile) -> list[str]:
    """Store the objects, and return the names of the members that hold them."""
    names: list[str] = []
    loadable: set[str] = set()
    for start in range(0, len(objects), BATCH_SIZE):
        names.append(f"skops/{len(names)}.skops")
        archive.writestr(new_entry(names[-1]), _dump(objects[start : start + BATCH_SIZE], loadable))
    return names


def _dump(batch: list[Any], loadable: set[str]) -> bytes:
    """skops writes some things that it can't read back, so try each new type now and not later."""
    skops = _skops()
    try:
        data = skops.dumps(batch)
        needed = skops.get_untrusted_types(data=data)
        if not loadable.issuperset(needed):
            skops.loads(data, trusted=needed)
    except RecursionError:
        raise
    except Exception as error:
        raise TypeError(
            f"Can't save part of this model: {error}. Functions and classes must be defined at the "
            "top level of a module, so a lambda can't be stored."
        ) from error
    if catalog.ours_among(needed):
        raise TypeError(
            "Can't save this model: it keeps a polytomy object where loading couldn't check it. "
            "Keep it in an attribute, a list, a tuple or a plain dict."
        )
    loadable.update(needed)
    return data


def read(names: list[str], archive: ArchiveReader, trusted: list[str]) -> list[Any]:
    """Rebuild the objects, but only once every batch has passed its checks."""
    batches = [archive.read_bytes(name) for name in names]
    if sum(map(_unpacked_size, batches)) > UNPACK_ALLOWANCE + UNPACK_RATIO * sum(map(len, batches)):
        raise ModelFileError("its learners would unpack to far more than the file's size.")
    trusted = trusted + _TRUSTED
    _check_trust(batches, trusted)
    # `load` gives one warning in place of one for each estimator.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return [item for data in batches for item in _skops().loads(data, trusted=trusted)]


def _check_trust(batches: list[bytes], trusted: list[str]) -> None:
    needed = {name for data in batches for name in _skops().get_untrusted_types(data=data)}
    expect(not catalog.ours_among(list(needed)), "skops data: it holds parts that need checking")
    if untrusted := sorted(needed.difference(trusted)):
        raise ModelFileError(
            "it holds types that could run code or crash if the file is hostile. If you trust "
            f"its source, load it with trusted={untrusted}.",
            untrusted,
        )


def _unpacked_size(data: bytes) -> int:
    """The bytes that skops would allocate for a batch's arrays: it sets no limit of its own."""
    sizes = []

    def note(node: dict[str, Any]) -> None:
        if isinstance(node.get("file"), str):
            sizes.append(archive.getinfo(node["file"]).file_size)
            if node.get("__loader__") == "SparseMatrixNode":
                with ZipFile(BytesIO(archive.read(node["file"]))) as matrix:
                    sizes.extend(entry.file_size for entry in matrix.infolist())

    with ZipFile(BytesIO(data)) as archive:
        check_members(archive, len(data))
        json.loads(archive.read("schema.json"), object_hook=note)
    return sum(sizes)
