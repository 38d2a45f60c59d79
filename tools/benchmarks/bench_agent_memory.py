"""The agent's resident memory over a long traced run on the simulator."""

from collections.abc import Iterator

from harness import Bench, Figure
from simulated_host import with_agent, with_empty_subscriber

LAUNCHES = 100_000_000
MB_PER_KB = 1024 / 1e6


def measure(bench: Bench) -> Iterator[Figure]:
    count = int(LAUNCHES * bench.scale)
    loop = bench.program("launch_loop")
    baseline = bench.run(loop, "launches", count // 100, env=with_empty_subscriber(bench, traces=True))
    run = bench.run(loop, "launches", count, env=with_agent(bench))
    (bench.scratch / "loop.lgap").unlink()
    tenths = [int(line) * MB_PER_KB for line in run.output.split()]
    compared = f"a tracing empty subscriber's process has {baseline.peak_mb:.1f}"
    yield Figure(
        f"peak over {count:,} launches", run.peak_mb - baseline.peak_mb, "MB more", compared, at_most=32
    )
    growth = max(tenths[5:]) - max(tenths[:5])
    yield Figure("growth from the first half to the second", growth, "MB", at_most=2)
