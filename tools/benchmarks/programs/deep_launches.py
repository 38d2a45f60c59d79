"""Launches kernels from under 50 Python frames. For each line of input, prints a step's CPU nanoseconds.

deep_launches.py driver | operator | training [profiler | callback]
"""

import contextlib
import ctypes
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

FRAMES = 50


class Job(NamedTuple):
    step: Callable[[], object]
    steps_in_a_round: int
    own_frames: int  # At a typical launch.


def driver() -> Job:
    cuda = ctypes.CDLL("libcuda.so.1")
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    cuda.cuModuleLoadData(ctypes.byref(module), b"image")
    cuda.cuModuleGetFunction(ctypes.byref(function), module, b"kernel")
    arguments = function, 1, 1, 1, 32, 1, 1, 0, None, None, None
    return Job(lambda: cuda.cuLaunchKernel(*arguments), 2000, 1)


def operator() -> Job:
    import torch

    left, right = torch.zeros(2, 16, 64, device="cuda"), torch.zeros(64, device="cuda")
    return Job(lambda: left + right, 200, 1)


def training() -> Job:
    import torch

    layer = torch.nn.TransformerEncoderLayer(
        64, 4, 128, batch_first=True, device="cuda", dtype=torch.bfloat16
    )
    model = torch.nn.TransformerEncoder(layer, 4)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    batch = torch.zeros(2, 16, 64, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        model(batch).sum().backward()
        optimiser.step()
        optimiser.zero_grad()

    return Job(step, 2, 11)


def profiler() -> Any:
    import torch

    return torch.profiler.profile(with_stack=True, record_shapes=True)


def callback() -> Any:
    """What any tool pays to be shown operators and their inputs: a callback with no function to call."""

    class RecordFunctionCallback(ctypes.Structure):
        _fields_ = (
            ("start_and_end", ctypes.c_void_p * 2),
            ("probability", ctypes.c_double),
            ("scopes", ctypes.c_bool * 10),
            ("needs_inputs", ctypes.c_bool),
        )

    add = ctypes.CDLL("libtorch_cpu.so")["_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"]
    add(RecordFunctionCallback(probability=1, scopes=(True,), needs_inputs=True))
    return contextlib.nullcontext()


def time_rounds(job: Job) -> None:
    while sys.stdin.readline():
        # Other processes have had the caches.
        job.step()
        # The process's time has autograd's thread in it.
        start = time.process_time_ns()
        for _ in range(job.steps_in_a_round):
            job.step()
        print((time.process_time_ns() - start) / job.steps_in_a_round, flush=True)


def under_frames(count: int, work: Callable[[], None]) -> None:
    """Each frame is of another function, as in a real program."""
    for number in range(count):
        work = eval(compile("lambda: inner()", f"/site/model/layer_{number}.py", "eval"), {"inner": work})
    work()


def main(name: str, watcher: str = "") -> None:
    job = {"driver": driver, "operator": operator, "training": training}[name]()
    job.step()
    with {"profiler": profiler, "callback": callback}[watcher]() if watcher else contextlib.nullcontext():
        under_frames(FRAMES - job.own_frames - 5, lambda: time_rounds(job))
        # A profiler's work after its last step takes minutes, and is not counted.
        if watcher:
            os._exit(0)


main(*sys.argv[1:])
