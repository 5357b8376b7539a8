"""The `polytomy` command."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

from polytomy._extras import require

_CLI_EXTRA = ("chardet", "clevercsv", "click", "pandas", "pyarrow", "python_calamine", "rich")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        for module in _CLI_EXTRA:
            if find_spec(module) is None:  # importing them all would slow `--help` down
                require(module, extra="cli", purpose="The command")
    except ModuleNotFoundError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    from polytomy.cli.running import run

    return run(arguments)
