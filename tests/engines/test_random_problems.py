import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("family", ["kernel", "linear"])
def test_shared_engines_equal_the_generic_one_with_bounds_checks(family, tmp_path):
    # Numba's cache doesn't know about the switch, so this needs a cache and a process of its own.
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).parents[1] / "random_problems.py", family, "60"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout.strip() == "compared 60", result.stderr
