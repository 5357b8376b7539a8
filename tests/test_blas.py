"""BLAS has one thread while ours call it, and all of its own again afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from polytomy import _blas, _threads
from polytomy._threads import thread_pool


def limits():
    return {item["num_threads"] for item in threadpool_info() if item["user_api"] == "blas"}


@pytest.fixture
def _two_blas_threads():
    with threadpool_limits(2):
        if limits() != {2} or _blas._libraries()[1]:
            pytest.skip("needs a threaded OpenBLAS")
        yield


@pytest.fixture
def _eight_cores(monkeypatch):
    monkeypatch.setattr(_threads, "_cpu_count", lambda: 8)


@pytest.mark.usefixtures("_two_blas_threads", "_eight_cores")
def test_the_first_thread_in_need_not_be_the_last_out():
    with ThreadPoolExecutor(1) as other, ExitStack() as theirs:
        other.submit(theirs.enter_context, thread_pool(None)).result()
        with thread_pool(None) as threads:
            other.submit(theirs.close).result()
            assert (threads.size, limits()) == (2, {1})
        assert limits() == {2}


@pytest.mark.usefixtures("_two_blas_threads")
def test_other_threads_can_set_limits_afterwards():
    def elsewhere():
        with threadpool_limits(1):
            return limits()

    with thread_pool(None):
        pass
    with ThreadPoolExecutor(1) as other:
        assert other.submit(elsewhere).result() == {1}


class PerThreadLibrary(threading.local):
    """As MKL is."""

    threads = 4

    def get_num_threads(self):
        return self.threads

    def set_num_threads(self, threads):
        self.threads = threads


@pytest.mark.usefixtures("_eight_cores")
def test_a_limit_that_is_each_threads_own(monkeypatch):
    library, together = PerThreadLibrary(), threading.Barrier(4)
    monkeypatch.setattr(_blas, "_libraries", lambda: ([], [library]))

    def limit_here(_):
        together.wait(60)
        return library.threads

    with ThreadPoolExecutor(1) as other, ExitStack() as theirs:
        other.submit(theirs.enter_context, thread_pool(None)).result()
        with thread_pool(None) as threads:
            assert threads.map(limit_here, range(4)) == [1] * 4
            other.submit(theirs.close).result()
        assert library.threads == other.submit(library.get_num_threads).result() == 4


@pytest.mark.usefixtures("_eight_cores")
@pytest.mark.parametrize(("limit", "threads"), [("3", 3), ("", 8), ("many", 8)])
def test_without_a_controller_joblibs_limit_holds(monkeypatch, limit, threads):
    monkeypatch.setattr(_blas, "_libraries", lambda: ([], []))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", limit)
    with thread_pool(None) as pool:
        assert pool.size == threads
