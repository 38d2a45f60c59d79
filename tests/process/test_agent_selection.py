"""Which launches are in scope, and which of those are measured."""

import signal

import pytest
from conftest import kernel_named, note_ids, report_of
from profiling import BASIC, TRACE, last_report, profile, run_script, total
from scenarios import executions, kernel

MANGLED = "_ZN2ns4gemmIfEEvPT_"


def launches(script, *options, **settings):
    return total(profile(script, *TRACE, *options, **settings), "launches")


def test_every_entry_point_is_hooked():
    ways = [
        "kernel",
        "ex",
        "cooperative",
        "library",
        "legacy",
        "kernel ptsz=1",
        "ex ptsz=1",
        "cooperative ptsz=1",
    ]
    report = profile("; ".join(f"launch gemm block=32 via={way}" for way in ways), *TRACE)
    gemm = kernel_named(report, "gemm")
    assert (gemm["launches"], gemm["total_ns"]) == (len(ways), len(ways) * 400_000)


def test_threads_streams_contexts_and_devices_are_all_seen():
    script = """
        threads 4 { repeat 20 { launch gemm stream=a; launch softmax stream=b } }
        context own; launch gemm count=5
        device 1; launch gemm count=7
    """
    report = profile(script, *BASIC, devices=2)
    found = {(row["name"], row["device"]): (row["launches"], row["verdict"]) for row in report["kernels"]}
    assert found == {
        ("gemm", 0): (85, "compute"),
        ("softmax", 0): (80, "memory"),
        ("gemm", 1): (7, "compute"),
    }


def test_a_kernel_is_a_name_with_its_shape():
    report = profile("launch gemm grid=8; launch gemm grid=8 smem=1K; launch gemm grid=9 count=2", *TRACE)
    assert sorted(row["launches"] for row in report["kernels"]) == [1, 1, 2]


def test_start_and_stop_gate_the_run():
    script = "launch gemm; profiler-start; profiler-start; launch softmax; profiler-stop; launch gather"
    assert launches(script) == {"gemm": 1, "softmax": 1}
    assert launches(script, "--profile-from-start", "off") == {"softmax": 1}
    assert len(launches(script, "--disable-profiler-start-stop")) == 3


def test_nothing_outside_the_gate_is_replayed():
    script = "launch gemm count=3; profiler-start; launch softmax; profiler-stop; launch gemm"
    profile(script, *BASIC, "--profile-from-start", "off")
    assert executions() == {"gemm": 4, "softmax": 9}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-k", "gemm"], {"gemm"}),
        (["-k", "gem"], set()),
        (["-k", "regex:gem|max"], {"gemm", "softmax"}),
        (["-k", "regex:gemm<float>", "--kernel-name-base", "demangled"], {"gemm"}),
        (["-k", MANGLED, "--kernel-name-base", "mangled"], {"gemm"}),
    ],
)
def test_names_select(options, expected):
    kernels = {MANGLED: kernel(), "softmax": kernel()}
    assert set(launches(f"launch {MANGLED}; launch softmax", *options, kernels=kernels)) == expected


def test_skips_count_what_they_say():
    script = "repeat 10 { launch gemm; launch softmax }"
    assert launches(script, "-k", "gemm", "--launch-skip", "4") == {"gemm": 6}
    assert launches(script, "-k", "gemm", "--launch-skip-before-match", "4") == {"gemm": 8}
    assert launches(script, "--launch-skip", "4") == {"gemm": 8, "softmax": 8}


def test_launch_count_limits_measuring_and_not_counting():
    script = "repeat 20 { launch gemm; launch softmax }"
    report = profile(script, *BASIC, "-k", "regex:gemm", "--launch-skip", "5", "--launch-count", "4")
    gemm = kernel_named(report, "gemm")
    assert (gemm["launches"], gemm["measured"], gemm["passes"]) == (15, 4, 9)
    assert executions() == {"gemm": 20 + 4 * 8, "softmax": 20}


@pytest.mark.parametrize(("mode", "measured"), [("global", 1), ("per-gpu", 2), ("per-launch-config", 3)])
def test_filter_mode_says_what_a_count_is_over(mode, measured):
    script = "launch gemm grid=1 count=2; launch gemm grid=2 count=2; device 1; launch gemm grid=3 count=2"
    report = profile(script, *BASIC, "-c", "1", "--filter-mode", mode, devices=2)
    assert total(report, "measured") == {"gemm": measured}


def test_kill_ends_the_program_with_a_whole_capture():
    options = ["-c", "2", "--kill", "yes"]
    result = run_script("launch gemm count=50; print survived", *BASIC, *options, status=None)
    assert result.stdout == "" and result.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert last_report()["complete"]
    assert total(last_report(), "measured") == total(last_report(), "launches") == {"gemm": 2}


@pytest.mark.parametrize("form", ["ascii", "wide", "registered"])
def test_range_names_of_every_form_reach_the_filter(form):
    script = f"""
        launch gather
        range décode domain=engine as={form} {{ launch gemm }}
        start batch as={form}; launch softmax; end batch
        range décode {{ launch layernorm }}
    """
    filters = ["--nvtx-include", "engine@décode/", "--nvtx-include", "batch"]
    assert launches(script, *filters) == {"gemm": 1, "softmax": 1}


def test_an_exclude_vetoes():
    script = "range step { launch gemm; range tune { launch softmax; range inner { launch gather } } }"
    assert set(launches(script, "--nvtx-include", "step/", "--nvtx-exclude", "tune]")) == {"gemm", "gather"}


def test_pushed_ranges_belong_to_their_thread_and_started_ones_to_all():
    script = "start serving; range step { launch gemm; threads 1 { launch softmax } }"
    assert set(launches(script, "--nvtx-include", "step/")) == {"gemm"}
    assert set(launches(script, "--nvtx-include", "serving")) == {"gemm", "softmax"}
    in_process_scope = launches(script, "--nvtx-include", "step/", "--nvtx-push-pop-scope", "process")
    assert set(in_process_scope) == {"gemm", "softmax"}


def test_time_is_attributed_to_nested_ranges():
    run_script("repeat 3 { range step { launch gemm; range attention { launch softmax count=2 } } }", *TRACE)
    ranges = report_of("--group-by", "range", "run.lgap")["ranges"]
    assert sorted(row["total_ns"] for row in ranges) == [600_000, 1_800_000]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--profile-from-start", "off"], "gate-never-opened"),
        (["-k", "gem"], "filter-matched-nothing"),
        (["--nvtx-include", "step"], "nvtx-missing-slash"),
        (["--launch-skip", "5"], "skipped-every-launch"),
    ],
)
def test_an_empty_run_says_why(options, reason):
    report = profile("range step { launch gemm }", *TRACE, *options)
    assert report["kernels"] == [] and reason in note_ids(report)
