"""The pool of threads that shared engines run on."""

import gc
import threading
import time
import weakref

import pytest

from polytomy._threads import Memo, ThreadPool


def test_deeply_nested_maps_finish_in_order_and_within_the_limit():
    threads, lock, running, peak = ThreadPool(3), threading.Lock(), 0, 0

    def leaves(path):
        nonlocal running, peak
        if len(path) < 4:
            return [
                leaf for part in threads.map(leaves, [path + k for k in "012"]) for leaf in part
            ]
        with lock:
            running += 1
            peak = max(peak, running)
        threading.Event().wait(0.001)
        with lock:
            running -= 1
        return [int(path, 3)]

    assert leaves("") == list(range(81))
    assert 1 < peak <= 3
    threads.close()


def test_the_first_real_error_is_the_one_raised():
    threads = ThreadPool(2)
    with pytest.raises(ZeroDivisionError):
        threads.map(
            lambda outer: threads.map(lambda inner: 1 / (outer + inner - 7), range(5)), range(5)
        )
    threads.close()


def test_a_thread_that_waits_for_a_shared_value_lends_its_core():
    threads, memo, helped = ThreadPool(2), Memo(), threading.Event()

    def compute():
        owner = threading.get_ident()
        threads.map(
            lambda _: helped.wait(0.01) if threading.get_ident() == owner else helped.set(),
            range(1000),
        )
        return object()

    first, second = threads.map(lambda _: memo.get("key", compute, threads), range(2))
    assert first is second
    assert helped.is_set()
    threads.close()


def test_a_map_lets_go_of_its_work_without_the_garbage_collector():
    def function(item):
        return item

    reference = weakref.ref(function)
    gc.disable()
    try:
        ThreadPool().map(function, range(3))
        del function
        assert reference() is None
    finally:
        gc.enable()


def threads_of_one_map(threads):
    together = threading.Barrier(threads.size)

    def meet(_):
        together.wait(60)
        return threading.current_thread()

    return set(threads.map(meet, range(threads.size)))


def test_no_thread_outlives_its_pool():
    threads = ThreadPool(3)
    used = threads_of_one_map(threads) - {threading.current_thread()}
    threads.close()
    assert [thread.is_alive() for thread in used] == [False, False]


def test_without_new_threads_the_caller_does_the_work(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert ThreadPool(3).map(abs, range(-5, 0)) == [5, 4, 3, 2, 1]


def test_work_for_a_thread_that_could_not_start_is_not_left_half_done(monkeypatch):
    """The executor keeps such work, and gives it to the next thread that is free."""
    threads, start, started = ThreadPool(3), threading.Thread.start, []
    refused, taken_over = threading.Event(), threading.Event()

    def start_only_one(thread):
        if started:
            refused.set()
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    def inner(item):
        if threading.current_thread() in started:
            taken_over.set()
            time.sleep(0.2)
        else:
            taken_over.wait(0.2)
        return item

    def outer(_):
        if threading.current_thread() in started:
            return refused.wait(60)
        return threads.map(inner, range(2))

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    assert threads.map(outer, range(2)) == [[0, 1], True]
    threads.close()
