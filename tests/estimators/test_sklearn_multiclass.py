"""scikit-learn's own tests of `sklearn.multiclass`, with our classes in its place."""

import json
import re
from pathlib import Path

from samples import python

PAGE = Path(__file__).parents[2] / "docs" / "from-scikit-learn.md"
RUN = """if True:
    import json, os, pytest, sklearn.multiclass, polytomy

    class Record:
        passed, failed = [], []

        def pytest_runtest_logreport(self, report):
            if report.failed or (report.passed and report.when == "call"):
                getattr(self, report.outcome).append(report.head_line)

    for name in ("OneVsOneClassifier", "OneVsRestClassifier", "OutputCodeClassifier"):
        setattr(sklearn.multiclass, name, getattr(polytomy, name))
    os.chdir(os.environ["FOLDER"])
    options = ["-p", "no:cacheprovider", "--pyargs", "sklearn.tests.test_multiclass"]
    pytest.main(options, plugins=[Record()])
    print(json.dumps([Record.passed, Record.failed]))
"""


def test_only_the_listed_differences_fail(tmp_path):
    passed, failed = json.loads(python(RUN, FOLDER=str(tmp_path)).splitlines()[-1])
    listed = set(re.findall(r"`(test_\w+)`", PAGE.read_text(encoding="utf-8")))
    assert len(passed) > 45
    # In older versions, this one has a search that gains `predict_proba` only by fitting.
    assert {name.partition("[")[0] for name in failed} <= listed | {
        "test_ovr_multilabel_predict_proba"
    }
    assert not listed & {name.partition("[")[0] for name in passed}
