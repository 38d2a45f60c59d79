"""The report's formats, from the command."""

import csv
import io
import json
import os
import pty
import subprocess

import pytest
from conftest import DEADLINE_S, EXPORTS, LIGHTGAP, lightgap, needs_exports
from reporting import HOSTILE, ROOFLINE, capture, export, launches, validated
from scenarios import ALL_REDUCE, DRAM, KERNELS, kernel

STEPS = """
    alloc a 1M; alloc b 1M
    repeat 6 { range step { range prefill { launch gemm }; range decode { launch softmax; launch gather } } }
    copy a b; launch layernorm stream=side; sync
"""


def csv_rows(*arguments):
    return list(csv.DictReader(io.StringIO(lightgap("report", "--format", "csv", *arguments).stdout)))


def on_terminal(*arguments, **variables):
    reader, terminal = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    subprocess.run([LIGHTGAP, *arguments], stdout=terminal, env=environment, check=True, timeout=DEADLINE_S)
    text = os.read(reader, 65536)
    os.close(terminal)
    os.close(reader)
    return text


@pytest.mark.parametrize("mode", ["replay", "live", "trace"])
def test_json_of_a_capture_follows_the_schema(mode, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    script = f"{STEPS}; launch {ALL_REDUCE}; graph g {{ launch gemm }}; launch-graph g count=3; sync"
    file = capture("run", script, "--mode", mode, kernels={**KERNELS, ALL_REDUCE: kernel()})

    for grouping in "kernel", "launch":
        text = lightgap("report", file, "--format", "json", "--group-by", grouping).stdout
        report = validated(text, "report")

        assert [process["mode"] for process in report["processes"]] == [mode]
        assert "step/decode" in [row["path"] for row in report["ranges"]]


@needs_exports
def test_json_of_real_exports_follows_the_schema():
    files = [EXPORTS / name for name in ("h800-cute-softmax.csv", "h100-pytorch-robocache.csv")]

    text = lightgap("report", *files, "--format", "json", "--expect", "regex:softmax:bytes=2e9").stdout

    softmax = validated(text, "report")["kernels"][0]
    assert all(softmax[part] for part in ("breakdown", "occupancy", "stalls", "roofline", "theory"))


def test_csv_has_a_row_for_each_kernel_and_every_metric_on_the_raw_page():
    file = export(
        "a.csv", launches("slow", [9000, 10000, 11000], 12.5, 30), launches("fast", [500], **ROOFLINE)
    )

    slow, fast = csv_rows(file)
    raw_slow, raw_fast = csv_rows(file, "--page", "raw")

    fixed = ["Kernel Name", "Duration", "Compute (SM) Throughput", "Memory Throughput", "Achieved Occupancy"]
    assert [slow[column] for column in fixed] == ["slow", "10000", "12.5", "30", "40"]
    assert DRAM not in fast
    assert float(raw_fast["dram__bytes.sum.per_second"]) == 1e12
    assert raw_slow["dram__bytes.sum.per_second"] == ""


def test_a_name_is_exact_in_json_and_no_formula_in_csv():
    file = export("a.csv", launches(HOSTILE, [1000]))

    report = validated(lightgap("report", file, "--format", "json").stdout, "report")

    assert report["kernels"][0]["demangled"] == HOSTILE
    assert csv_rows(file)[0]["Demangled Name"].startswith("'=x\\x1b")


def test_colour_is_for_terminals_that_want_it():
    file = export("a.csv", launches("gemm", [1000]))

    assert b"\x1b[" in on_terminal("report", file)
    assert b"\x1b" not in on_terminal("report", file, NO_COLOR="1")
    assert "\x1b" not in lightgap("report", file).stdout


def test_ranges_get_time_and_weighted_figures():
    file = capture("run", STEPS, "--mode", "replay")

    decode = {row["Range"]: row for row in csv_rows(file, "--group-by", "range")}["step/decode"]
    text = lightgap("report", file, "--group-by", "range").stdout

    # softmax is 100 µs at 75%, and gather 200 µs at 10%.
    assert decode["Total Time"] == str(6 * 300_000)
    assert float(decode["Memory Throughput"]) == pytest.approx((75 + 2 * 10) / 3)
    (line,) = [line for line in text.splitlines() if line.startswith("step/decode")]
    assert "1.80 ms" in line and "31.7%" in line


def test_the_timeline_has_streams_ranges_and_verdicts():
    file = capture("run", STEPS, "--mode", "replay")

    events = json.loads(lightgap("report", file, "--format", "perfetto").stdout)["traceEvents"]

    slices = [event for event in events if event["ph"] == "X"]

    def named(name):
        return [event for event in slices if event["name"] == name]

    gemms = [event for event in slices if event["name"].startswith("gemm")]
    assert len(named("step")) == len(named("decode")) == len(gemms) == 6
    assert {event["args"]["verdict"] for event in gemms} == {"compute"}
    assert len(named("gemm (replayed)")) == 3
    assert {event["dur"] for event in named("gemm")} == {400}
    for step, gemm in zip(named("step"), gemms):
        assert step["ts"] <= gemm["ts"] < gemm["ts"] + gemm["dur"] < step["ts"] + step["dur"]
    assert len({event["tid"] for event in slices if event["cat"] == "kernel"}) == 2
    assert len(named("copy")) == 1


def test_an_export_has_no_timeline():
    result = lightgap("report", export("a.csv", launches("k", [1])), "--format", "perfetto", status=2)

    assert "no timeline" in result.stderr
