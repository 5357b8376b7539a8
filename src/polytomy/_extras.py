"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import an optional module, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}. Install polytomy again with its '{extra}' extra: "
            f'pip install ".[{extra}]" in its source folder, or with its wheel for the dot.',
            name=error.name,
        ) from error
