"""Long fits, and living in a process with others."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import Recorder, blobs, name_of
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from polytomy import CodebookClassifier, OneVsOneClassifier, OneVsRestClassifier
from polytomy._threads import hire
from polytomy.engines.identity import digest
from polytomy.engines.kernel_svm import loops

ENGINES = pytest.mark.parametrize(
    "learner", [SVC(), LogisticRegression(), GaussianNB()], ids=name_of
)


def python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_numba_is_imported_only_by_a_shared_engine():
    code = """if True:
        import sys, polytomy
        from sklearn.naive_bayes import GaussianNB
        model = polytomy.OneVsOneClassifier(GaussianNB())
        model.fit([[0], [1], [2]] * 2, [0, 1, 2] * 2).predict([[1]])
        print("numba" in sys.modules)
    """
    assert python(code) == "False"


def test_without_a_writable_compile_cache():
    code = """if True:
        from numba.core import caching
        def refuse(self): raise PermissionError
        caching._CacheLocator.ensure_cache_path = refuse
        import polytomy
        print(polytomy.OneVsOneClassifier().fit([[0], [1], [2]], list("abc")).predict([[1]])[0])
    """
    assert python(code) == "b"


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
    expected, filters = model.predict(X), list(warnings.filters)
    with threadpool_limits(2), ThreadPoolExecutor(6) as pool:
        limits = [library["num_threads"] for library in threadpool_info()]
        for predicted in pool.map(
            lambda k: (clone(model).fit(X, y) if k % 2 else model).predict(X), range(24)
        ):
            np.testing.assert_array_equal(predicted, expected)
        assert [library["num_threads"] for library in threadpool_info()] == limits
    leaked = [item for item in warnings.filters if item not in filters]
    assert ("always", None, Warning, None, 0) not in leaked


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
        with hire(model.n_jobs) as crew:
            return crew.size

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
    assert shown.count("\n") == 1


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
    expected, smo, once = model.predict(X), loops.smo, threading.Lock()

    def interrupt_then_solve(*arguments):
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        return smo(*arguments)

    monkeypatch.setattr(loops, "smo", interrupt_then_solve)
    threads_before = set(sys._current_frames())  # `threading` doesn't list a crew's threads
    with pytest.raises(KeyboardInterrupt):
        model.set_params(estimator__C=1e9).fit(X, y)
    # A thread that was only starting when the interrupt came may take a moment to end.
    for _ in range(3000):
        if not (left := sys._current_frames().keys() - threads_before):
            break
        threading.Event().wait(0.01)
    assert not left
    np.testing.assert_array_equal(model.predict(X), expected)


class DiesOnce(Recorder):
    fits, dies_at = 0, None

    def fit(self, X, y):
        if self.fits == self.dies_at:
            raise KeyboardInterrupt
        return super().fit(X, y)


def test_a_killed_fit_resumes_from_its_finished_blocks(tmp_path):
    X, y = blobs(5)
    model = OneVsOneClassifier(DiesOnce(), memory=tmp_path)
    DiesOnce.fits, DiesOnce.dies_at = 0, 7
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    DiesOnce.dies_at = None
    model.fit(X, y)
    assert DiesOnce.fits == 10


def test_the_cache_tells_an_edited_function_from_its_namesake():
    linear, again, squared = (
        (lambda A, B: A @ B.T),
        (lambda A, B: A @ B.T),
        (lambda A, B: (A @ B.T) ** 2),
    )
    assert digest(SVC(kernel=linear)) == digest(SVC(kernel=again)) != digest(SVC(kernel=squared))


@ENGINES
def test_changed_data_or_parameters_never_hit_the_cache(learner, tmp_path):
    X, y = blobs()
    changed = clone(learner).set_params(**{"C" if hasattr(learner, "C") else "var_smoothing": 0.1})
    cases = [
        (learner, X, y, None),
        (learner, X + np.eye(*X.shape), y, None),
        (learner, X, y[::-1], None),
    ]
    for estimator, *data in [*cases, (learner, X, y, y + 1.0), (changed, X, y, None), cases[0]]:
        cached = OneVsOneClassifier(estimator, memory=str(tmp_path)).fit(*data)
        fresh = OneVsOneClassifier(estimator).fit(*data)
        np.testing.assert_array_equal(cached.column_scores(X), fresh.column_scores(X))
    assert len(list(tmp_path.rglob("output.pkl"))) % 5 == 0
