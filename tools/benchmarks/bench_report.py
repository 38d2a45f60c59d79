"""`lightgap report` on a capture, against pandas grouping the same launches from CSV."""

import json
import math
import sys
from collections.abc import Iterator

from harness import Bench, Figure
from launches import launch_count, launches_as

# As a practised user would write it: only the columns that it needs, and text as categories. It leaves
# out the ranges and the idle time that a report works out.
PANDAS = """
import sys, pandas
keys = {"name": "category", "grid": "int32", "block": "int32"}
launches = pandas.read_csv(sys.argv[1], usecols=[*keys, "duration_ns"], dtype=keys)
kernels = launches.groupby(list(keys), observed=True)["duration_ns"].agg(["count", "sum", "median"])
print(kernels.sort_values("sum", ascending=False).reset_index().to_json(orient="records"))
"""

MEDIAN_TOLERANCE = 0.004


def check_agreement(ours: str, theirs: str) -> None:
    rows = {(row["name"], row["grid"]): row for row in json.loads(theirs)}
    for kernel in json.loads(ours)["kernels"]:
        row = rows.pop((kernel["name"], kernel["grid"][0]))
        exact = (kernel["launches"], kernel["total_ns"]) == (row["count"], row["sum"])
        if not exact or not math.isclose(kernel["duration_ns"], row["median"], rel_tol=MEDIAN_TOLERANCE):
            raise RuntimeError(f"lightgap and pandas disagree on {row}")
    if rows:
        raise RuntimeError(f"the report lacks {len(rows)} kernels")


def measure(bench: Bench) -> Iterator[Figure]:
    count = launch_count(bench)
    report = bench.lightgap, "report", "--format", "json", launches_as(bench, "lgap", count)
    grouping = sys.executable, "-c", PANDAS, launches_as(bench, "csv", count)
    # They take turns, so that a slow spell of the machine falls on both.
    pairs = [(bench.median(*report), bench.run(*grouping)) for _ in range(3 * bench.repeats)]
    pairs.sort(key=lambda pair: pair[1].cpu_s / pair[0].cpu_s)
    ours, pandas = pairs[len(pairs) // 2]
    check_agreement(ours.output, pandas.output)
    least, most = (theirs.cpu_s / own.cpu_s for own, theirs in (pairs[0], pairs[-1]))

    yield Figure(f"CPU time for {count:,} launches", ours.cpu_s, "s", f"pandas {pandas.cpu_s:.2f}")
    yield Figure("wall time", ours.wall_s, "s", f"pandas {pandas.wall_s:.2f}")
    unit = f"times as fast ({least:.1f} to {most:.1f} in {len(pairs)} turns)"
    yield Figure("by CPU time", pandas.cpu_s / ours.cpu_s, unit, at_least=10)
    yield Figure("peak memory", ours.peak_mb, "MB", f"pandas {pandas.peak_mb:,.0f}", at_most=200)
