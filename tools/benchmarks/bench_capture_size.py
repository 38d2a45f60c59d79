"""Bytes of capture for each launch, with jittered times."""

import zlib
from collections.abc import Iterator

from harness import Bench, Figure
from launches import launch_count, launches_as

# Every event is about as long as any other, so more would only fill the disk.
JSON_LAUNCHES = 200_000


def measure(bench: Bench) -> Iterator[Figure]:
    count = launch_count(bench)
    trace = launches_as(bench, "json", JSON_LAUNCHES).read_bytes()
    plain, gzipped = len(trace) / JSON_LAUNCHES, len(zlib.compress(trace)) / JSON_LAUNCHES
    yield Figure(
        f"capture of {count:,} launches",
        launches_as(bench, "lgap", count).stat().st_size / count,
        "bytes a launch",
        f"Chrome trace JSON {plain:.0f}, or {gzipped:.1f} gzipped",
        at_most=12,
    )
