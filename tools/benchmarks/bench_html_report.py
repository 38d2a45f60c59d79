"""The HTML report of 5,000 kernels in Chromium, beside that of 50."""

import csv
import random
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Bench, Figure
from playwright.sync_api import Page, sync_playwright

FEW, MANY = 50, 5000
DURATION = "gpu__time_duration.sum"
PCT = ".avg.pct_of_peak_sustained_elapsed"
UNITS = "sm__throughput gpu__compute_memory_throughput sm__issue_active dram__cycles_active lts__t_sectors"
NEXT_PAINT = "new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))"

# The largest value of each metric: enough for a verdict and a roofline, and as many as a run collects.
METRICS = {
    DURATION: 1e6,
    **{unit + PCT: 100 for unit in UNITS.split()},
    **{
        f"smsp__sass_thread_inst_executed_op_{operation}_pred_on.sum.per_cycle_elapsed": 2000
        for operation in ("fadd", "fmul", "ffma")
    },
    "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained": 16896,
    "sm__cycles_elapsed.avg.per_second": 1.5e9,
    "smsp__cycles_elapsed.avg.per_second": 1.5e9,
    "dram__bytes.sum.per_second": 3e12,
    **{f"lts__counter_{number}.sum": 1e9 for number in range(87)},
}


def write_export(path: Path, kernels: int) -> None:
    """A raw page: a row of names, a row of units, then a row for each kernel."""
    generator = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["ID", "Kernel Name", "Block Size", "Grid Size", *METRICS])
        writer.writerow(["", "", "", "", "ns"])
        for index in range(kernels):
            name = f"void elementwise_kernel<4, Operation{index % 97}<float, {index}>>(int, float*)"
            values = [f"{largest * generator.uniform(0.05, 1):.6f}" for largest in METRICS.values()]
            writer.writerow([index, name, "(256, 1, 1)", "(4096, 1, 1)", *values])


def time_actions(page: Page, report: Path, repeats: int) -> dict[str, float]:
    """Median milliseconds from each action to the next painted frame."""
    actions: dict[str, Callable[[], object]] = {
        "load": lambda: page.goto(report.as_uri()),
        "sort": lambda: page.dispatch_event("#ranking th", "click"),
        "search": lambda: page.fill("#ranking input", "operation"),
        "open a kernel": lambda: page.dispatch_event("#ranking tr.opens", "click"),
    }
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(repeats):
        for name, action in actions.items():
            start = time.perf_counter()
            action()
            page.evaluate(NEXT_PAINT)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(values) for name, values in times.items()}


def measure(bench: Bench) -> Iterator[Figure]:
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        print("  skipped: there is no Chromium or Chrome on the path")
        return
    count = round(MANY * bench.scale)
    times = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        for kernels in FEW, count:
            export, report = bench.scratch / f"{kernels}.csv", bench.scratch / f"{kernels}.html"
            write_export(export, kernels)
            written = bench.median(bench.lightgap, "report", export, "-f", "-o", report)
            times.append({"write": 1000 * written.cpu_s, **time_actions(page, report, bench.repeats)})
    yield Figure(f"page of {count:,} kernels with {len(METRICS)} metrics", report.stat().st_size / 1e6, "MB")
    for action, milliseconds in times[1].items():
        yield Figure(action, milliseconds, "ms", f"{times[0][action]:.0f} ms for {FEW} kernels")
