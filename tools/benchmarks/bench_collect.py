"""One `lightgap collect` with 64 agents on simulated GPUs, all in a window at once, into ClickHouse."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fleet_servers import Chdb, Port, fetch
from harness import Bench, Figure

AGENTS = 64
KERNELS = 200
STEPS = 250
# The others are denied counters, because each agent that plans them loads 200 MB of CUPTI.
WITH_COUNTERS = 4
PATIENCE_S = 900


@dataclass(frozen=True)
class Outcome:
    launches: int
    lost: float
    peak_mb: float
    cpu_s: float


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("the collector made no progress")
        time.sleep(0.25)


def total(metrics: str, name: str, label: str = "") -> float:
    return sum(map(float, re.findall(rf"^{name}{{.*{label}.*}} (\S+)$", metrics, re.MULTILINE)))


def collect_from(bench: Bench, agents: int, folder: Path, stack: contextlib.ExitStack) -> Outcome:
    def start(*command: object) -> subprocess.Popen[bytes]:
        variables = {**os.environ, "LIGHTGAP_RUNTIME_DIR": str(folder / "agents"), "no_proxy": "*"}
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=variables, stderr=log)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    log = stack.enter_context((folder / "log").open("w"))
    database, port = stack.enter_context(Chdb(folder / "database")), Port()
    sinks = ["--prometheus", f"127.0.0.1:{port}", "--clickhouse", database.url, "--create-table"]
    collector = start(bench.lightgap, "collect", "--every", "1h", "--duration", "1h", *sinks)
    wait_until(lambda: "collecting" in (folder / "log").read_text())

    def metrics() -> str:
        return fetch(f"http://127.0.0.1:{port}/metrics")

    def open_windows() -> int:
        return len(list(folder.glob("lightgap-captures/*.part")))

    # The programs launch only once every window is open, so each launch must reach the table.
    figures = {"gpu__time_duration.sum": 20_000, "dram__cycles_active.avg.pct_of_peak_sustained_elapsed": 50}
    kernels = {f"kernel_{index}": figures for index in range(KERNELS)}
    steps = max(1, round(STEPS * bench.scale))
    step = "; ".join(f"launch {name}" for name in kernels)
    work = f"sync; until go {{ sleep 200 }}; repeat {steps} {{ {step}; sync; sleep 20 }}"
    programs = []
    for index in range(agents):
        gpu = folder / f"gpu{index}.json"
        fail = {} if index < WITH_COUNTERS else {"cuptiProfilerInitialize": 35}
        gpu.write_text(json.dumps({"jitter": 0.03, "kernels": kernels, "fail": fail}))
        player = bench.build / "tests" / "player"
        programs.append(start(bench.lightgap, "run", "--dormant", "--simulate", gpu, "--", player, work))
        if index < WITH_COUNTERS:
            wait_until(lambda: open_windows() == len(programs))
    wait_until(lambda: open_windows() == agents)
    (folder / "go").touch()
    wait_until(lambda: bool(metrics()) and all(program.poll() is not None for program in programs))
    wait_until(lambda: total(metrics(), "lightgap_windows_total") == agents)
    wait_until(lambda: total(metrics(), "lightgap_unsent_windows") == 0)

    launches = agents * steps * KERNELS
    (stored,) = database.select("SELECT sum(launches) AS n FROM lightgap_kernels FINAL WHERE complete")
    status = Path(f"/proc/{collector.pid}/status").read_text()
    return Outcome(
        launches,
        lost=abs(launches - stored["n"]) + total(metrics(), "lightgap_lost_timings_total"),
        peak_mb=int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6,
        cpu_s=total(metrics(), "process_cpu_seconds_total"),
    )


def outcome_with(bench: Bench, agents: int) -> Outcome:
    # A socket's path is short, so the folder is not under the scratch folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        return collect_from(bench, agents, Path(folder), stack)


def measure(bench: Bench) -> Iterator[Figure]:
    one, many = outcome_with(bench, 1), outcome_with(bench, AGENTS)
    what = f"launches or timings lost, of {many.launches:,}"
    yield Figure(what, many.lost, "lost", f"one agent {one.lost:.0f}", at_most=0)
    yield Figure("peak resident memory", many.peak_mb, "MB", f"one agent {one.peak_mb:.0f}", at_most=200)
    yield Figure("the collector's CPU time", many.cpu_s, "s", f"one agent {one.cpu_s:.2f}")
