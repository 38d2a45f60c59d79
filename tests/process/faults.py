"""What the fault tests share. docs/safety.md says what they hold the agent to."""

import json
from collections import Counter
from pathlib import Path

from conftest import AGENT, LIGHTGAP, PLAYER, execute, lightgap, wait_until
from scenarios import simulated, simulator_file

# The player ends like this, so that a test can tell its own output and status from any other.
STATUS = 7
ENDING = f"print done; exit {STATUS}"

TRACE = ("--mode", "trace")
REPLAY = ("--mode", "replay", "--section", "SpeedOfLight")
LIVE = ("--mode", "live", "--section", "SpeedOfLight", "--budget", "100")


def quiet_file(kernels=None, **fields):
    """A simulator file without logs, which would slow many launches down."""
    return simulator_file(kernels, **{"log": None, "save_log": None, "call_log": None, **fields})


def run_arguments(file, script, *options):
    return ["run", "--simulate", file, "-f", "--report", "report.json", *options, "--", PLAYER, script]


def last_report():
    return json.loads(Path("report.json").read_text())


def survive(file, script, *options, output="", **settings):
    """The report on a script, which must end with its own output and status."""
    result = lightgap(*run_arguments(file, f"{script}; {ENDING}", *options), status=STATUS, **settings)
    assert result.stdout == output + "done\n"
    return last_report()


def preloaded(file, **variables):
    """The environment for the agent without `lightgap run`. mode="live" sets LIGHTGAP_MODE."""
    variables = {"mode": "trace", **variables}
    return {**simulated(file, AGENT), **{f"LIGHTGAP_{k.upper()}": str(v) for k, v in variables.items()}}


def survive_alone(script, env, output="", **settings):
    """Like `survive`, with no collector. Returns what the agent said."""
    result = execute(PLAYER, f"{script}; {ENDING}", env=env, status=STATUS, **settings)
    assert result.stdout == output + "done\n"
    return result.stderr


def launches(report):
    counts = Counter()
    for kernel in report["kernels"]:
        counts[kernel["name"]] += kernel["launches"]
    return dict(counts)


def timed(kernel):
    return kernel["duration_spread"]["count"] if kernel["duration_source"] == "trace" else 0


def total(report, field):
    return sum(process[field] for process in report["processes"])


def note(report, name):
    (text,) = {entry["text"] for entry in report["notes"] if entry["id"] == name}
    return text


def wait_for_launches(capture, expected):
    """Until a capture that is still being written counts at least these launches."""

    def has_them():
        result = execute(LIGHTGAP, "report", "--format", "json", capture, status=None)
        counted = launches(json.loads(result.stdout)) if result.returncode == 0 else {}
        return all(counted.get(name, 0) >= count for name, count in expected.items())

    wait_until(has_them, f"{expected} in {capture}")
