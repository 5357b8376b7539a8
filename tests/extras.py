"""Packages that only the ecosystem's environment has."""

import os
from importlib import import_module

import pytest


def needs(module):
    """Import a module. Elsewhere its tests skip, but in that environment they must run."""
    if os.environ.get("POLYTOMY_TEST_ECOSYSTEM"):
        return import_module(module)
    return pytest.importorskip(module)
