"""--mode sample: figures for the kernels of a graph, with no pause and no replay."""

import csv
from pathlib import Path

import pytest
from background import finish, running, wait_for_file
from conftest import (
    LIGHTGAP,
    PLAYER,
    kernel_named,
    lightgap,
    needs_no_idle_thread,
    note_ids,
    report_of,
    wait_until,
)
from fleet import captures
from profiling import TRACE, note, profile, run_script
from python_host import in_python
from scenarios import ALL_REDUCE, OCCUPANCY, cupti_calls, executions, kernel, simulator_file

SAMPLE = ("--mode", "sample")
KERNELS = {
    "gemm": kernel(67_000, compute=80, memory=30, **{OCCUPANCY: 25}),
    "attention": kernel(41_000, compute=20, memory=85),
    "norm": kernel(12_000, compute=5, memory=10),
    ALL_REDUCE: kernel(23_000, compute=2, memory=15),
}
VERDICTS = {"gemm": "compute", "attention": "memory", "norm": "latency"}
GRAPH = f"graph g {{ launch gemm; launch norm; launch attention; launch {ALL_REDUCE} }}"
DECODE = f"{GRAPH}; range decode {{ launch-graph g count=400 }}; sync"


def sampled(script=DECODE, *options, kernels=KERNELS, **fields):
    return profile(script, *SAMPLE, *options, kernels=kernels, **{"jitter": 0.02, "call_log": None, **fields})


def expect_figures(report, names=VERDICTS):
    for name in names:
        row = kernel_named(report, name)
        assert (row["method"], row["verdict"], row["exact"]) == ("sample", VERDICTS[name], False)
        _, compute, memory, *_ = KERNELS[name].values()
        assert (row["compute_pct"], row["memory_pct"]) == pytest.approx((compute, memory), abs=3)
        for side in "compute", "memory":
            low, high = row[f"{side}_low_pct"], row[f"{side}_high_pct"]
            assert low <= row[f"{side}_pct"] <= high < low + 15


def test_the_kernels_of_a_graph_with_a_collective_get_verdicts_and_run_once():
    quirks = {"sample_offset_ns": -37_300, "sample_noise_pct": 2}
    report = sampled(quirks=quirks, call_log="calls.txt")
    expect_figures(report)
    assert kernel_named(report, "attention")["limiter"] == "DRAM bandwidth"
    assert kernel_named(report, "gemm")["achieved_occupancy_pct"] == pytest.approx(25, abs=3)
    assert kernel_named(report, ALL_REDUCE)["verdict"] is None
    assert [row["verdict"] for row in report["ranges"]] != [None]
    assert set(executions().values()) == {400}
    assert not any("RangeProfiler" in call for call in cupti_calls())
    assert cupti_calls().count("cuptiPmSamplingEnable") == cupti_calls().count("cuptiPmSamplingDisable") == 1

    assert (report["processes"][0]["mode"], report["processes"][0]["pause_ns"]) == ("sample", 0)
    (sampling,) = report["sampling"]
    assert sampling["offset_ns"] == pytest.approx(-37_300, abs=1000)
    assert (sampling["lost"], sampling["clock_mhz"]["mean"]) == (0, 1980)
    assert "1980 MHz" in lightgap("report", "run.lgap").stdout
    assert "compute ≈" in lightgap("diff", "run.lgap", "run.lgap").stdout
    rows = csv.DictReader(lightgap("report", "--format", "csv", "run.lgap").stdout.splitlines())
    assert {row["Method"] for row in rows if row["Compute Low"]} == {"sample"}


def test_a_sampled_kernel_is_not_sent_to_a_set_that_sampling_refuses():
    sampled(kernels=KERNELS | {"attention": kernel(41_000, compute=20, memory=65)})
    text = " ".join(lightgap("report", "run.lgap").stdout.split())
    assert text.count("--set") == text.count("--mode replay --set") > 0
    assert text.count("--section") == text.count("--mode replay --section") > 0


def test_a_report_says_to_sample_where_graphs_hold_the_time_and_have_no_verdict():
    assert "--mode sample" in note(profile(DECODE, "--mode", "live", kernels=KERNELS), "graphs-need-samples")
    assert "graphs-need-samples" not in note_ids(profile("launch gemm count=9", *TRACE, kernels=KERNELS))


@pytest.mark.parametrize("fields", [{"chip": "GA100"}, {"chip": "GB100"}, {"quirks": {"cupti_version": 24}}])
def test_other_chips_and_versions_are_sampled_in_their_own_way(fields):
    expect_figures(sampled(**fields))


def test_work_out_of_scope_is_not_credited_to_its_neighbours():
    script = f"{GRAPH}; repeat 300 {{ launch-graph g; launch attention grid=2 }}; sync"
    report = sampled(script, "-k", "norm")
    assert [row["name"] for row in report["kernels"]] == ["norm"]
    expect_figures(report, ["norm"])


def test_one_shape_has_figures_of_its_own_in_each_range():
    kernels = {"gemm": kernel([400_000, 40_000], compute=[86, 4], memory=[20, 70])}
    script = "repeat 100 { range prefill { launch gemm }; range decode { launch gemm } }; sync"
    ranges = {row["name"]: row["compute_pct"] for row in sampled(script, kernels=kernels)["ranges"]}
    assert ranges == pytest.approx({"prefill": 86, "decode": 4}, abs=2)


def test_neighbours_that_cannot_be_told_apart_are_reported_together():
    kernels = {**KERNELS, "rope": kernel(3000, compute=10, memory=90), "cache": kernel(3000, memory=50)}
    script = "graph g { launch gemm; launch attention; launch rope; launch cache }; launch-graph g count=900"
    report = sampled(script, kernels=kernels, quirks={"sample_noise_pct": 2})
    assert [kernel_named(report, name)["memory_pct"] for name in ("rope", "cache")] == [None, None]
    (group,) = report["sampling"][0]["groups"]
    assert (sorted(group["kernels"]), group["verdict"]) == (["cache", "rope"], "memory")
    assert group["memory_pct"] == pytest.approx(70, abs=7)
    assert "rope" in note(report, "sampled-together")


def test_another_process_on_the_gpu_leaves_no_figure():
    script = f"{GRAPH}; repeat 10 {{ launch-graph g count=10; sleep 5 }}; launch-graph g"
    report = sampled(script, quirks={"other_process_pct": 25})
    assert {row["compute_pct"] for row in report["kernels"]} == {None}
    assert "25%" in note(report, "sampled-others-work")


@pytest.mark.parametrize(
    "fields",
    [
        {"quirks": {"sample_overflow_every": 256}},
        {"quirks": {"garbage_timestamps_every": 10}},
    ],
)
def test_an_overflow_or_garbage_costs_only_samples_and_they_are_counted(fields):
    report = sampled(DECODE.replace("400", "900"), **fields)
    expect_figures(report)
    (sampling,) = report["sampling"]
    assert sampling["lost"] >= 200
    assert sampling["samples"] + sampling["lost"] >= 900 * 143 / 103 - 110
    assert "samples-lost" in note_ids(report)
    assert kernel_named(report, "gemm")["launches"] == 900


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"fail": {"cuptiPmSamplingEnable": 35}}, "counters-denied"),
        ({"quirks": {"counters_held_elsewhere": True}}, "counters-busy"),
        ({"fail": {"cuptiPmSamplingStart": 999}}, "counters-failed"),
    ],
)
def test_a_sampler_that_cannot_start_leaves_the_trace_whole(fields, cause):
    report = sampled(f"launch norm; sleep 200; {DECODE}", **fields)
    row = kernel_named(report, "gemm")
    assert (row["method"], row["launches"], row["verdict"]) == ("trace", 400, None)
    assert row["duration_ns"] == pytest.approx(67_000, rel=0.02)
    assert cause in note_ids(report)
    assert "graphs-need-samples" not in note_ids(report)


def test_sampling_stops_if_it_silences_the_trace():
    script = f"{GRAPH}; repeat 360 {{ launch-graph g; sleep 10 }}"
    report = sampled(script, quirks={"sampling_silences_tracing": True, "cupti_version": 26})
    assert "sampling-silenced-tracing" in note_ids(report)
    assert kernel_named(report, "gemm")["duration_ns"] == pytest.approx(67_000, rel=0.02)


def test_the_counters_are_held_only_around_the_start_stop_window():
    script = (
        f"launch norm; touch before; wait-file go; profiler-start; {DECODE}; profiler-stop; wait-file stop"
    )
    options = ["--simulate", simulator_file(KERNELS), *SAMPLE, "--profile-from-start", "off", "-o", "run"]
    with running(LIGHTGAP, "run", *options, "--", PLAYER, script) as program:
        wait_for_file("before")
        assert "cuptiPmSamplingEnable" not in cupti_calls()
        Path("go").touch()
        wait_until(lambda: "cuptiPmSamplingDisable" in cupti_calls(), "the counters to be freed")
        Path("stop").touch()
        finish(program)
    expect_figures(report_of("run.lgap"))


def test_sections_and_metrics_are_refused():
    result = run_script("launch gemm", *SAMPLE, "--set", "full", status=2)
    assert "fixed set of counters" in result.stderr


def test_attach_samples_a_server_twice_and_frees_its_counters():
    script = f"{GRAPH}; launch-graph g; touch ready; until stop {{ launch-graph g count=20; sync; sleep 20 }}"
    file = simulator_file(KERNELS, jitter=0.02, log=None, call_log=None)
    with running(LIGHTGAP, "run", "--dormant", "--simulate", file, "--", PLAYER, script) as server:
        wait_for_file("ready")
        for extra in ["--finalize"], []:
            lightgap("attach", server.pid, *SAMPLE, "--duration", "1s", "-f", "-o", "window", *extra)
            expect_figures(report_of("window.lgap"))
        Path("stop").touch()
        finish(server)


@needs_no_idle_thread
def test_collect_samples_its_windows(node):
    program = node.program(simulator_file(call_log=None))
    collector = node.collector("--every", "1h", "--duration", "1s", *SAMPLE)
    wait_until(lambda: captures(program.pid), "a window")
    collector.stop()
    row = kernel_named(report_of(*captures(program.pid)), "gemm")
    assert (row["method"], row["verdict"]) == ("sample", "compute")


def test_python_blocks_take_turns_at_sampling_and_replay():
    source = """
        import lightgap
        found = []
        for mode in "sample", "replay", "sample":
            options = {"section": "SpeedOfLight"} if mode == "replay" else {}
            with lightgap.profile(mode=mode, **options) as p:
                launch(*["gemm", "softmax"] * 20)
            row = p.report.kernel("softmax")
            found.append([row.method, round(row.memory_pct)])
        answer(found)
    """
    assert in_python(source) == [["sample", 75], ["replay", 75], ["sample", 75]]
