from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lightgap

_VERDICTS = ("compute", "memory", "balanced", "latency")


class Kernels:
    """What the fixture gives a test. `check` judges the last `bench` or `profile`."""

    def __init__(self) -> None:
        self._last: lightgap.Profile | lightgap.Report | None = None

    def bench(self, fn: Callable[[], object], **options: Any) -> lightgap.Report:
        """lightgap.bench."""
        self._last = lightgap.bench(fn, **options)
        return self._last

    def profile(self, **options: lightgap.OptionValue) -> lightgap.Profile:
        """lightgap.profile."""
        self._last = lightgap.profile(**options)
        return self._last

    @property
    def report(self) -> lightgap.Report:
        if self._last is None:
            raise lightgap.Error("nothing was profiled. Call the fixture's bench() or profile() first.")
        return self._last.report if isinstance(self._last, lightgap.Profile) else self._last

    def check(
        self,
        name: str | None = None,
        *,
        verdict: str | None = None,
        min_sol: float | None = None,
        min_compute: float | None = None,
        min_memory: float | None = None,
    ) -> lightgap.Kernel:
        """Asserts a kernel's verdict and its least percentages of peak, and returns the kernel.

        `name` is that of Report.kernel. A kernel that was not measured fails. A failure shows the report.
        """
        __tracebackhide__ = True
        if verdict not in (None, *_VERDICTS):
            raise ValueError(f"there is no verdict {verdict!r}. Use one of: {', '.join(_VERDICTS)}.")
        try:
            kernel = self.report.kernel(name)
        except LookupError as error:
            raise AssertionError(f"{error}\n\n{self.report.render()}") from None

        problems = _problems(kernel, verdict, {"sol": min_sol, "compute": min_compute, "memory": min_memory})
        if problems:
            raise AssertionError(f"{kernel.short_name}: {'; '.join(problems)}\n\n{self.report.render()}")
        return kernel


def _problems(kernel: lightgap.Kernel, verdict: str | None, floors: dict[str, float | None]) -> list[str]:
    if kernel.verdict is None:
        return ["it was not measured, and the report's notes say why"]
    problems = []
    if verdict not in (None, kernel.verdict):
        problems.append(f"the verdict is {kernel.verdict}, not {verdict}")
    for figure, floor in floors.items():
        measured = getattr(kernel, f"{figure}_pct")
        if floor is not None and not measured >= floor:
            problems.append(f"{figure}_pct is {measured:.1f}, below {floor:g}")
    if problems and not kernel.exact:
        problems.append("these figures are lower bounds, so repeat more often or use mode='replay'")
    return problems
