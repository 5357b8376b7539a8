import io
import json
from typing import NamedTuple

import pandas as pd
import pytest

from polytomy.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def csv(self):
        return pd.read_csv(io.StringIO(self.out), dtype=str, keep_default_na=False)

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, *more, ok=True):
        result = Result(main([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert (result.status == 0) == ok, result.err
        return result

    return run
