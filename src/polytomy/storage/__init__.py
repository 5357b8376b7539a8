"""Model files: versioned, written atomically, and loaded without running code from the file."""

from polytomy.storage.archive import ModelFileError
from polytomy.storage.files import load, save

__all__ = ["ModelFileError", "load", "save"]
