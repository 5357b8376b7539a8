"""Turning whatever happens in a command into lines on standard error and an exit status."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache

import click

from polytomy.cli.commands import polytomy
from polytomy.cli.messages import say

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def run(arguments: Sequence[str] | None) -> int:
    if arguments is None:  # the process is ours
        # Imports make a million lasting objects, and searching them for cycles again and again, and
        # once more at exit, would take longer than most jobs.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            say_once = cache(say)
            warnings.showwarning = lambda message, *_, **__: say_once(f"note: {message}")
            # On Windows, click would take the ? of --no-label for a pattern of file names.
            status = polytomy.main(
                arguments, "polytomy", standalone_mode=False, windows_expand_args=False
            )
        sys.stdout.flush()
    except click.ClickException as error:
        say(f"error: {error.format_message()}")
        return error.exit_code
    except click.Abort:
        say("interrupted")
        return 130
    except Exception as error:
        if os.environ.get("POLYTOMY_TRACEBACK"):
            raise
        say(f"error: {_explain(error)}")
        return 1
    return status or 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (POLYTOMY_TRACEBACK=1 shows where)"
