"""The bytes of a file, compressed or not. Its content tells, so that a pipe works too."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from polytomy._checks import listing

ZIP = b"PK\3\4"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        start = file.peek(10)
        unpack = next((way for mark, way in _UNPACKERS.items() if re.match(mark, start)), None)
        try:
            with unpack(file) if unpack else file as stream:
                yield stream
        except (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"this compressed file is damaged or cut off ({error})") from error


def _only_member(file: Any) -> Any:
    """The one file in a zip archive, or the archive itself if it is a workbook."""
    archive = zipfile.ZipFile(file)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        file.seek(0)
        return file
    # Folders end in a slash, and macOS adds hidden files of its own.
    members = [m for m in archive.infolist() if not re.search(r"(^|/)\.[^/]*$|/$", m.filename)]
    if len(members) != 1:
        names = listing([member.filename for member in members])
        raise ValueError(f"this zip archive holds {names or 'no file'}; unpack the one to read")
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # a password, or a rare method
        raise ValueError(f"this zip archive can't be opened ({error}); unpack it") from error


_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(pa.input_stream(file, "zstd")),
    ZIP: _only_member,
}
