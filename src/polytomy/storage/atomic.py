"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

_DRAFT = ".polytomy-{}.part"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Can't save to {path}: its folder doesn't exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Can't save to {path}: it exists and isn't a regular file.")
    _remove_abandoned_drafts(target.parent)
    with _new_draft(target.parent) as (draft, file):
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def _new_draft(folder: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """A draft is locked for as long as its writer lives. On Windows, being open locks it."""
    while True:
        draft = folder / _DRAFT.format(secrets.token_hex(8))
        with ExitStack() as stack:
            stack.callback(draft.unlink, missing_ok=True)
            file = stack.enter_context(draft.open("xb"))
            if sys.platform != "win32":
                lock = os.dup(file.fileno())  # to outlast the file
                stack.callback(os.close, lock)
                with suppress(OSError):  # where there are no locks, nothing is removed either
                    fcntl.flock(lock, fcntl.LOCK_EX)
            if draft.exists():  # or else another save removed it before it was locked
                yield draft, file
                return


def _remove_abandoned_drafts(folder: Path) -> None:
    """A process that is killed can't remove its own."""
    for draft in folder.glob(_DRAFT.format("[0-9a-f]" * 16)):
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":
                lock = os.open(draft, os.O_RDONLY | os.O_NONBLOCK)
                stack.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()
