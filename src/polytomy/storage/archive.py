"""The container: an uncompressed ZIP of NumPy arrays and other bytes.

Nothing is compressed and each member is read once, so reading takes no more memory than the file's
size, whatever its headers claim. ZIP's checksums catch damage.
"""

import math
from collections.abc import Iterable
from typing import IO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from polytomy._checks import expect
from polytomy._types import Array

PLAIN_KINDS = "biufSUMm"  # dtype kinds that are only bytes: no objects and no fields


class ModelFileError(ValueError):
    """A file that can't be loaded as a model.

    Parameters
    ----------
    message : str
        What is wrong with the file.
    untrusted : iterable of str, optional
        The types and functions in it that are not trusted.

    Attributes
    ----------
    untrusted : list of str
        The names that `load` would need in `trusted`. Empty if the cause is another.
    """

    def __init__(self, message: str, untrusted: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.untrusted = list(untrusted)


def add_array(archive: ZipFile, array: Array) -> str:
    """Stream an array into a new member, and return the member's name."""
    name = f"arrays/{len(archive.filelist)}.npy"
    with archive.open(new_entry(name), "w", force_zip64=True) as member:
        npy.write_array(member, array, version=(1, 0), allow_pickle=False)
    return name


def new_entry(name: str) -> ZipInfo:
    entry = ZipInfo(name)  # with no date, so that equal models give equal files
    entry.external_attr = 0o644 << 16
    return entry


class ArchiveReader:
    def __init__(self, archive: ZipFile, size: int) -> None:
        check_members(archive, size)
        self._archive = archive
        self._unread = {entry.filename: entry for entry in archive.infolist()}

    def read_bytes(self, name: str, limit: float = math.inf) -> bytes:
        entry = self._take(name)
        expect(entry.file_size <= limit, f"archive: {name} is larger than {limit:,} bytes")
        return self._archive.read(entry)

    def read_array(self, name: str) -> Array:
        entry = self._take(name)
        with self._archive.open(entry) as member:
            _check_header(member, entry)
            member.seek(0)
            array = npy.read_array(member, allow_pickle=False)
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def _take(self, name: str) -> ZipInfo:
        expect(name in self._unread, f"archive: {name} is missing")
        return self._unread.pop(name)


def check_members(archive: ZipFile, size: int) -> None:
    """Refuse a ZIP that would unpack to more than its own size."""
    entries = archive.infolist()
    if any(entry.compress_type != ZIP_STORED for entry in entries):
        raise ValueError("it has compressed members, which a model file never has")
    expect(all(entry.file_size == entry.compress_size for entry in entries), "member sizes")
    expect(sum(entry.file_size for entry in entries) <= size, "member sizes")


def _check_header(member: IO[bytes], entry: ZipInfo) -> None:
    """NumPy allocates what a header announces, so first see that the bytes are there."""
    what = f"array header in {entry.filename}"
    expect(npy.read_magic(member) == (1, 0), what)
    shape, _, dtype = npy.read_array_header_1_0(member)
    expect(dtype.kind in PLAIN_KINDS and dtype.itemsize > 0 and min(shape, default=0) >= 0, what)
    expect(math.prod(shape) * dtype.itemsize == entry.file_size - member.tell(), what)
    expect(max(shape, default=0) <= np.iinfo(np.int32).max or 0 not in shape, what)
