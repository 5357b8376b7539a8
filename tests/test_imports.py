"""Imports point one way, and scikit-learn's private names stay in one module."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import polytomy

SOURCE = Path(polytomy.__file__).parent
# A folder may import from itself and from earlier lines. Modules such as _rows.py come first.
LAYERS = [
    {""},
    {"tensors"},
    {"codebooks"},
    {"engines", "decoding", "probability"},
    {"estimators"},
    {"search"},
    {"studies", "storage", "tables"},
    {"plot", "export"},
    {"cli"},
]
ENGINES = "generic", "kernel_svm", "linear"


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")}


def imports(module):
    """Full names, wherever in the file the import stands."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def our_imports(module):
    names = (name for name in imports(module) if name.startswith("polytomy."))
    found = {name if name in TREES else name.rpartition(".")[0] for name in names}
    return found - {"polytomy", module}


def folder(module):
    name = module.split(".")[1]
    return name if (SOURCE / name).is_dir() else ""


INNER = sorted(set(TREES) - {"polytomy", "polytomy.__main__"})


def test_imports_point_down_the_layers():
    level = {name: number for number, names in enumerate(LAYERS) for name in names}
    upward = [
        (module, other)
        for module in INNER
        for other in our_imports(module)
        if folder(other) != folder(module) and level[folder(other)] >= level[folder(module)]
    ]
    assert not upward


def test_no_modules_import_each_other_in_a_circle():
    order = TopologicalSorter({module: our_imports(module) for module in INNER}).static_order()
    assert set(order) == set(INNER)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_imports_from_no_other(engine):
    others = tuple(f"polytomy.engines.{other}." for other in ENGINES if other != engine)
    modules = [module for module in INNER if module.startswith(f"polytomy.engines.{engine}.")]
    assert modules
    assert not [name for module in modules for name in imports(module) if name.startswith(others)]


def test_only_one_module_imports_private_names_from_scikit_learn():
    def is_private(name):
        return name.startswith("sklearn.") and "._" in name

    assert [module for module in TREES if any(map(is_private, imports(module)))] == [
        "polytomy._sklearn"
    ]
