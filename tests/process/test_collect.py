"""The node daemon, with real agents on the simulator."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from conftest import LIGHTGAP, kernel_named, lightgap, needs_no_idle_thread, report_of, wait_until
from fleet import LIVE, QUICKLY, captures, launches_in
from scenarios import simulator_file

PROMETHEUS = ("--prometheus", "0")
FOR_LONG = ("--every", "1h", "--duration", "1h")


def is_in_window(process):
    return bool(captures(process.pid, "part"))


@needs_no_idle_thread
def test_agents_are_found_as_they_come_and_go(node):
    gpu = simulator_file()
    early = node.program(gpu)
    collector = node.collector("--every", "600ms", *PROMETHEUS, "--label", "cluster=east")
    wait_until(lambda: len(captures(early.pid)) >= 2, "two windows")
    early.kill()
    wait_until(lambda: collector.total("lightgap_agents") == 0, "the agent to be forgotten")
    late = node.program(gpu, "--label", "release=v2")
    wait_until(lambda: collector.series("lightgap_kernel_verdict") and captures(late.pid), "its window")
    collector.stop()

    report = report_of(*captures(late.pid))
    assert report["complete"]
    assert kernel_named(report, "gemm")["method"] == "live"
    labels = report["processes"][0]["labels"]
    assert labels == {"cluster": "east", "release": "v2", "hostname": os.uname().nodename}


def test_sigterm_ends_the_open_window_whole_and_leaves_the_program_dormant(node):
    collector = node.collector(*FOR_LONG)
    program = node.program(simulator_file())
    wait_until(lambda: is_in_window(program) and launches_in(*captures(ending="part")) > 0, "a window")
    collector.stop()

    assert [file.suffix for file in Path("captures").iterdir()] == [".lgap"]
    assert report_of(*captures())["complete"]
    assert "dormant" in lightgap("ps").stdout


def test_processes_on_one_gpu_take_turns_and_others_do_not_wait(node):
    gpus = simulator_file(devices=2)
    first, second, apart = (node.program(gpus, env={"CUDA_VISIBLE_DEVICES": gpu}) for gpu in "001")
    collector = node.collector("--every", "400ms", "--mode", "trace")
    wait_until(lambda: min(len(captures(one.pid)) for one in (first, second, apart)) >= 3, "turns")
    collector.stop()

    def spans(*programs):
        processes = report_of(*(file for one in programs for file in captures(one.pid)))["processes"]
        return sorted((one["started_ns"], one["started_ns"] + one["wall_ns"]) for one in processes)

    def overlap(windows):
        return any(later[0] < earlier[1] for earlier, later in zip(windows, windows[1:]))

    assert not overlap(spans(first, second))
    assert overlap(spans(first, second, apart))


@pytest.mark.parametrize("target", ["the same process", "a neighbour on its GPU"])
@needs_no_idle_thread
def test_a_window_gives_way_to_a_persons_attach(node, target):
    gpu = simulator_file()
    collector = node.collector(*FOR_LONG, *PROMETHEUS)
    watched = in_window = node.program(gpu)
    wait_until(lambda: is_in_window(watched), "a window")
    if target != "the same process":
        in_window = node.program(gpu)
        wait_until(lambda: is_in_window(in_window) and captures(watched.pid), "the new agent's window")

    person = node.start(LIGHTGAP, "attach", watched.pid, "-o", "mine", log="attach.log")
    wait_until(lambda: captures(in_window.pid), "the window to end")
    assert report_of(*captures(in_window.pid))["complete"]

    def has_verdicts():
        return any(kernel["verdict"] for kernel in report_of("mine.lgap")["kernels"])

    wait_until(lambda: "attached to" in Path("attach.log").read_text() and has_verdicts(), "the counters")
    assert collector.total("lightgap_windows_total", outcome="shortened") >= 1
    assert not captures(ending="part")
    person.send_signal(signal.SIGINT)
    assert person.wait() == 0


def test_a_stopped_process_holds_up_no_one(node):
    gpu = simulator_file()
    stopped = node.program(gpu)
    stopped.send_signal(signal.SIGSTOP)
    running = node.program(gpu)
    collector = node.collector(*QUICKLY)
    wait_until(lambda: captures(running.pid), "the other's window")
    stopped.send_signal(signal.SIGCONT)
    wait_until(lambda: captures(stopped.pid), "its own window")
    collector.stop()


def test_a_process_that_refuses_is_named_once_and_tried_again(node):
    program = node.program(
        simulator_file(), setup="sync; subscribe; background { wait-file free; unsubscribe }"
    )
    collector = node.collector(*QUICKLY, *PROMETHEUS)
    wait_until(lambda: collector.total("lightgap_windows_total", outcome="refused") >= 2, "refusals")
    assert collector.log().count(f"process {program.pid} got no window") == 1
    assert not list(Path("captures").iterdir())
    Path("free").touch()
    wait_until(captures, "a window")


def test_captures_rotate_within_the_cap(node):
    Path("captures").mkdir()
    Path("captures/mine.lgap").write_text("kept")
    node.program(simulator_file(jitter=0.1, log=None, call_log=None), step="launch gemm count=200; sleep 5")
    collector = node.collector("--every", "200ms", "--mode", "trace", "--max-size", "100kB", *PROMETHEUS)
    first = wait_until(captures, "a capture")[0]
    wait_until(lambda: collector.total("lightgap_rotated_captures_total") >= 3, "rotation")
    collector.stop()

    assert not first.exists()
    assert launches_in(*captures()) > 0
    assert sum(file.stat().st_size for file in captures()) <= 100_000
    assert Path("captures/mine.lgap").read_text() == "kept"


def test_a_killed_collectors_window_is_kept_by_the_next(node):
    program = node.program(simulator_file())
    killed = node.collector(*FOR_LONG, "--mode", "trace")
    wait_until(lambda: is_in_window(program) and launches_in(*captures(ending="part")) > 0, "a window")
    assert "another 'lightgap collect'" in lightgap("collect", "--directory", "captures", status=2).stderr
    killed.process.kill()
    killed.process.wait()
    (part,) = captures(ending="part")

    collector = node.collector(*QUICKLY)
    collector.wait_for(": complete")
    assert f"{part.stem}: incomplete" in collector.log()
    assert launches_in(part.with_suffix(".lgap")) > 0


def test_folders_that_match_a_pattern_are_searched_as_they_appear(node, request):
    pods = Path(tempfile.mkdtemp(prefix="pods-"))
    request.addfinalizer(lambda: shutil.rmtree(pods))
    collector = node.collector(*QUICKLY, "--agents", pods / "*")
    programs = [node.program(simulator_file(), env={"LIGHTGAP_RUNTIME_DIR": str(pods / pod)}) for pod in "ab"]
    wait_until(lambda: all(captures(program.pid) for program in programs), "both pods' windows")
    collector.stop()


@needs_no_idle_thread
def test_with_counters_held_by_dcgm_windows_have_times_and_say_why(node):
    node.program(simulator_file(quirks={"counters_held_elsewhere": True}))
    collector = node.collector(*QUICKLY, *LIVE, *PROMETHEUS)
    wait_until(lambda: collector.total("lightgap_noted_windows_total", note="counters-busy") >= 2, "windows")

    assert collector.total("lightgap_kernel_time_share_ratio") == pytest.approx(1)
    assert collector.series("lightgap_kernel_verdict") == []
    assert collector.series("lightgap_gpu_recoverable_ratio") == []
    assert collector.log().count("note counters-busy") == 1


@pytest.mark.parametrize(
    "options, words",
    [
        (["--every", "soon"], "--every: 'soon' is not a duration"),
        (["--every", "1s", "--duration", "2s"], "--duration is longer than --every"),
        (["--max-size", "10"], "64 kB or more"),
        (["--label", "release"], "Write key=value"),
        (["--mode", "replay"], "Use live, sample or trace"),
        (["--top", "0"], "from 1 to 1000"),
        (["--prometheus", "localhost"], "not PORT or HOST:PORT"),
        (["--prometheus", "127.0.0.1:99999"], "not PORT or HOST:PORT"),
        (["--directory", "/dev/null/captures"], "cannot write /dev/null/captures"),
        (["--create-table"], "Add --clickhouse URL"),
    ],
)
def test_mistakes_are_refused_at_the_start(options, words):
    assert words in lightgap("collect", *options, status=2).stderr
