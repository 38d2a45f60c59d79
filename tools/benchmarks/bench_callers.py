"""CPU time that recording Python stacks and operators adds to a launch, beside torch.profiler's."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import Bench, Figure
from simulated_host import with_agent, without_tool

PROGRAM = Path(__file__).parent / "programs" / "deep_launches.py"
# Where `tools/dev pytorch` installs it.
PYTORCH = Path(os.environ.get("LIGHTGAP_TORCH_PYTHON", Path.home() / ".cache/lightgap/pytorch/bin/python"))
ROUNDS = 100


class Case(NamedTuple):
    variables: Mapping[str, str]
    watcher: str = ""


class Rounds:
    """Times of a step, in processes that take turns every few milliseconds.

    A slow spell of the machine can double a time, but it falls on all the cases of a round alike.
    """

    def __init__(self, bench: Bench, python: object, job: str, cases: Mapping[str, Case]) -> None:
        gpu = bench.scratch / "any_kernel.json"
        gpu.write_text(json.dumps({"kernels": {"*": {"gpu__time_duration.sum": 100}}}))
        self.rounds: list[dict[str, float]] = []
        for _ in range(bench.repeats):
            with ExitStack() as running:
                processes = {
                    name: running.enter_context(
                        subprocess.Popen(
                            [str(python), PROGRAM, job, case.watcher],
                            env={**os.environ, **case.variables, "LIGHTGAP_SIMULATE": str(gpu)},
                            cwd=bench.scratch,
                            stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE,
                            stderr=running.enter_context((bench.scratch / f"{name}.log").open("w")),
                            bufsize=0,
                        )
                    )
                    for name, case in cases.items()
                }
                for _ in range(ROUNDS):
                    self.rounds.append({name: self._take_turn(each) for name, each in processes.items()})

    @staticmethod
    def _take_turn(process: subprocess.Popen[bytes]) -> float:
        assert process.stdin and process.stdout
        process.stdin.write(b"\n")
        return float(process.stdout.readline())

    def time_ns(self, case: str) -> float:
        return median(times[case] for times in self.rounds)

    def added_ns(self, case: str, base: str) -> float:
        return median(times[case] - times[base] for times in self.rounds)


def launches_in_a_training_step(bench: Bench) -> float:
    report = json.loads(bench.run(bench.lightgap, "report", "--format", "json", "on.lgap").output)
    (steps,) = [row["calls"] for row in report["operators"] if row["name"] == "aten::_fused_adamw_"]
    return float(sum(kernel["launches"] for kernel in report["kernels"]) / steps)


def measure(bench: Bench) -> Iterator[Figure]:
    traced = {"on": Case(with_agent(bench, output="on")), "off": Case(with_agent(bench, callers="off"))}
    rounds = Rounds(bench, sys.executable, "driver", traced)
    baseline = f"{rounds.time_ns('off'):.0f} ns with --callers off"
    yield Figure("no PyTorch", rounds.added_ns("on", "off"), "ns a launch", baseline, at_most=1000)

    if not PYTORCH.exists():
        print(f"Skipped: the PyTorch jobs, as {PYTORCH} is not here.")
        return
    alone = without_tool(bench)
    cases = {**traced, "plain": Case(alone), **{name: Case(alone, name) for name in ("profiler", "callback")}}
    for job in "operator", "training":
        rounds = Rounds(bench, PYTORCH, job, cases)
        launches = launches_in_a_training_step(bench) if job == "training" else 1
        ours, theirs, least = (
            rounds.added_ns(*pair) / launches
            for pair in (("on", "off"), ("profiler", "plain"), ("callback", "plain"))
        )
        baseline = f"a launch takes {rounds.time_ns('plain') / launches:,.0f} ns"
        baseline += f"; an empty callback adds {least:,.0f}, and torch.profiler {theirs:,.0f}"
        yield Figure(job, ours, "ns a launch", baseline, at_most=1000)
        yield Figure(job, 100 * ours / theirs, "% of torch.profiler's slowdown", at_most=10)
