"""What a benchmark needs: the built programs, a folder, a stopwatch and a way to state a figure."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """One measurement, with its target if it has one."""

    what: str
    value: float
    unit: str
    baseline: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def misses_target(self) -> bool:
        too_high = self.at_most is not None and not self.value <= self.at_most
        too_low = self.at_least is not None and not self.value >= self.at_least
        return too_high or too_low


@dataclass(frozen=True)
class Cost:
    """What one command took. CPU time covers its children too, and memory the largest of them."""

    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path  # Shared by the benchmarks of one run, and removed after it.
    scale: float  # Multiplies the size of each input.
    repeats: int

    @property
    def lightgap(self) -> Path:
        return self.build / "bin" / "lightgap"

    def program(self, name: str) -> Path:
        """What programs/NAME.cpp was built into."""
        return self.build / "benchmarks" / name

    def run(self, *command: object, env: Mapping[str, str] | None = None) -> Cost:
        """Runs a command, which must succeed, in the scratch folder. `env` adds variables."""
        peak, output, errors = (self.scratch / name for name in ("peak", "stdout", "stderr"))
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        # A child of this process would start from this process's peak memory, so a small program forks it.
        words = ["time", "-f", "%M", "-o", str(peak), "env", *variables, *map(str, command)]
        with output.open("w") as out, errors.open("w") as err:
            start = time.perf_counter()
            process = subprocess.Popen(words, cwd=self.scratch, stdout=out, stderr=err)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            wall_s = time.perf_counter() - start
        if process.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{errors.read_text()}")
        peak_mb = int(peak.read_text()) * 1024 / 1e6
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, peak_mb, output.read_text())

    def median(self, *command: object, env: Mapping[str, str] | None = None) -> Cost:
        """Of several runs, the one in the middle by CPU time, which other work on the machine moves least."""
        costs = sorted(
            (self.run(*command, env=env) for _ in range(self.repeats)), key=lambda cost: cost.cpu_s
        )
        return costs[len(costs) // 2]
