"""Whatever is wrong with the compile cache, a kernel gives its own result."""

import errno
import gc
import importlib.util
import sys

import numba
import pytest
from numba.core import caching

from polytomy import _compiler

SOURCE = """
from polytomy._compiled import compiled

@compiled
def part(x):
    return x + {}

@compiled
def kernel(x):
    return part(x)
"""


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Imports a kernel afresh, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "kernels.py"
    path.write_text(SOURCE.format(1))

    def load():
        spec = importlib.util.spec_from_file_location("kernels", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "kernels", module)
        spec.loader.exec_module(module)
        return module.kernel

    return load


def zero_the_code(data):
    middle = len(data) // 8
    return data[:middle] + bytes(500) + data[middle + 500 :]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], zero_the_code])
def test_damage_costs_one_compilation(new_kernel, tmp_path, files, damage):
    new_kernel()(1)
    (path,) = tmp_path.rglob("kernels.kernel" + files)
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 1):
        kernel = new_kernel()
        assert kernel(1) == 2
        assert len(kernel.stats.cache_hits) == hits


def test_a_failed_write_does_not_revive_older_code(new_kernel, tmp_path, monkeypatch):
    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert new_kernel()(1) == 2
    (tmp_path / "kernels.py").write_text(SOURCE.format(100))
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", no_room)
    assert new_kernel()(1) == new_kernel()(1) == 101


def test_without_a_writable_folder(new_kernel, monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert new_kernel()(1) == 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_told_once_of_compiling(new_kernel, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    for expected in (is_terminal, 0):  # the second process finds the cache
        _compiler._announce.cache_clear()
        kernel = new_kernel()
        assert (kernel(1), kernel(1.5)) == (2, 2.5)
        assert capsys.readouterr().err.count("compiling") == expected


@pytest.mark.parametrize("collects", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(new_kernel, collects):
    try:
        (gc.enable if collects else gc.disable)()
        with pytest.raises(numba.TypingError):
            new_kernel()("text")
        assert gc.isenabled() == collects
    finally:
        gc.enable()
