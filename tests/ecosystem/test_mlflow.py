"""MLflow logs, loads and serves a model, from a SQLite file and on the loopback interface only."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, logistic
from scipy import sparse
from sklearn.svm import SVC, LinearSVC

from polytomy import (
    CodebookClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}  # read on import
mlflow, skops = pytest.importorskip("mlflow"), pytest.importorskip("skops.io")

X, numbers = blobs()
FRAME, y = pd.DataFrame(X, columns=["a", "b", "c"]), np.array(["p", "q", "r", "s"])[numbers]


def name_in_full(model):
    return f"{type(model).__module__}.{type(model).__name__}"


@pytest.mark.parametrize(
    ("model", "rows", "labels"),
    [
        (OneVsOneClassifier(SVC(), probability=True), FRAME, y),
        (OneVsRestClassifier(logistic(1)), FRAME, np.eye(4, dtype=int)[numbers]),
        (OutputCodeClassifier(LinearSVC()), sparse.csr_matrix(X), y),
        (CodebookClassifier(SVC(), codebook="tree"), sparse.csr_matrix(X), numbers),
    ],
    ids=["calibrated", "multilabel", "linear", "sparse kernel"],
)
def test_the_default_save_needs_trust_in_the_classifier_alone(model, rows, labels, tmp_path):
    model.fit(rows, labels)
    assert skops.get_untrusted_types(data=skops.dumps(model)) == [name_in_full(model)]
    options = {"skops_trusted_types": [name_in_full(model)], "pip_requirements": ["polytomy"]}
    mlflow.sklearn.save_model(model, tmp_path / "model", **options)
    assert (tmp_path / "model" / "model.skops").exists()
    loaded = mlflow.sklearn.load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))


def test_a_logged_model_loads_and_serves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/runs.db")
    model = OneVsOneClassifier(logistic(1), probability=True).fit(FRAME, y)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            model,
            name="model",
            input_example=FRAME[:2],
            skops_trusted_types=[name_in_full(model)],
            pip_requirements=["polytomy"],
        )
    expected = model.predict(FRAME).tolist()
    with serving(logged.model_uri, tmp_path / "server.log") as post:
        assert mlflow.pyfunc.load_model(logged.model_uri).predict(FRAME).tolist() == expected
        assert post({"dataframe_records": FRAME.to_dict("records")}) == {"predictions": expected}


@contextmanager
def serving(uri, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--model-uri", uri]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )

    def post(body):
        deadline = time.monotonic() + 300
        while f"running on http://127.0.0.1:{port}" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        connection = HTTPConnection("127.0.0.1", port, timeout=300)
        connection.request(
            "POST", "/invocations", json.dumps(body), {"Content-Type": "application/json"}
        )
        return json.load(connection.getresponse())

    try:
        yield post
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # the server is a child of the command
        server.wait()
