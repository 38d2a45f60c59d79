"""Instructions that the agent adds to a launch or an NVTX range, counted by callgrind on the simulator."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness import Bench, Figure
from simulated_host import with_agent, with_empty_subscriber, without_tool

COUNT = 20_000
ALLOCATES_OR_LOCKS = re.compile(r"malloc|calloc|realloc|operator new|mmap|mutex|rwlock|futex")


@dataclass(frozen=True)
class Counted:
    instructions: float
    allocations_and_locks: float


def count_inside(bench: Bench, function: str, work: str, env: Mapping[str, str]) -> Counted:
    """What one repeat adds inside a function and its callees: a long loop, less one half as long."""

    def totals(repeats: int) -> tuple[int, int]:
        output = bench.scratch / "callgrind.out"
        options = [f"--toggle-collect={function}", f"--callgrind-out-file={output}", "--compress-strings=no"]
        bench.run(
            "valgrind", "--tool=callgrind", *options, bench.program("launch_loop"), work, repeats, env=env
        )
        profile = output.read_text()
        # A call that was made while collecting has a cost.
        calls = re.findall(r"^cfn=(.*)\ncalls=(\d+) .*\n\S+ [1-9]", profile, re.MULTILINE)
        instructions = int(re.findall(r"^totals: (\d+)", profile, re.MULTILINE)[0])
        return instructions, sum(int(times) for name, times in calls if ALLOCATES_OR_LOCKS.search(name))

    short, long = totals(COUNT), totals(2 * COUNT)
    if long[0] <= short[0]:
        raise RuntimeError(f"callgrind counted nothing inside {function}")
    return Counted((long[0] - short[0]) / COUNT, (long[1] - short[1]) / COUNT)


def measure(bench: Bench) -> Iterator[Figure]:
    bare = count_inside(bench, "counted_part", "launches", without_tool(bench)).instructions
    dormant = count_inside(bench, "counted_part", "launches", with_agent(bench, dormant="1")).instructions
    baseline = f"on top of the simulated driver's {bare:.0f}"
    yield Figure("dormant", round(dormant - bare), "instructions a launch", baseline, at_most=0)

    callback = "*::on_callback(*"
    empty = count_inside(bench, callback, "launches", with_empty_subscriber(bench)).instructions
    cases = [
        ("behind a closed gate", {"profile_from_start": "off"}, 100),
        ("left out by name", {"kernel_name": "other"}, 100),
        ("left out by range", {"nvtx_include": "other/"}, 100),
        ("in scope and timed", {}, 300),
    ]
    for what, options, target in cases:
        counted = count_inside(bench, callback, "launches", with_agent(bench, **options))
        yield Figure(
            what, counted.instructions, "instructions a launch", f"empty subscriber {empty:.0f}", target
        )
        yield Figure(what, counted.allocations_and_locks, "allocations and locks a launch", at_most=0)

    no_tool = count_inside(bench, "counted_part", "ranges", without_tool(bench)).instructions
    pair = count_inside(bench, "counted_part", "ranges", with_agent(bench)).instructions
    yield Figure(
        "NVTX push and pop, 32 characters", pair, "instructions a pair", f"no tool {no_tool:.0f}", 300
    )
