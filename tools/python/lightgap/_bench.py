from __future__ import annotations

import math
import warnings
from collections.abc import Callable

from . import _native
from ._profile import profile
from ._report import Report
from ._rows import Kernel


def bench(
    fn: Callable[[], object],
    warmup: int = 5,
    repeat: int = 30,
    *,
    flops: float | None = None,
    bytes: float | None = None,
    **options: _native.OptionValue,
) -> Report:
    """Calls `fn` `warmup` times, past compilation and autotuning, then profiles `repeat` more calls.

    `flops` and `bytes` are the arithmetic of one call, and give the kernel that takes most of the time a
    `theory`. Other keywords are those of `profile`.
    """
    amounts = {name: value for name, value in (("flops", flops), ("bytes", bytes)) if value is not None}
    _check_arguments(fn, warmup, repeat, amounts)
    if amounts and options.get("report") is not None:
        raise _native.Error(
            "report= would be written before flops and bytes apply. Call save() on the result."
        )

    for _ in range(warmup):
        fn()
    with profile(**options) as recording:
        for _ in range(repeat):
            fn()
    if not amounts or not recording.report.kernels:
        return recording.report
    return recording.analyse(expect=_expectation(recording.analyse(group_by="kernel"), repeat, amounts))


def _check_arguments(fn: object, warmup: int, repeat: int, amounts: dict[str, float]) -> None:
    if not callable(fn):
        raise TypeError("bench() needs a function, not its result. Write bench(lambda: f(x)).")
    if warmup < 0 or repeat < 1:
        raise _native.Error(f"warmup={warmup}, repeat={repeat} cannot be run. Give at least 0 and 1.")
    if amounts and not (all(0 <= value < math.inf for value in amounts.values()) and any(amounts.values())):
        raise _native.Error(f"{amounts} is no amount of work. Give the operations and bytes of one call.")


def _expectation(report: Report, calls: int, amounts: dict[str, float]) -> str:
    """An --expect that shares one call's work among the launches of the kernel with the most time."""
    shapes_by_symbol: dict[str, list[Kernel]] = {}
    for kernel in report.kernels:
        shapes_by_symbol.setdefault(kernel.mangled or kernel.demangled, []).append(kernel)
    symbol, shapes = max(shapes_by_symbol.items(), key=lambda entry: sum(k.total_ns or 0 for k in entry[1]))
    if len(report.kernels) > 1:
        warnings.warn(
            f"lightgap: the function launches {len(report.kernels)} kernels. Its flops and bytes were shared "
            f"evenly among the launches of {shapes[0].short_name}, which take the most time. Choose a kernel "
            "with kernel_name=, or give each its own figures with expect=.",
            stacklevel=3,
        )
    launches_per_call = sum(kernel.launches for kernel in shapes) / calls
    figures = (f"{name}={float(value) / launches_per_call}" for name, value in amounts.items())
    return f"{symbol}:{','.join(figures)}"
