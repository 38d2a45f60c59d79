"""The conditions behind public bug reports against other CUPTI tools, as far as the simulator has them."""

import sys

from conftest import AGENT, execute, kernel_named, note_ids, unsanitized
from faults import (
    LIVE,
    REPLAY,
    TRACE,
    launches,
    preloaded,
    quiet_file,
    survive,
    survive_alone,
    timed,
    total,
)
from scenarios import ALL_REDUCE, KERNELS, cupti_calls, executions, kernel, simulator_file

SYMMETRIC_ALL_REDUCE = "multimem_all_reduce_kernel"


def with_collective(name):
    """The simulator aborts where a GPU would hang: on a wait for the first launch of a pair."""
    return simulator_file({**KERNELS, name: kernel(completes_after=name)})


def test_an_all_reduce_that_waits_for_its_peer_is_never_waited_for():
    """NVIDIA/nccl-tests#101"""
    script = f"repeat 4 {{ launch {ALL_REDUCE} stream=a; launch gemm; launch {ALL_REDUCE} stream=b }}"
    report = survive(with_collective(ALL_REDUCE), script, *REPLAY)
    assert launches(report) == {ALL_REDUCE: 8, "gemm": 4} and executions()[ALL_REDUCE] == 8


def test_a_graph_with_a_symmetric_memory_all_reduce_is_never_waited_for():
    """vllm-project/vllm#48486"""
    script = f"""graph step {{ launch gemm; launch {SYMMETRIC_ALL_REDUCE} }}
        repeat 5 {{ launch-graph step stream=a; launch softmax; launch-graph step stream=b }}"""
    report = survive(with_collective(SYMMETRIC_ALL_REDUCE), script, "--section", "SpeedOfLight")
    assert launches(report) == {SYMMETRIC_ALL_REDUCE: 10, "gemm": 10, "softmax": 5}
    assert executions()[SYMMETRIC_ALL_REDUCE] == 10


def test_graph_kernels_without_timestamps_are_still_counted():
    """parca-dev/parcagpu#23 and wolfpld/tracy#1318"""
    script = "graph step { launch gemm; launch softmax }; launch-graph step count=3000"
    report = survive(quiet_file(quirks={"zero_timestamps_every": 3}), script, *TRACE)
    assert launches(report) == {"gemm": 3000, "softmax": 3000} and total(report, "lost_timings") == 2000
    assert kernel_named(report, "gemm")["duration_ns"] == 400_000


def test_a_later_subscriber_is_refused_unless_the_agent_is_dormant():
    """pytorch/pytorch#117935"""
    script = "launch gemm; subscribe; launch gemm"
    assert launches(survive(quiet_file(), script, *TRACE, output="subscribe 39\n")) == {"gemm": 2}
    survive_alone(script, preloaded(quiet_file(), dormant=1), output="subscribe 0\n")


def test_counters_that_dcgm_holds_are_named_in_live_mode_too():
    """pytorch/pytorch#125272"""
    report = survive(quiet_file(quirks={"counters_held_elsewhere": True}), "launch gemm count=20", *LIVE)
    assert "counters-busy" in note_ids(report) and timed(kernel_named(report, "gemm")) == 20


def test_a_forked_child_never_flushes():
    """HPCToolkit/hpctoolkit#195. The simulator would abort the child, and the player would notice."""
    report = survive(quiet_file(), "launch gemm count=3; fork { print child }", *TRACE, output="child\n")
    assert launches(report) == {"gemm": 3}


def test_cupti_is_not_finalised_and_pm_sampling_is_not_used():
    """jax-ml/jax#40260 and pytorch/pytorch#191066"""
    survive(simulator_file(devices=2), "launch gemm; device 1; launch gemm", *REPLAY)
    assert "cuptiRangeProfilerDisable" in cupti_calls()
    assert not [call for call in cupti_calls() if "Finalize" in call or "PmSampling" in call]


@unsanitized
def test_dlclose_unloads_nothing():
    """icl-utk-edu/papi#594"""
    source = f"""import ctypes, _ctypes
_ctypes.dlclose(ctypes.CDLL({str(AGENT)!r})._handle)
print(open("/proc/self/maps").read())"""
    assert AGENT.name in execute(sys.executable, "-c", source).stdout


def test_a_filter_can_reach_the_kernels_of_a_backward_thread():
    """meta-pytorch/tritonbench#87"""
    script = "range step { launch gemm; threads 1 { launch softmax } }"
    scope = ("--nvtx-include", "step/", "--nvtx-push-pop-scope", "process")
    assert launches(survive(quiet_file(), script, *TRACE, *scope)) == {"gemm": 1, "softmax": 1}


@unsanitized
def test_the_agent_exports_none_of_its_cxx_runtime():
    """pytorch/pytorch#109923"""
    exported = [line.split()[-1] for line in execute("nm", "-D", "--defined-only", AGENT).stdout.splitlines()]
    assert "InitializeInjection" in exported
    assert [name for name in exported if not name.startswith(("InitializeInjection", "lightgap_"))] == []
