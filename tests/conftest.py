"""In the ecosystem's environment every test must run, so there a skip is a failure."""

import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skip((yield))


def _without_skip(report):
    if report.skipped and os.environ.get("POLYTOMY_TEST_ECOSYSTEM"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip here: {report.longrepr[2]}"
    return report
