"""An attach while the program captures a graph. The simulator ends a program whose capture is spoilt."""

import signal
import time
from pathlib import Path

import pytest
from background import finish
from conftest import PLAYER, kernel_named, needs_no_idle_thread, note_ids, report_of, wait_until
from test_attach import attached, dormant, has_verdicts

REPLAYED = "launch-graph g; sync; print served"


def serving(wait=""):
    return f"until stop {{ launch softmax stream=own; {wait}; sleep 2 }}"


def has_launches(count):
    return lambda report: sum(row["launches"] for row in report["kernels"]) >= count


@pytest.mark.parametrize("mode, counters", [("global", "live"), ("local", "live"), ("global", "sample")])
def test_a_silent_capture_outlasts_a_window_on_another_threads_launches(mode, counters):
    silent = f"graph g mode={mode} {{ launch gemm; touch ready; wait-file stop; launch gemm }}"
    with dormant(
        PLAYER, f"launch gemm; sync; background {{ {serving()} }}; {silent}; join; {REPLAYED}"
    ) as server:
        with attached(server.pid, "--mode", counters, until=has_launches(200), live=True) as client:
            client.send_signal(signal.SIGINT)
            finish(client)
    report = report_of("window.lgap")
    assert kernel_named(report, "softmax")["verdict"] is None
    assert "capture-possible" in note_ids(report)


@needs_no_idle_thread
def test_measuring_waits_for_the_last_of_two_captures():
    first = "graph other stream=first { launch gemm; touch began; until end-first { launch gemm; sleep 20 } }"
    second = "graph g { launch gemm; touch ready; wait-file end-second; launch gemm }"
    script = f"launch gemm; sync; background {{ {first}; {serving()} }}; wait-file began; {second}"
    with dormant(PLAYER, f"{script}; {serving()}; join; {REPLAYED}") as server:
        with attached(server.pid, until=lambda report: True, live=True):
            time.sleep(0.2)
            Path("end-first").touch()
            wait_until(lambda: has_launches(200)(report_of("window.lgap")), "launches beside the second")
            assert not has_verdicts(1)(report_of("window.lgap"))
            Path("end-second").touch()
            wait_until(lambda: has_verdicts(1)(report_of("window.lgap")), "a verdict")


@pytest.mark.parametrize(
    "options, wait", [([], "sync stream=own"), (["--remember-graphs"], "")], ids=["waits", "remembered"]
)
def test_a_program_with_an_idle_thread_is_measured(options, wait):
    script = f"launch gemm; sync; touch ready; background {{ {serving(wait)} }}; join; print served"
    with dormant(*options, PLAYER, script) as server:
        with attached(server.pid, until=has_verdicts(1), live=True) as client:
            client.send_signal(signal.SIGINT)
            finish(client)
    assert "capture-possible" not in note_ids(report_of("window.lgap"))
