"""Runs the tests in this folder, and reports as cmocka does."""

import sys
from pathlib import Path

import pytest

VERDICTS = {"passed": "[       OK ]", "failed": "[  FAILED  ]", "skipped": "[  SKIPPED ]"}


class Reporter:
    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.outcome != "passed":
            print(f"\n[ RUN      ] {report.nodeid}\n{VERDICTS[report.outcome]} {report.nodeid}")


arguments = [str(Path(__file__).parent), "-q", "-p", "no:cacheprovider", *sys.argv[1:]]
sys.exit(pytest.main(arguments, [Reporter()]))
