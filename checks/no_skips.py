"""A pytest plugin with which a test that would be skipped fails, and gives its reason."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


pytest_make_collect_report = pytest_runtest_makereport
