"""Behaviour of real CUPTI releases that their users report, and their documentation leaves out."""

import pytest
from conftest import kernel_named, note_ids
from profiling import BASIC, LIVE, profile, total
from scenarios import DURATION, OCCUPANCY, kernel

REPLAY = ("--mode", "replay")


def test_automatic_ranges_are_taken_inside_a_pushed_range():
    report = profile("launch gemm", *BASIC, *REPLAY, quirks={"auto_range_needs_push": True})
    assert kernel_named(report, "gemm")["verdict"] == "compute"


def test_a_replay_goes_on_if_the_pushed_range_is_refused():
    report = profile("launch gemm", *BASIC, *REPLAY, fail={"cuptiRangeProfilerPushRange": 7})
    assert kernel_named(report, "gemm")["verdict"] == "compute"


def test_a_profiler_that_collects_only_once_is_replaced_each_time():
    script = "launch gemm; launch softmax; launch layernorm; launch gather; " * 2
    report = profile(script, *BASIC, *REPLAY, quirks={"collects_once": True})
    # One measurement is lost in finding out.
    assert sorted(total(report, "measured").values()) == [1, 2, 2, 2]
    assert "ranges-empty" not in note_ids(report)


def test_a_cupti_that_is_newer_than_the_driver_still_hooks_launches():
    report = profile("launch gemm count=2", *BASIC, *REPLAY, quirks={"refuses_absent_calls": True})
    assert total(report, "measured") == {"gemm": 2}


@pytest.mark.parametrize("idle_ns", [0, 40_000])
def test_idle_time_in_a_live_range_does_not_make_a_short_kernel_look_slow(idle_ns):
    kernels = {"short": {**kernel(10_000, compute=20, memory=85), OCCUPANCY: 60}}
    quirks = {"user_range_idle_ns": idle_ns}
    report = profile("launch short count=40", *BASIC, *LIVE, kernels=kernels, quirks=quirks)
    row = kernel_named(report, "short")
    assert (row["verdict"], row["memory_pct"]) == ("memory", pytest.approx(85))
    assert (row["metrics"][DURATION], row["metrics"][OCCUPANCY]) == pytest.approx((10_000, 60))
    assert ("idle-margin-removed" in note_ids(report)) == (idle_ns > 0)
