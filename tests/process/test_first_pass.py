"""The tool that measures how often the first live group alone gives the exact verdict."""

import csv

from conftest import BUILD, EXPORTS, PLAYER, execute, lightgap, needs_exports
from scenarios import FP64, kernel, simulator_file

FIRST_PASS = BUILD / "checks" / "first-pass"


def compare(*arguments):
    table, totals = execute(FIRST_PASS, *arguments).stdout.split("\n\n")
    return list(csv.DictReader(table.splitlines(), delimiter="\t")), totals


def verdicts(rows):
    return {row["kernel"]: (row["verdict"], row["first_verdict"]) for row in rows}


def test_a_kernel_that_a_later_group_limits_is_a_miss_and_live_figures_can_replace_replayed_ones():
    script = "launch gemm count=3; launch solver count=3"
    for mode, gemm_pct in ("replay", 85), ("live", 30):
        file = simulator_file({"gemm": kernel(compute=gemm_pct), "solver": kernel(compute=20, **{FP64: 90})})
        lightgap("run", "--simulate", file, "--mode", mode, "--budget", "100", "-o", mode, PLAYER, script)

    rows, totals = compare("replay.lgap")
    assert verdicts(rows) == {"gemm": ("compute", "compute"), "solver": ("compute", "latency")}
    assert totals.startswith("1 of 2 kernels agree") and "simulated" in totals

    rows, _ = compare("--live", "live.lgap", "replay.lgap")
    assert verdicts(rows) == {"gemm": ("compute", "latency"), "solver": ("compute", "latency")}


@needs_exports
def test_only_exports_with_a_full_breakdown_count():
    rows, totals = compare(EXPORTS / "h800-cute-softmax.csv", EXPORTS / "cc80-clima-baseline.csv")

    assert [(row["chip"], row["first_memory"], row["first_verdict"]) for row in rows] == [
        ("GH100", "85.6", "memory")
    ]
    assert totals.startswith("1 of 1 kernels agree")
