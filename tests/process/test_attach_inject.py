"""`lightgap attach --inject`, with the real gdb on real processes."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from background import finish, running, wait_for_file
from conftest import AGENT, LIGHTGAP, PLAYER, execute, kernel_named, lightgap, note_ids, report_of
from scenarios import simulated, simulator_file
from test_attach import has_verdicts, listed, window

PR_SET_PTRACER = 0x59616D61
ANY_PROCESS = ctypes.c_ulong(-1)
NOBODY = 65534


def allow_debuggers():
    """Under Yama, only a process's ancestors may trace it unless it says otherwise."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ANY_PROCESS, 0, 0, 0)


@contextlib.contextmanager
def without_agent(script):
    environment = simulated(simulator_file(log=None, call_log=None))
    with running(PLAYER, f"{script}; print served", env=environment, preexec_fn=allow_debuggers) as server:
        wait_for_file("ready")
        yield server
        Path("stop").touch()
        assert finish(server) == ("served\n", "")


def test_an_injected_server_is_profiled_and_stays_attachable():
    with without_agent("launch gemm; touch ready; until stop { launch gemm; sync; sleep 2 }") as server:
        first = window("--inject", server.pid, until=has_verdicts(1), live=True)
        assert "dormant" in listed()[server.pid]
        second = window(server.pid)
    assert kernel_named(first, "gemm")["verdict"] == "compute"
    assert "late-start" in note_ids(first) & note_ids(second)
    assert kernel_named(second, "gemm")["launches"] > 0


def test_a_launchers_workers_are_injected():
    worker = "spawn wait=0 { launch gemm; touch ready; until stop { launch gemm; sync; sleep 2 } }"
    with without_agent(f"{worker}; wait") as launcher:
        report = window("--inject", launcher.pid)
    (process,) = report["processes"]
    assert process["pid"] != launcher.pid
    assert "not-attached" not in note_ids(report)


def test_a_server_that_never_sleeps_is_stopped_at_a_safe_point():
    with without_agent("launch gemm; touch ready; threads 2 { until stop { launch gemm; sync } }") as server:
        lightgap("attach", "--inject", server.pid, "--duration", "50ms", "--mode", "trace", "-o", "busy")
    assert report_of("busy.lgap")["complete"]


def test_an_idle_server_is_injected_in_its_sleep():
    environment = simulated(simulator_file())
    script = "launch gemm; sync; touch ready; read-line; print woken"
    with running(
        PLAYER, script, env=environment, preexec_fn=allow_debuggers, stdin=subprocess.PIPE
    ) as server:
        wait_for_file("ready")
        lightgap("attach", "--inject", server.pid, "--duration", "50ms", "--mode", "trace")
        server.stdin.write("line\n")
        assert finish(server) == ("woken\n", "")


def test_a_missing_debugger_is_named():
    with running("sleep", "600") as target:
        assert (
            "needs the debugger gdb"
            in lightgap("attach", "--inject", target.pid, env={"PATH": "/absent"}, status=2).stderr
        )


def test_denied_ptrace_is_named():
    trace_me = "import ctypes, sys; ctypes.CDLL(None).ptrace(0, 0, 0, 0); print(flush=True); sys.stdin.read()"
    with running(sys.executable, "-c", trace_me, stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        errors = lightgap("attach", "--inject", target.pid, status=2).stderr
    assert f"ptrace is denied: process {target.pid} is already traced by {os.getpid()}" in errors


@pytest.mark.skipif(os.geteuid() != 0, reason="starting a process as another user needs root")
def test_a_target_that_cannot_see_the_library_is_left_running(workspace):
    private = workspace / "private"
    private.mkdir(mode=0o700)
    for source, folder in [(LIGHTGAP, "bin"), (AGENT, "lib")]:
        (private / folder).mkdir()
        shutil.copy(source, private / folder)
    with running("cat", user=NOBODY, stdin=subprocess.PIPE) as target:
        errors = execute(private / "bin" / "lightgap", "attach", "--inject", target.pid, status=2).stderr
        target.stdin.write("alive")
        assert finish(target) == ("alive", "")
    assert "cannot see or load" in errors
