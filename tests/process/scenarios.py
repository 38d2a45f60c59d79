"""Simulator files and player scripts. The player's grammar is in tests/programs/player/main.cpp."""

import json
import sys
import textwrap
from collections import Counter
from pathlib import Path

from conftest import PLAYER, ROOT, SANITIZER, SIMULATOR, execute

PCT = ".avg.pct_of_peak_sustained_elapsed"
DURATION = "gpu__time_duration.sum"
COMPUTE = "sm__throughput" + PCT
MEMORY = "gpu__compute_memory_throughput" + PCT
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
# Constituents: the first two fit in the first pass on every chip, and the last does not.
TENSOR = "sm__pipe_tensor_cycles_active" + PCT
DRAM = "dram__cycles_active" + PCT
FP64 = "sm__pipe_fp64_cycles_active" + PCT

FILL = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIiEESt5arrayIPcLm1EEEEviT0_T1_"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def kernel(duration_ns=20_000, compute=0, memory=0, **more):
    """A kernel limited by the tensor pipe or by DRAM. Any figure may be a list that cycles."""
    return {DURATION: duration_ns, TENSOR: compute, DRAM: memory, **more}


KERNELS = {
    "gemm": kernel(400_000, compute=85, memory=30),
    "softmax": kernel(100_000, compute=20, memory=75),
    "layernorm": kernel(50_000, compute=45, memory=50),
    "gather": kernel(200_000, compute=5, memory=10),
}


def simulator_file(kernels=None, name="gpu.json", **fields):
    """Writes a file in the test's folder, with every log turned on, and returns its absolute path.

    None, as in log=None, turns a log off.
    """
    content = {
        "chip": "GH100",
        "kernels": KERNELS if kernels is None else kernels,
        "log": "executions.txt",
        "save_log": "saves.txt",
        "call_log": "calls.txt",
        **fields,
    }
    path = Path(name).absolute()
    kept = {key: value for key, value in content.items() if value is not None or not key.endswith("log")}
    path.write_text(json.dumps(kept))
    return path


def simulated(file, *preloads):
    """The variables that put the simulator, after any other libraries, in front of a program."""
    stand_ins = [SIMULATOR / "libcuda.so.1", SIMULATOR / "libcupti.so.13"]
    return {
        "LIGHTGAP_SIMULATE": str(file),
        "LD_PRELOAD": ":".join(str(library) for library in [SANITIZER, *preloads, *stand_ins] if library),
        "LD_LIBRARY_PATH": str(SIMULATOR),
    }


def play(file, script, **options):
    """Plays a script on the simulator with no agent."""
    return execute(PLAYER, script, env=simulated(file), **options)


def lines_of(log):
    return Path(log).read_text().splitlines() if Path(log).exists() else []


def executions():
    """How often each kernel ran, replays included."""
    return Counter(lines_of("executions.txt"))


def saves():
    """One line, "BYTES KERNEL", for each save of device memory."""
    return lines_of("saves.txt")


def cupti_calls():
    return lines_of("calls.txt")


def _clear_cache(size_bytes):
    return f"launch {FILL} grid={size_bytes // 4 // 1024} block=128"


def triton_do_bench(launch, warm_ups=10, repeats=20):
    """The stream of triton.testing.do_bench around one `launch` statement."""
    fill = _clear_cache(256 << 20)
    return f"""
        {launch}; sync
        record start; repeat 5 {{ {fill}; {launch} }}; record end; sync; elapsed start end quiet=1
        repeat {warm_ups} {{ {launch} }}
        repeat {repeats} {{ {fill}; record start; {launch}; record end }}
        sync; repeat {repeats - 1} {{ elapsed start end quiet=1 }}; elapsed start end
    """


def inductor_benchmark(launch, repeats=20):
    """The stream of Inductor's own benchmarker around one `launch` statement."""
    fill = _clear_cache(50 << 20)
    timed = f"{fill}; record start; {launch}; record end"
    return f"""
        sync; {launch}; sync; {fill}
        repeat 5 {{ {timed} }}; sync; repeat 5 {{ elapsed start end quiet=1 }}
        {fill} count=100
        repeat {repeats} {{ {timed} }}
        sync; repeat {repeats - 1} {{ elapsed start end quiet=1 }}; elapsed start end
    """


def candidate(name, block):
    """The launch of one Triton configuration, from a module of its own."""
    return f"launch {name} via=ex module=config{block} grid=512 block={block}"


def triton_autotune(name, blocks=(64, 128, 256), benchmark=triton_do_bench):
    """Tunes over block sizes and prints each one's last time. The file must list FILL."""
    return "".join(benchmark(candidate(name, block)) for block in blocks)


def cudnn_autotune(plans):
    """Times each named kernel once after one warm-up, and prints the times."""
    return "".join(
        f"launch {plan}; sync; record start; launch {plan}; record end; sync event=end; elapsed start end\n"
        for plan in plans
    )


def run_client(file, source, **options):
    """Runs Python source on the simulator, with the names of cupti_client and the metrics above."""
    metrics = {"DURATION": DURATION, "COMPUTE": COMPUTE, "MEMORY_SOL": MEMORY, "TENSOR": TENSOR, "DRAM": DRAM}
    program = f"from cupti_client import *\nglobals().update({metrics})\n{textwrap.dedent(source)}"
    variables = {**simulated(file), "PYTHONPATH": str(ROOT / "tests" / "programs"), **options.pop("env", {})}
    return execute(sys.executable, "-B", "-c", program, env=variables, **options)


def ask(source, kernels=None, **fields):
    """What the source passes to `answer`, on a simulator with this file."""
    return json.loads(run_client(simulator_file(kernels, **fields), source).stdout)
