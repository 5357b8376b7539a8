"""Long fits, and living in a process with others."""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import blobs, name_of, python
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier
from polytomy._threads import thread_pool
from polytomy.engines.kernel_svm import solver

ENGINES = pytest.mark.parametrize(
    "learner", [SVC(), LogisticRegression(), GaussianNB()], ids=name_of
)


def test_numba_is_imported_only_by_a_shared_engine():
    code = """if True:
        import sys, polytomy
        from sklearn.naive_bayes import GaussianNB
        model = polytomy.OneVsOneClassifier(GaussianNB())
        model.fit([[0], [1], [2]] * 2, [0, 1, 2] * 2).predict([[1]])
        print("numba" in sys.modules)
    """
    assert python(code) == "False"


@pytest.mark.parametrize("design", ["ovo", "ovr"])
@pytest.mark.parametrize("learner", [SVC(C=10), LogisticRegression()], ids=name_of)
@pytest.mark.parametrize("cache_size", [1, None])
def test_results_do_not_depend_on_n_jobs(learner, design, cache_size):
    X, y = blobs(6, rows=300, features=50, spread=6)
    model = CodebookClassifier(learner, codebook=design, cache_size=cache_size)
    one, two = (model.set_params(n_jobs=n).fit(X, y).column_scores(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@ENGINES
def test_concurrent_fits_and_predictions_leave_the_process_as_it_was(learner):
    X, y = blobs(6, rows=100)
    model = OneVsOneClassifier(learner).fit(X, y)
    expected, show = model.predict(X), warnings.showwarning
    with threadpool_limits(2), ThreadPoolExecutor(6) as pool:
        limits = [library["num_threads"] for library in threadpool_info()]
        for predicted in pool.map(
            lambda k: (clone(model).fit(X, y) if k % 2 else model).predict(X), range(24)
        ):
            np.testing.assert_array_equal(predicted, expected)
        assert [library["num_threads"] for library in threadpool_info()] == limits
    assert warnings.showwarning is show
    with warnings.catch_warnings(record=True) as caught:
        warnings.warn("still shown", stacklevel=1)
    assert len(caught) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_use_after_fork():
    X, y = blobs(6, rows=300)
    model = OneVsOneClassifier().fit(X, y)
    expected = model.predict(X)

    def child():
        sys.exit(not np.array_equal(model.fit(X, y).predict(X), expected))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_parallel_search_does_not_oversubscribe():
    def threads(model, X, y):
        with thread_pool(model.n_jobs) as threads:
            return threads.size

    search = GridSearchCV(OneVsOneClassifier(), {"estimator__C": [1, 2]}, scoring=threads, n_jobs=2)
    assert search.fit(*blobs()).best_score_ <= max(os.cpu_count() // 2, 1)


@ENGINES
@pytest.mark.parametrize("order", ["C", "F"])
def test_memory_mapped_read_only_X(learner, order, tmp_path):
    X, y = blobs()
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = OneVsRestClassifier(learner)
    np.testing.assert_array_equal(model.fit(mapped, y).predict(mapped), model.fit(X, y).predict(X))


@ENGINES
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_one_progress_bar(learner, n_jobs, capsys):
    OneVsOneClassifier(learner, verbose=1, n_jobs=n_jobs, probability=True).fit(*blobs())
    shown = capsys.readouterr().err
    assert "6/6" in shown
    assert shown[shown.index("Fitting") :].count("\n") == 1


@pytest.fixture
def _ctrl_c_works():
    """A process started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("_ctrl_c_works")
def test_ctrl_c_stops_a_fit_that_would_not_end_and_keeps_the_earlier_model(monkeypatch):
    X, y = blobs(rows=200, spread=5)
    model = OneVsOneClassifier(SVC(kernel="linear"), n_jobs=2).fit(X, y)
    expected, smo, once = model.predict(X), solver.smo, threading.Lock()

    def interrupt_then_solve(*arguments):
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        return smo(*arguments)

    monkeypatch.setattr(solver, "smo", interrupt_then_solve)
    threads_before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        model.set_params(estimator__C=1e9).fit(X, y)
    # An idle thread ends after a moment, and one that is still solving never does.
    for _ in range(3000):
        if not (left := set(threading.enumerate()) - threads_before):
            break
        threading.Event().wait(0.01)
    assert not left
    np.testing.assert_array_equal(model.predict(X), expected)
