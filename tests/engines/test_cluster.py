"""Fits on a Dask cluster of worker processes on loopback."""

import os
from pathlib import Path

import joblib
import numpy as np
import pytest
from samples import blobs, name_of
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from tagged import texts

from polytomy import CodebookClassifier, LabelTreeClassifier, OneVsOneClassifier

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_label_tree_equals_the_local_one(client):
    X, Y, _ = texts()
    model = LabelTreeClassifier(leaf_size=10, n_trees=2)
    local, before = clone(model).fit(X, Y), tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        model.fit(X, Y)
    assert tasks_run(client) >= before + 10
    np.testing.assert_array_equal(model.decision_function(X), local.decision_function(X))


@pytest.mark.parametrize("learner", [SVC(), LogisticRegression(), GaussianNB()], ids=name_of)
@pytest.mark.parametrize("options", [{"probability": True}, {"codebook": "ovr"}])
def test_the_model_equals_the_local_one(client, learner, options):
    X, y = blobs(6, rows=400, features=20, spread=4)
    model = CodebookClassifier(learner, **options)
    local, before = clone(model).fit(X, y), tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        model.fit(X, y)
    assert tasks_run(client) > before
    np.testing.assert_allclose(model.decision_function(X), local.decision_function(X), atol=1e-9)


def test_the_options_of_joblibs_backend_reach_every_task(client):
    def counts():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before = counts()
    chosen, other = before
    with joblib.parallel_config(backend="dask", workers=[chosen], retries=1):
        OneVsOneClassifier(GaussianNB()).fit(*blobs(6))
    assert counts()[chosen] >= before[chosen] + 15
    assert counts()[other] == before[other]


def test_errors_come_back_with_their_classes(client):
    X, y = blobs()
    X[y == 3] = np.nan
    with (
        joblib.parallel_config(backend="dask"),
        pytest.raises(ValueError, match=r"(?s)NaN.*'3 vs "),
    ):
        OneVsOneClassifier(GaussianNB()).fit(X, y)


def test_inside_a_search_on_the_cluster(client):
    X, y = blobs()
    search = GridSearchCV(OneVsOneClassifier(SVC()), {"estimator__C": [0.01, 1]}, n_jobs=-1)
    expected = clone(search).set_params(n_jobs=1).fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], expected)


def test_a_worker_killed_in_mid_fit(client, tmp_path):
    marker = str(tmp_path / "killed")

    class DiesAfterABlock(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if "_solve_block" in str(key) and finish == "memory" and not os.path.exists(marker):
                Path(marker).touch()
                os._exit(1)

    client.register_plugin(DiesAfterABlock())
    X, y = blobs(6, rows=400, features=20, spread=4)
    with joblib.parallel_config(backend="dask"):
        model = OneVsOneClassifier(SVC()).fit(X, y)
    assert os.path.exists(marker)
    np.testing.assert_array_equal(model.column_scores(X), clone(model).fit(X, y).column_scores(X))
