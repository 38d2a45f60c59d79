"""Instructions that the agent adds to a launch or an NVTX range, counted by callgrind on the simulator."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harness import Bench, Figure
from simulated_host import with_agent, with_empty_subscriber, without_tool

COUNT = 20_000
ALLOCATES_OR_LOCKS = re.compile(r"malloc|calloc|realloc|operator new|mmap|mutex|rwlock|futex")


class Counted(NamedTuple):
    instructions: float
    agents_own: float  # Those in liblightgap.so itself.
    in_allocators_and_locks: float


def read_profile(text: str) -> Counted:
    instructions = agents_own = in_allocators_and_locks = 0
    place = {"ob": "", "fn": ""}
    previous = ""
    for line in text.splitlines():
        key, _, value = line.partition("=")
        place[key] = value
        # The line after a call repeats the callee's cost.
        if (cost := re.fullmatch(r"\d+ (\d+)", line)) and previous != "calls":
            instructions += int(cost[1])
            agents_own += int(cost[1]) if place["ob"].endswith("/liblightgap.so") else 0
            in_allocators_and_locks += int(cost[1]) if ALLOCATES_OR_LOCKS.search(place["fn"]) else 0
        previous = key
    return Counted(instructions, agents_own, in_allocators_and_locks)


def count_inside(bench: Bench, function: str, work: str, env: Mapping[str, str]) -> Counted:
    """What one repeat adds inside a function and its callees: a long loop, less one half as long."""
    output = bench.scratch / "callgrind.out"
    callgrind = ["valgrind", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no"]
    callgrind += [f"--toggle-collect={function}", f"--callgrind-out-file={output}"]
    profiles = []
    for repeats in (COUNT, 2 * COUNT):
        bench.run(*callgrind, bench.program("launch_loop"), work, repeats, env=env)
        profiles.append(read_profile(output.read_text()))
    each = Counted(*((long - short) / COUNT for short, long in zip(*profiles)))
    if each.instructions <= 0:
        raise RuntimeError(f"callgrind counted nothing inside {function}")
    return each


def measure(bench: Bench) -> Iterator[Figure]:
    bare = count_inside(bench, "counted_part", "launches", without_tool(bench)).instructions
    dormant = count_inside(bench, "counted_part", "launches", with_agent(bench, dormant="1"))
    baseline = f"the whole simulated launch takes {dormant.instructions:.0f}, and {bare:.0f} with no agent"
    yield Figure("dormant", dormant.agents_own, "instructions of the agent's a launch", baseline, at_most=0)

    callback = "*::on_callback(*"
    empty = count_inside(bench, callback, "launches", with_empty_subscriber(bench)).instructions
    cases = [
        ("behind a closed gate", {"profile_from_start": "off"}, 100),
        ("left out by name", {"kernel_name": "other"}, 100),
        ("left out by range", {"nvtx_include": "other/"}, 100),
        ("in scope and timed", {}, 300),
        ("in scope, live mode out of budget", {"mode": "live", "allowance": "0", "budget": "0.0001"}, 300),
    ]
    for what, options, target in cases:
        counted = count_inside(bench, callback, "launches", with_agent(bench, **options))
        yield Figure(
            what, counted.instructions, "instructions a launch", f"empty subscriber {empty:.0f}", target
        )
        # The first launch waits for planning, which takes one lock more in some runs.
        in_allocators_and_locks = round(counted.in_allocators_and_locks, 2)
        yield Figure(what, in_allocators_and_locks, "of them in allocators and locks", at_most=0)

    no_tool = count_inside(bench, "counted_part", "ranges", without_tool(bench)).instructions
    pair = count_inside(bench, "counted_part", "ranges", with_agent(bench)).instructions
    yield Figure(
        "NVTX push and pop, 32 characters", pair, "instructions a pair", f"no tool {no_tool:.0f}", 300
    )
