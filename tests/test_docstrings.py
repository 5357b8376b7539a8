"""The public names document what they really take and have."""

import inspect
import re

import pytest

import polytomy
from polytomy import plot, studies

CLASSIFIERS = [getattr(polytomy, name) for name in polytomy.__all__ if name.endswith("Classifier")]


def public_callables():
    for module in (polytomy, plot, studies):
        for name in module.__all__:
            value = getattr(module, name)
            yield value
            if inspect.isclass(value):
                members = inspect.getmembers(value, lambda m: inspect.isroutine(m) and callable(m))
                yield from (member for name, member in members if not name.startswith("_"))


CALLABLES = {
    value.__qualname__: value
    for value in public_callables()
    if (getattr(value, "__module__", None) or "").startswith("polytomy")
}


def entries(value, section):
    """The names in one section of a numpydoc docstring."""
    pattern = rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)"
    body = "".join(re.findall(pattern, inspect.getdoc(value), re.MULTILINE | re.DOTALL))
    heads = [line.split(" :")[0] for line in body.splitlines() if line[:1].strip()]
    return [name.lstrip("*") for head in heads for name in head.split(", ")]


@pytest.mark.parametrize("name", CALLABLES)
def test_a_docstring_lists_exactly_the_parameters(name):
    value = CALLABLES[name]
    parameters = set(inspect.signature(value).parameters) - {"self"}
    assert sorted(entries(value, "Parameters")) == sorted(parameters)
    assert not re.search(r"^\$\w+$", inspect.getdoc(value), re.MULTILINE)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_classifier_lists_exactly_its_fitted_attributes(classifier):
    fitted = [name for name in dir(classifier) if re.fullmatch(r"[a-z]\w*_", name)]
    assert sorted(entries(classifier, "Attributes")) == fitted
