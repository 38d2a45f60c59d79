"""The fixture lightgap_kernels, in a user's own test file."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from conftest import execute
from python_host import IMPORT_PATH
from scenarios import simulated, simulator_file

USERS_TESTS = """
from simulated_model import launch

def test_passes(lightgap_kernels):
    lightgap_kernels.bench(lambda: launch("gemm"))
    assert lightgap_kernels.check(verdict="compute", min_sol=80).launches == 30

def test_block(lightgap_kernels):
    with lightgap_kernels.profile():
        launch("gemm", "softmax")
    lightgap_kernels.check("softmax", verdict="memory", min_memory=75)

def test_regressed(lightgap_kernels):
    lightgap_kernels.bench(lambda: launch("gather"))
    lightgap_kernels.check(verdict="memory", min_sol=60)

def test_unmeasured(lightgap_kernels):
    lightgap_kernels.bench(lambda: launch("gemm"), mode="trace")
    lightgap_kernels.check(min_sol=0)

def test_absent(lightgap_kernels):
    lightgap_kernels.bench(lambda: launch("gemm"))
    lightgap_kernels.check("gemv")
"""


def failures_of(source, status):
    Path("test_user.py").write_text(source)
    variables = {**simulated(simulator_file()), **IMPORT_PATH, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    execute(
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "pytest_lightgap",
        "--junitxml=out.xml",
        env=variables,
        status=status,
    )
    cases = ElementTree.parse("out.xml").iter("testcase")
    return {case.get("name"): "".join(result.get("message") for result in case) for case in cases}


def test_a_kernels_test_asserts_its_verdict_and_sol():
    failures = failures_of(USERS_TESTS, status=1)
    assert failures["test_passes"] == failures["test_block"] == ""
    assert "the verdict is latency, not memory; sol_pct is 10.0, below 60" in failures["test_regressed"]
    assert "not measured" in failures["test_unmeasured"]
    assert "Did you mean 'gemm'" in failures["test_absent"]


def test_a_suite_that_does_not_use_the_fixture_gets_no_agent():
    source = "def test_other():\n    assert 'liblightgap' not in open('/proc/self/maps').read()"
    assert failures_of(source, status=0) == {"test_other": ""}
