"""The command neither drops what a file says nor takes its remarks for rows."""

from pathlib import Path

import pytest

FIT = "fit data -o model --no-tune --learner ridge"


def test_row_weights_stop_all_but_predict_unless_they_are_waived(run):
    header = "@relation w\n@attribute x numeric\n@attribute class {a,b}\n@data\n"
    Path("data").write_text(header + "0,a,{100}\n" * 2 + "0,b,{1}\n" * 6 + "9,b\n" * 6)
    assert "line 5 has the weight 100" in run(FIT, ok=False).err
    assert not Path("model").exists()
    run(FIT, "--ignore-weights")
    assert "--ignore-weights" in run("evaluate model data", ok=False).err
    assert run("evaluate model data --json --ignore-weights").json()["rows"] == 14
    assert len(run("predict model data").csv()) == 14


@pytest.mark.parametrize(
    ("targets", "cells", "total", "options"),
    [
        ("y", ["p", "q", "p;q"], "", "--target y --tag-sep ;"),
        ("p,q", ["1,0", "0,1", "1,1"], "20,20", "--target p,q"),
        ("y", ["p", "q", "r"], "30", "--target y"),
    ],
)
def test_evaluate_leaves_out_totals_as_fit_does(run, targets, cells, total, options):
    rows = [f"x,z,{targets}", *(f"{k % 3}.5,{k % 7},{cells[k % 3]}" for k in range(30))]
    Path("plain").write_text("\n".join(rows))
    Path("data").write_text("\n".join([*rows, f"Total,85,{total}"]))
    run(f"{FIT} {options}")
    result = run("evaluate model data --json")
    assert "row of totals" in result.err
    assert result.json() == run("evaluate model plain --json").json()


def test_evaluate_keeps_a_last_row_of_a_class_named_total(run):
    rows = [f"{['total', 'part'][k % 2]},{k % 2}.5,{k % 7}" for k in range(20)]
    Path("data").write_text("\n".join(["y,x,z", *rows]))
    Path("new").write_text("\n".join(["y,x,z", rows[1], rows[0]]))
    run(FIT, "--target", "y")
    assert run("evaluate model new --json").json()["rows"] == 2


def test_a_model_is_not_written_to_standard_output(run):
    assert "standard output" in run("fit iris -o -", ok=False).err
    assert not Path("-").exists()
