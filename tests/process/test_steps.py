"""Steps from the command: real recordings on the simulator, and public traces. The rules have unit tests."""

import gzip
import json
import re
from pathlib import Path

import pytest
from conftest import ROOT, lightgap
from reporting import HOSTILE, capture, trace, validated
from scenarios import kernel

TRACES = ROOT.parent / "shared" / "traces"
needs_traces = pytest.mark.skipif(not TRACES.is_dir(), reason="../shared/traces is absent")

# The host sleeps for longer than the kernels run, since the simulator's clock may run ahead of the host's.
SERVER = """
    launch gather; sync; sleep 150
    repeat 12 {
        range step {
            range schedule { sleep 6 }
            repeat 4 { range layers.$i { range mlp { launch gemm }; launch softmax } }
            sync
        }
    }
"""


def report_of(*arguments):
    return validated(lightgap("report", "--format", "json", *arguments).stdout, "report")


@pytest.fixture
def server():
    return capture("server", SERVER, "--mode", "replay")


def test_a_recording_is_reported_from_its_steps_down(server):
    report = report_of(server)

    steps, (kind,) = report["steps"], report["steps"]["kinds"]
    assert (steps["count"], steps["source"], steps["busy_ns"]) == (12, "range", 2_000_000)
    assert steps["warmup_ns"] >= 150e6
    assert kind["median"]["longest_idle"]["text"] == "during schedule"
    assert steps["savings"][0]["id"] == "host-gap"
    assert sum(saving["step_share_pct"] for saving in steps["savings"]) <= 100
    folded = {row["path"]: row for row in report["folded_ranges"]}
    assert {path: row["entries"] for path, row in folded.items()} == {
        "step": 12,
        "step/schedule": 12,
        "step/layers.*": 48,
        "step/layers.*/mlp": 48,
        "(outside any range)": None,
    }
    assert 12 * 6e6 <= folded["step/schedule"]["wall_ns"] < folded["step"]["wall_ns"]
    assert "step/layers.3/mlp" in [row["path"] for row in report["ranges"]]
    gather = next(row for row in report["kernels"] if row["name"] == "gather")
    assert (gather["total_ns"], gather["time_share_pct"], gather["recoverable_ns"]) == (200_000, 0, 0)

    screen = lightgap("report", server).stdout.split("\n\nThe whole run")[0]
    assert len(screen.splitlines()) <= 25
    for words in "during schedule", "mlp 1.60 ms (4 times)", "of a step", "Warm-up":
        assert words in screen


def test_filters_narrow_a_report_without_a_second_recording(server):
    def launches(*flags):
        return {row["name"]: row["launches"] for row in report_of(server, *flags)["kernels"]}

    assert launches("--nvtx-include", "mlp/") == {"gemm": 48}
    assert launches("--nvtx-exclude", "mlp/", "--steps", "3-4") == {"softmax": 8}
    assert launches("--devices", "1") == {}
    for flags, cause in (["--steps", "9-2"], "names no steps"), (["--steps", "40"], "no such step"):
        assert cause in lightgap("report", server, *flags, status=2).stderr


def test_a_synchronisation_and_a_graph_are_recorded():
    script = (
        "graph g { launch gemm; launch gemm }; repeat 8 { range decode { launch-graph g }; sync; sleep 3 }"
    )

    report = report_of(capture("run", script, "--mode", "trace"))

    assert report["steps"]["count"] == 8
    assert report["steps"]["kinds"][0]["median"]["longest_idle"]["cause"] == "synchronisation"
    unmarked = report_of(capture("bare", script.replace("range decode", "repeat 1"), "--mode", "trace"))
    assert (unmarked["steps"]["count"], unmarked["steps"]["source"]) == (8, "graph")
    assert re.fullmatch(r"decode graph \(2 kernels, grid \w+\)", report["graphs"][0]["name"])


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        ("host device", "synchronisation"),
        ("host device stream=s", "synchronisation"),
        ("device device", "gap"),
    ],
)
def test_a_blocking_copy_is_a_synchronisation(copy, cause):
    script = f"""
        alloc host 4K kind=pageable; alloc device 4K
        repeat 8 {{ range step {{ launch gemm; copy {copy} }}; sleep 20 }}; sync
    """

    (kind,) = report_of(capture("run", script, "--mode", "trace"))["steps"]["kinds"]

    assert kind["median"]["longest_idle"]["cause"] == cause


def test_without_steps_a_wait_for_a_new_kernel_is_no_gain():
    def idle_gains(last):
        report = report_of(
            capture(last, f"launch gather; launch gemm; sleep 500; launch {last}", "--mode", "trace")
        )
        assert report["steps"] is None
        return [finding["gain_ns"] for finding in report["findings"] if finding["id"] == "gpu-idle"]

    # The host may be slow between the first two launches, which counts up to 20 ms.
    assert sum(idle_gains("softmax")) < 20e6
    assert idle_gains("gather")[0] >= 490e6


def test_the_rank_that_the_others_wait_for_is_named():
    def rank(number):
        late_us = 600 if number == 2 else 0
        step = [("gemm", 1000), (None, late_us), ("ncclDevKernel_AllReduce", 800 - late_us)]
        return trace(f"rank{number}.json", [step] * 6, rank=number)

    files = [rank(number) for number in range(4)]

    assert [row["rank"] for row in report_of(*files)["steps"]["ranks"] if row["awaited"]] == [2]
    assert "the others wait for rank 2" in lightgap("report", *files).stdout


def test_the_first_screen_and_the_brief_keep_their_size_whatever_the_names():
    names = [f"{HOSTILE}{'𝔁' * 300}{number}" for number in range(9)]
    file = trace("a.json", [[(name, 500), (None, 300)] * 2 + [(names[0], 100)] for name in names[1:] * 4])

    brief = lightgap("report", file, "--format", "brief").stdout

    assert len(brief.encode()) < 4096 and "Do first" in brief and "\x1b" not in brief
    assert len(lightgap("report", file).stdout.split("\n\nThe whole run")[0].splitlines()) <= 25


def test_the_gate_judges_steps_and_never_passes_a_broken_run():
    def run(name, launches, ending="", status=0):
        script = f"repeat 12 {{ launch embed; launch gemm count={launches}; sync }}; {ending}"
        kernels = {"embed": kernel(20_000_000), "gemm": kernel(40_000_000)}
        return capture(name, script, "--mode", "trace", kernels=kernels, status=status)

    before, thrice = run("before", 1), run("thrice", 3)

    failed = lightgap("diff", before, thrice, "--fail-above", "5", "--format", "brief", status=1).stdout
    assert "1 → 3 launches a step" in failed
    lightgap("diff", before, thrice, "--fail-kernel-above", "5")
    lightgap("diff", before, before, "--fail-above", "0")
    for broken in run("crashed", 1, "exit 3", 3), run("killed", 1, "kill 9", 137):
        assert "the second run" in lightgap("diff", before, broken, "--fail-above", "5", status=2).stderr


def test_the_gate_judges_imported_traces():
    before = trace("before.json", [[("embed", 100), ("gemm", 900)]] * 10)
    longer = trace("longer.json", [[("embed", 100), ("gemm", 900)]] * 30)
    stalled = trace("stalled.json", [[("embed", 100), (None, 2000), ("gemm", 900)]] * 10)
    Path("cut.json").write_text(Path(longer).read_text()[:-4000])

    for after, status in (longer, 0), (stalled, 1), ("cut.json", 2):
        lightgap("diff", before, after, "--fail-above", "5", status=status)


@needs_traces
@pytest.mark.parametrize(
    ("name", "marked", "unmarked"),
    [
        ("tutorial-transformer-h100.json", 3, 3),
        ("hta-recsys-128rank.json.gz", 2, 2),
        ("hta-nccl-2rank.json.gz", 3, 3),
        ("hta-graphs-16rank.json.gz", 5, 5),
        ("kineto-resnet50.json.gz", 6, 6),
        # One pass through a model does not repeat, and its layers are no steps.
        ("tracelens-qwen-h100.json.gz", 1, None),
        ("tracelens-sglang-decode-mi300.json.gz", 1, None),
    ],
)
def test_public_traces_have_their_steps_with_and_without_annotations(name, marked, unmarked):
    text = (gzip.open if name.endswith(".gz") else open)(TRACES / name, "rb").read()
    Path("bare.json").write_bytes(re.sub(rb"ProfilerStep#\d+|user_annotation", b"aten::other", text))

    # The format of 2021 has no category for annotations, so this one keeps the program's own ranges.
    fallback = "range" if name.startswith("kineto") else "repetition"

    for file, count, source in (TRACES / name, marked, "annotation"), ("bare.json", unmarked, fallback):
        steps = json.loads(lightgap("report", "--format", "json", file).stdout)["steps"]
        assert (steps and (steps["count"], steps["source"])) == (count and (count, source))
