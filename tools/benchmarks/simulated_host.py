"""The variables that run programs/launch_loop.cpp on the simulator, with or without a tool."""

from __future__ import annotations

import json

from harness import Bench


def without_tool(bench: Bench) -> dict[str, str]:
    simulator = bench.build / "lib" / "lightgap" / "simulator"
    kernels = {f"kernel_{n}": {"gpu__time_duration.sum": 5000 + 1000 * n} for n in range(20)}
    file = bench.scratch / "loop.json"
    file.write_text(json.dumps({"kernels": kernels, "jitter": 0.1}))
    return {
        "LIGHTGAP_SIMULATE": str(file),
        "LD_LIBRARY_PATH": str(simulator),
        "LD_PRELOAD": f"{simulator}/libcuda.so.1:{simulator}/libcupti.so.13",
    }


def with_empty_subscriber(bench: Bench, traces: bool = False) -> dict[str, str]:
    tracing = {"EMPTY_SUBSCRIBER_TRACES": "1"} if traces else {}
    tool = str(bench.program("libempty_subscriber.so"))
    return {**without_tool(bench), "CUDA_INJECTION64_PATH": tool, **tracing}


def with_agent(bench: Bench, **options: str) -> dict[str, str]:
    variables = without_tool(bench)
    variables["LD_PRELOAD"] = f"{bench.build}/lib/liblightgap.so:{variables['LD_PRELOAD']}"
    options = {"output": "loop", "force_overwrite": "1", "mode": "trace", **options}
    return {**variables, **{f"LIGHTGAP_{name.upper()}": value for name, value in options.items()}}
