"""What the progress bars show."""

import re

import pytest

from polytomy._progress import progress


@pytest.mark.parametrize(
    ("total", "shown"),
    [(None, r"Racing: 2 fits \[\d+:\d+\]"), (4, r"Racing:  47%\|.*\| 2/4 fits \[\d+:\d+<.*\]")],
)
def test_fractions_of_work_are_counted_in_whole_units(total, shown, capsys):
    with progress("Racing", total, "fits", verbose=1) as advance:
        advance(1.875)
    assert re.fullmatch(shown, capsys.readouterr().err.splitlines()[-1].strip())
