"""The manual's `python` blocks and the example scripts run. A block fenced `py` is only shown."""

import re
import runpy
import textwrap
from pathlib import Path

import pytest
import sklearn
from matplotlib import pyplot
from samples import import_lightgbm

pytestmark = pytest.mark.filterwarnings("error::FutureWarning")

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def python_blocks(page):
    """Each block's source, padded so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
        for block in BLOCK.finditer(text)
    ]


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if python_blocks(page)
]


@pytest.fixture(autouse=True)
def _leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("Agg")
    with sklearn.config_context():
        yield
    pyplot.close("all")


def test_only_python_blocks_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```py\nshown\n```\n```python\nfirst\n```\n- item\n  ```python\n  last\n  ```\n"
    )
    assert python_blocks(page) == ["\n" * 4 + "first\n", "\n" * 8 + "last\n"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    if page.name == "deploying.md":  # the ecosystem's environment runs it
        pytest.importorskip("onnxruntime")
        pytest.importorskip("eli5")
    namespace = {"__name__": "__main__"}
    for source in python_blocks(page):
        if "import lightgbm" in source:
            import_lightgbm()
        if "from mapie" in source:
            pytest.importorskip("mapie")
        exec(compile(source, page, "exec"), namespace)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
