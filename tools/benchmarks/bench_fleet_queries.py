"""The shipped ClickHouse queries over a generated day of 1,000 GPUs. No GPU measured these rows."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from fleet_servers import CLICKHOUSE, DEFINITIONS, Chdb, ClickHouse, Database
from harness import Bench, Figure

KERNELS = 50
WINDOWS = 288
WINDOWS_PER_INSERT = 12

# Jobs of 8 ranks, each with 50 of 200 kernels. Planted: kernel 3 wastes the most, kernel 7 takes half as
# long again from noon on, under release v2, and the GPU numbered 5 is a fifth slower than its peers.
GENERATE = """
INSERT INTO lightgap_kernels (
    started, window_id, window_ns, complete, source, hostname, job, rank, `labels.key`, `labels.value`,
    gpu_uuid, gpu_name, kernel_id, kernel, name, demangled, kind, grid, block, launches, measured, method,
    duration_ns, total_ns, compute_pct, memory_pct, verdict, recoverable_ns)
WITH
    number % {kernels} AS slot,
    intDiv(number, {kernels}) % {gpus} AS gpu,
    {first} + intDiv(number, {kernels} * {gpus}) AS turn,
    intDiv(gpu, 8) AS node,
    slot + if(slot < 20, 0, node % 6 * 30) AS sort,
    concat('kernel_', toString(sort)) AS called,
    turn >= {windows} / 2 AS is_v2,
    900 + cityHash64(gpu, turn, 1) % 200 AS calls,
    (20000 + sort % 50 * 4000) * (0.97 + cityHash64(gpu, turn, slot) % 600 / 10000)
        * if(sort = 3, 10, 1) * if(sort = 7 AND is_v2, 1.5, 1) * if(gpu = 5, 1.2, 1) AS each_ns,
    if(sort = 3, 10, 30 + sort * 7 % 60) AS sol
SELECT
    toDateTime({start} + turn * 300 + gpu % 300), cityHash64(gpu, turn), 10000000000, 1, 'generated',
    concat('node-', toString(node)), concat('job-', toString(node)), gpu % 8,
    ['cluster', 'release'], ['east', if(is_v2, 'v2', 'v1')],
    concat('GPU-00000000-0000-0000-0000-', toString(100000000000 + gpu)), 'Generated GPU',
    cityHash64(sort), called, called, concat('void ', called, '<float, 128, 4>(float*, float const*, int)'),
    if(slot = 0, 'communication', 'kernel'), [1024, 1, 1], [256, 1, 1], calls, 9, 'live',
    each_ns, each_ns * calls, sol / 2, sol, multiIf(slot = 0, '', sol > 60, 'memory', 'latency'),
    if(slot = 0, NULL, each_ns * calls * (1 - sol / 90))
FROM numbers({rows})
"""

QUERIES: list[tuple[str, Sequence[str], dict[str, object]]] = [
    ("top_recoverable", (), {"kernel": "kernel_3"}),
    ("regressions", ("release", "v1", "v2"), {"kernel": "kernel_7", "slower_pct": 50}),
    ("slow_ranks", (), {"job": "job-0", "rank": 5, "slower_pct": 20}),
]


def generate(database: Database, gpus: int) -> None:
    database.define("table.sql")
    # The day ends an hour from now, so that it is still all there when the last query runs.
    start = int(time.time()) - 23 * 3600
    inserts = [(first, WINDOWS_PER_INSERT) for first in range(0, WINDOWS, WINDOWS_PER_INSERT)]
    sent_twice = (100, 3)
    for first, windows in [*inserts, sent_twice]:
        sizes = {"kernels": KERNELS, "gpus": gpus, "windows": WINDOWS, "rows": KERNELS * gpus * windows}
        database.execute(GENERATE.format(start=start, first=first, **sizes))
    # Merges that go on would be counted as the queries' CPU time.
    database.execute("SYSTEM STOP MERGES")


def timed(bench: Bench, database: Database, query: str, compared: Sequence[str]) -> tuple[float, float, Any]:
    """The server's CPU time, the wall time and the first row, of the run in the middle by CPU time."""
    runs = []
    for _ in range(bench.repeats):
        cpu_s, wall_s = database.cpu_s(), time.perf_counter()
        rows = database.select(query, compared)
        runs.append((database.cpu_s() - cpu_s, time.perf_counter() - wall_s, rows[0]))
    return sorted(runs, key=lambda run: run[0])[len(runs) // 2]


def measure(bench: Bench) -> Iterator[Figure]:
    gpus = max(8, round(1000 * bench.scale))
    engines: list[type[Database]] = [Chdb, ClickHouse] if CLICKHOUSE.exists() else [Chdb]
    for engine in engines:
        with engine(bench.scratch / engine.__name__) as database:
            generate(database, gpus)
            version = database.select("SELECT version() AS version")[0]["version"]
            rows = database.select("SELECT count() AS rows FROM lightgap_kernels FINAL")[0]["rows"]
            if rows != gpus * WINDOWS * KERNELS:
                raise RuntimeError(f"FINAL counts {rows} rows")
            yield Figure(f"{version}, generated rows of {gpus:,} GPUs", rows / 1e6, "million")
            for name, compared, planted in QUERIES:
                query = (DEFINITIONS / f"{name}.sql").read_text()
                cpu_s, wall_s, first = timed(bench, database, query, compared)
                found = {
                    key: round(value) if isinstance(value, float) else value for key, value in first.items()
                }
                if not planted.items() <= found.items():
                    raise RuntimeError(f"{name} found {first}, not {planted}")
                plain_s = timed(bench, database, re.sub(r" FINAL\b", "", query), compared)[0]
                unit = f"CPU s ({wall_s:.1f} s of wall time)"
                yield Figure(f"{version}, {name}", cpu_s, unit, f"without FINAL, repeats count {plain_s:.1f}")
