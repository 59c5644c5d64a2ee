"""With `pytest --bulkhead`, a test whose kernel faults fails with the report, and the tests after it run."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from ._command import BulkheadError
from ._enable import enable, reports
from ._report import Report
from ._running import start_afresh


class _Judge:
    def __init__(self, warnings: str) -> None:
        self._seen = 0
        self._seen_at_fresh_start = 0
        self._shown: list[Report] = []  # As failures of the current test.
        self._warnings = warnings

    def pytest_sessionstart(self) -> None:
        sys.stderr.write(self._warnings)

    def _new_reports(self) -> list[Report]:
        every = reports()
        new, self._seen = every[self._seen :], len(every)
        return [report for report in new if report.kind != "recovered"]

    def pytest_collection_finish(self) -> None:
        self._new_reports()  # No test has run, so none is to blame. They are on stderr.

    @pytest.hookimpl(tryfirst=True)  # Before the test's fixtures.
    def pytest_runtest_setup(self) -> None:
        start_afresh(has_reports=self._seen > self._seen_at_fresh_start)
        self._seen_at_fresh_start = self._seen
        self._shown.clear()

    @pytest.hookimpl(hookwrapper=True, trylast=True)  # Before the hook that applies xfail.
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        result = outcome.get_result()
        new = self._new_reports()
        if new and not item.get_closest_marker("bulkhead_expected"):
            text = "\n".join(map(str, new))
            result.longrepr = f"{text}\n\n{result.longreprtext}" if result.failed else text
            result.outcome = "failed"
            self._shown += new
        # The library has written them to stderr too.
        for report in self._shown:
            sections = ((title, text.replace(report.text, "")) for title, text in result.sections)
            result.sections = [(title, text) for title, text in sections if text]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--bulkhead",
        action="store_true",
        help="run OpenCL under Bulkhead, and fail the tests that cause a report; BULKHEAD_* variables apply",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may list OpenCL's devices, after which it would be too late."""
    if not early_config.known_args_namespace.bulkhead:
        return
    try:
        # pytest captures stderr at this point, so warnings are kept for later.
        with contextlib.redirect_stderr(io.StringIO()) as warnings:
            # Tests often share a context, which must outlive a bad launch.
            enable(on_fault=os.environ.get("BULKHEAD_ON_FAULT") or "skip")
    except BulkheadError as error:
        raise pytest.UsageError(str(error)) from None
    early_config.pluginmanager.register(_Judge(warnings.getvalue()), "bulkhead-judge")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "bulkhead_expected: Bulkhead's reports do not fail this test")
