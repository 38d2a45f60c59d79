"""Runs the built programs as a user would, each test in a folder of its own."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite("pytorch_reports")

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LIGHTGAP_BUILD_DIR", ROOT / "build"))
LIGHTGAP = BUILD / "bin" / "lightgap"
AGENT = BUILD / "lib" / "liblightgap.so"
SIMULATOR = BUILD / "lib" / "lightgap" / "simulator"
PLAYER = BUILD / "tests" / "player"
EXPORTS = ROOT.parent / "shared" / "exports"
DEADLINE_S = 120

# What `tools/dev sanitize` needs preloaded into every process.
SANITIZER = os.environ.get("LIGHTGAP_SANITIZER", "")

if SANITIZER:
    # These run other people's programs, or copy or cap ours, and none of that works with it preloaded.
    UNSANITIZED_TOPICS = "attach_inject clickhouse extension_sample gpu_check html input_limits packaging"
    UNSANITIZED_TOPICS += " prometheus pytorch_samples vendor_packages"
    collect_ignore = [f"test_{topic}.py" for topic in UNSANITIZED_TOPICS.split()]

unsanitized = pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer changes what this tests")
needs_no_idle_thread = pytest.mark.skipif(
    "tsan" in SANITIZER, reason="an attach must take TSan's own thread for one that may be capturing"
)
needs_exports = pytest.mark.skipif(
    not EXPORTS.is_dir(), reason="the folder of published CSV exports is absent"
)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Keeps each test's files, control sockets and GPU locks apart from all others."""
    # A socket's path holds at most 107 bytes, which pytest's own folders can exceed.
    runtime = tempfile.mkdtemp(prefix="lightgap-test-")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIGHTGAP_RUNTIME_DIR", runtime)
    if SANITIZER:
        monkeypatch.setenv("LD_PRELOAD", SANITIZER)
    yield tmp_path
    shutil.rmtree(runtime, ignore_errors=True)


COMMON_QUIRKS = {}


@pytest.fixture(params=["obliging", "as-reported"])
def both_ways(request, monkeypatch):
    """Runs a test again on a CUPTI that behaves as users report."""
    monkeypatch.setitem(COMMON_QUIRKS, "as_reported", request.param == "as-reported")


@pytest.fixture
def node():
    """Starts programs and collectors, and kills them after the test."""
    from fleet import Node

    node = Node()
    yield node
    node.close()


def execute(*command, status=0, env=None, timeout=DEADLINE_S, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def lightgap(*arguments, **options):
    return execute(LIGHTGAP, *arguments, **options)


def report_of(*arguments):
    """The JSON report for captures or exports."""
    return json.loads(lightgap("report", "--format", "json", *arguments).stdout)


def kernel_named(report, name):
    (kernel,) = [kernel for kernel in report["kernels"] if kernel["name"] == name]
    return kernel


def note_ids(report):
    return {note["id"] for note in report["notes"]}


def wait_until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value
