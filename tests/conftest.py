"""With THALWEG_REQUIRE_ALL=1, as in CI, a test may skip only for want of a GPU."""

import os
import re
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _failed_if_skipped(report):
    if os.environ.get("THALWEG_REQUIRE_ALL") == "1" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if not re.search("GPU|CUDA", reason):
            report.outcome, report.longrepr = "failed", f"THALWEG_REQUIRE_ALL=1 forbids this. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


@pytest.fixture(scope="session")
def fuzz_inputs():
    """How many inputs a fuzz test tries."""
    return int(os.environ.get("THALWEG_FUZZ_INPUTS", "1000"))
