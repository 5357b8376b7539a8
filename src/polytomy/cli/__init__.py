"""The `polytomy` command."""

import sys
from collections.abc import Sequence

from polytomy._extras import require


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        require("click", extra="cli", purpose="The command")
    except ModuleNotFoundError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    from polytomy.cli.running import run

    return run(arguments)
