"""Save and load."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import sklearn

import polytomy
from polytomy._checks import expect
from polytomy._parts import FORMAT
from polytomy.storage import foreign
from polytomy.storage.archive import ArchiveReader, ModelFileError, new_entry
from polytomy.storage.atomic import replacing
from polytomy.storage.tree import TreeReader, TreeWriter

MANIFEST = "model.json"
MAX_MANIFEST_BYTES = 32 * 2**20  # parsed JSON takes some thirty times its size


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file, or leave the file as it was.

    Parameters
    ----------
    model : object
        One of polytomy's classifiers, a codebook, or a scikit-learn estimator that contains them,
        such as a `Pipeline` or a `GridSearchCV`.
    path : str or path
        The file to write or replace.

    Raises
    ------
    TypeError
        If part of the model can't be stored, such as a lambda.
    ValueError
        If, apart from its arrays, the model takes more than 32 MiB.

    Examples
    --------
    >>> from polytomy import Codebook
    >>> path = getfixture("tmp_path") / "codes.polytomy"
    >>> save(Codebook.one_vs_one(3), path)
    >>> load(path).matrix.tolist()
    [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]
    """
    with replacing(Path(path)) as file, ZipFile(file, "w") as archive:
        encoder = TreeWriter(archive)
        try:
            tree = encoder.encode(model)
            batches = foreign.write(encoder.foreign, archive)
        except RecursionError:
            raise TypeError("Can't save a model that contains itself.") from None
        archive.writestr(new_entry(MANIFEST), _manifest(tree, batches))


def _manifest(tree: Any, batches: list[str]) -> bytes:
    manifest = {
        "format": FORMAT,
        "polytomy": polytomy.__version__,
        "scikit-learn": sklearn.__version__,
        "skops": batches,
        "model": tree,
    }
    data = json.dumps(manifest, allow_nan=False, separators=(",", ":")).encode()
    if len(data) > MAX_MANIFEST_BYTES:
        raise ValueError(
            f"Can't save this model: apart from its arrays it takes {len(data):,} bytes, and the "
            f"limit is {MAX_MANIFEST_BYTES:,}. Give long lists in its parameters as arrays."
        )
    return data


def load(
    path: str | os.PathLike[str], *, trusted: Iterable[str] = (), max_bytes: int = 8 * 2**30
) -> Any:
    """Read a model that `save` wrote, without running any code from the file.

    Parameters
    ----------
    path : str or path
        The file to read.
    trusted : list of str, optional
        Full names of the types and functions to accept beyond those that skops trusts. Models of
        the shared engines need none. The error for a file that needs some lists them.
    max_bytes : int, default=8 GiB
        A larger file is refused.

    Returns
    -------
    object
        What was saved.

    Raises
    ------
    ModelFileError
        If the file is damaged, cut off, too large, from a newer release, or holds untrusted types.
    """
    if isinstance(trusted, str | bool):
        raise TypeError("trusted must be a list of names, such as ['sklearn.tree._tree.Tree'].")
    with open(path, "rb") as file:
        try:
            return _read(file, list(trusted), max_bytes)
        except ModelFileError as error:
            raise ModelFileError(f"Can't load {path}: {error}", error.untrusted) from None
        except ImportError as error:
            raise ModelFileError(f"Can't load {path}: {error}") from error
        except Exception as error:  # bad bytes can surface as almost any error of any parser
            cause = error if isinstance(error, ValueError | BadZipFile) else repr(error)
            raise ModelFileError(
                f"Can't load {path}: it is damaged, cut off or not a model file ({cause})."
            ) from error


def _read(file: IO[bytes], trusted: list[str], max_bytes: int) -> Any:
    size = os.fstat(file.fileno()).st_size
    if size > max_bytes:
        raise ModelFileError(f"it has {size:,} bytes, and max_bytes is {max_bytes:,}.")
    expect(size > 0, "size: the file is empty")
    with ZipFile(file) as archive:
        reader = ArchiveReader(archive, size)
        manifest = json.loads(reader.read_bytes(MANIFEST, MAX_MANIFEST_BYTES))
        _check_versions(manifest)
        objects = foreign.read(manifest["skops"], reader, trusted)
        return TreeReader(reader, objects, manifest["format"]).decode(manifest["model"])


def _check_versions(manifest: dict[str, Any]) -> None:
    expect(type(manifest["format"]) is int and manifest["format"] >= 1, "format number")
    if manifest["format"] > FORMAT:
        raise ModelFileError(
            f"it has format {manifest['format']}, from polytomy {manifest.get('polytomy')}, and "
            f"polytomy {polytomy.__version__} reads formats up to {FORMAT}. Upgrade polytomy."
        )
    if manifest["skops"] and manifest["scikit-learn"] != sklearn.__version__:
        warnings.warn(
            f"This model holds estimators saved with scikit-learn {manifest['scikit-learn']}, and "
            f"{sklearn.__version__} is installed. They may fail or predict differently.",
            stacklevel=4,
        )
