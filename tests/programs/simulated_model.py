"""Stands where PyTorch would in the tests of the Python package: it launches kernels on the simulator."""

import functools

import cupti_client
from cupti_client import answer, start_context

__all__ = ["answer", "fails_with", "is_idle", "launch", "start_cuda", "summary"]

start_cuda = functools.cache(start_context)


@functools.cache
def _function(name):
    return cupti_client.function_named(name)


def launch(*names, grid=1024):
    start_cuda()
    for name in names:
        cupti_client.ok(
            cupti_client.cuda.cuLaunchKernel(_function(name), grid, 1, 1, 64, 1, 1, 0, None, None, None)
        )


def is_idle():
    return cupti_client.cuda.cuStreamQuery(None) == 0


def summary(report):
    return {kernel.name: [kernel.launches, kernel.verdict] for kernel in report.kernels}


def fails_with(kind, call):
    """The message of the exception that `call` must raise."""
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__} was raised")
