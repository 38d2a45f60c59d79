"""The simulated Range Profiler: what it reads, and what it refuses to put up with."""

import math
import signal

import pytest
from scenarios import (
    ALL_REDUCE,
    COMPUTE,
    DRAM,
    KERNELS,
    ask,
    executions,
    kernel,
    run_client,
    saves,
    simulator_file,
)

WITH_COLLECTIVE = {**KERNELS, ALL_REDUCE: kernel(completes_after="gather")}


def test_kernel_replay_runs_the_real_number_of_passes_and_saves_memory():
    values = ask(
        """
        profiler = Profiler([COMPUTE, MEMORY_SOL, DURATION])
        launch("gemm")
        profiler.start()
        launch("softmax")
        answer(profiler.finish())
        """,
        memory_used=4096,
    )

    assert values == [[20, 75, 100_000]]
    assert executions() == {"gemm": 1, "softmax": 9}
    assert saves() == ["4096 softmax"]


def test_metrics_read_as_listed_then_zero_and_nan_outside_the_configuration():
    ((listed, unlisted, blocks, outside),) = ask(
        """
        profiler = Profiler([COMPUTE, "dram__bytes.sum", "sm__ctas_launched.sum"])
        profiler.start()
        launch("k", grid=77)
        answer(profiler.finish([*profiler.metrics, DRAM]))
        """,
        {"k": kernel(compute=90, memory=50, **{COMPUTE: 12.5})},
    )

    assert (listed, unlisted, blocks) == (12.5, 0, 77)
    assert math.isnan(outside)


def test_unlisted_metrics_can_read_nan():
    source = "p = Profiler([COMPUTE, MEMORY_SOL, TENSOR]); p.start(); launch('k'); answer(p.finish())"
    ((compute, memory, tensor),) = ask(source, {"k": {DRAM: 40}}, unlisted=None)

    assert memory == 40
    assert math.isnan(compute)
    assert math.isnan(tensor)


def test_values_cycle_over_launches_and_surplus_ranges_are_dropped():
    dropped, values = ask(
        """
        profiler = Profiler([DRAM], ranges=3)
        profiler.start()
        for _ in range(5):
            launch("k")
        profiler.stop()
        answer([profiler.decode(), profiler.values()])
        """,
        {"k": {DRAM: [10, 20]}},
    )

    assert (dropped, values) == (2, [[10], [20], [10]])


def test_a_user_range_adds_counts_and_weights_rates_by_duration():
    values = ask(
        """
        profiler = Profiler([DURATION, TENSOR], (USER_RANGE, USER_REPLAY))
        graph = instantiate(capture("gemm", "softmax"))
        profiler.start()
        profiler.push()
        ok(cuda.cuGraphLaunch(graph, None))
        profiler.call("PopRange")
        answer(profiler.finish())
        """
    )

    assert values == [[500_000, pytest.approx(0.8 * 85 + 0.2 * 20)]]
    assert executions() == {"gemm": 1, "softmax": 1}
    assert saves() == []


def test_user_replay_yields_a_range_only_after_every_pass():
    passes = ask(
        """
        profiler = Profiler([MEMORY_SOL], (USER_RANGE, USER_REPLAY))
        passes = []
        for _ in range(5):
            profiler.start()
            profiler.push()
            launch("softmax")
            profiler.call("PopRange")
            passes.append([profiler.stop(), profiler.decode(), profiler.values()])
        answer(passes)
        """
    )

    assert passes == [[False, 0, []]] * 4 + [[True, 0, [[75]]]]


@pytest.mark.parametrize(
    ("quirk", "durations"),
    [
        ("lazy_loading", [[400_000], [100_000]]),
        ("graph_ranges_reversed", [[100_000], [400_000]]),
        ("graphs_skipped_by_auto_range", []),
        ("empty_ranges_while_tracing", []),
    ],
)
def test_automatic_ranges_in_a_graph(quirk, durations):
    source = """
        profiler, trace = Profiler([DURATION]), Trace()
        graph = instantiate(capture("gemm", "softmax"))
        profiler.start()
        ok(cuda.cuGraphLaunch(graph, None))
        answer(profiler.finish())
    """
    assert ask(source, quirks={quirk: True}) == durations


def test_profiling_can_spoil_the_trace():
    records = ask(
        """
        profiler, trace = Profiler([DRAM]), Trace()
        profiler.start()
        launch("gemm")
        profiler.finish()
        profiler.call("Disable")
        launch("softmax")
        answer(trace.flush())
        """,
        quirks={"zero_timestamps_while_profiling": True, "wait_kernels": True},
    )

    timed = [(record["name"], record["start"] > 0) for record in records]
    assert timed == [("gemm", False), ("WaitNs", False), ("softmax", True)]


def test_processes_take_turns_at_a_devices_counters():
    codes = ask(
        """
        import subprocess, sys
        def other_process(device):
            source = f'''from cupti_client import *
        call("cuptiProfilerInitialize")
        print(cupti.cuptiRangeProfilerEnable((c_size_t * 4)(32, 0, start_context({device}).value)))'''
            return int(subprocess.check_output([sys.executable, "-B", "-c", source]))
        handle = enable_profiler(start_context())
        while_held = [other_process(0), other_process(1)]
        call("cuptiRangeProfilerDisable", handle)
        answer([*while_held, other_process(0)])
        """,
        devices=2,
    )

    assert codes == [26, 0, 0]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"fail": {"cuptiRangeProfilerEnable": 35}}, 35),
        ({"quirks": {"counters_held_elsewhere": True}}, 26),
        ({"quirks": {"profiling_unsupported": True}}, 27),
    ],
)
def test_counters_can_be_refused(fields, code):
    result = run_client(simulator_file(**fields), "enable_profiler(start_context())", status=1)

    assert f"cuptiRangeProfilerEnable returned {code}" in result.stderr


READY = "p = Profiler([DRAM]); "
USER = "p = Profiler([DRAM], (USER_RANGE, USER_REPLAY)); "
CAPTURING = "ok(cuda.cuStreamBeginCapture_v2(new_stream(), 2)); "
PENDING = f"launch('{ALL_REDUCE}', new_stream()); "


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("call('cuptiProfilerInitialize', extra_size=8)", "needs a structSize of 16"),
        ("call('cuptiRangeProfilerEnable', start_context(), c_void_p())", "before cuptiProfilerInitialize"),
        (
            "call('cuptiRangeProfilerStart', enable_profiler(start_context()))",
            "before cuptiRangeProfilerSetConfig",
        ),
        ("enable_profiler(start_context()); enable_profiler(start_context())", "twice for one context"),
        (READY + "p.start(); p.start()", "twice without a Stop"),
        (READY + "p.stop()", "without a Start"),
        (READY + "p.start(); p.decode()", "after SetConfig and Stop"),
        (READY + "p.push()", "a started profiler"),
        (READY + "p.configure((USER_RANGE, KERNEL_REPLAY))", "needs CUPTI_AutoRange"),
        (READY + "p.config[40] ^= 1; p.start()", "changed or freed"),
        (READY + "p.image[0] ^= 1; p.decode()", "needs a whole image"),
        (READY + "cuda.cuDevicePrimaryCtxReset_v2(0); p.start()", "whose context still exists"),
        (USER + "p.start(); p.push(); p.stop()", "still pushed"),
        (READY + CAPTURING + "p.start()", "Start synchronises during stream capture"),
        (READY + PENDING + "p.start()", f"Start waits for {ALL_REDUCE}"),
        (READY + PENDING + "p.call('Disable')", f"Disable waits for {ALL_REDUCE}"),
        (READY + "p.start(); " + PENDING, f"automatic range waits for {ALL_REDUCE}"),
        (USER + "p.start(); " + PENDING + "p.stop()", f"Stop waits for {ALL_REDUCE}"),
    ],
)
def test_a_breach_of_the_contract_aborts(source, complaint):
    result = run_client(simulator_file(WITH_COLLECTIVE), source, status=-signal.SIGABRT)

    assert result.stderr.startswith("lightgap simulator: ")
    assert complaint in result.stderr


def test_after_a_failed_call_cleaning_up_is_an_error_but_no_breach():
    source = """
        profiler = Profiler([DRAM])
        profiler.call("Start", expect=999)
        profiler.call("Stop", c_size_t(), c_size_t(), c_uint8(), expect=7)
    """

    assert run_client(simulator_file(fail={"cuptiRangeProfilerStart": 999}), source).stderr == ""


def test_an_unlisted_duration_reads_zero_but_takes_time_on_the_trace():
    values, (record,) = ask(
        """
        profiler, trace = Profiler([DURATION]), Trace()
        profiler.start()
        launch("k")
        answer([profiler.finish(), trace.flush()])
        """,
        {"k": {}},
    )

    assert values == [[0]]
    assert record["end"] - record["start"] == 2000
