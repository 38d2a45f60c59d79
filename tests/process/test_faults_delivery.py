"""The collector is absent, killed or frozen, or the capture cannot be written."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from background import finish, running
from conftest import DEADLINE_S, LIGHTGAP, PLAYER, kernel_named, lightgap, note_ids, report_of, wait_until
from faults import (
    ENDING,
    STATUS,
    TRACE,
    last_report,
    launches,
    preloaded,
    quiet_file,
    run_arguments,
    survive,
    survive_alone,
    timed,
    total,
    wait_for_launches,
)

# With jitter, the timings of this many launches overflow a socket's buffer.
FLOOD = 200_000


@pytest.fixture
def spare(workspace, monkeypatch):
    """The folder for temporary files, which is the agent's last resort."""
    folder = workspace / "spare"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def own_capture(folder="."):
    (capture,) = Path(folder).glob("lightgap-*.lgap")
    return capture


def files_up_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_with_the_collector_absent_the_agent_writes_the_capture():
    said = survive_alone("launch gemm count=50", preloaded(quiet_file(), collector="gone.sock"))
    report = report_of(own_capture())
    assert own_capture().name in said
    assert report["complete"] and timed(kernel_named(report, "gemm")) == 50


def test_a_killed_collector_leaves_two_files_that_join_and_each_opens():
    script = f"launch gemm count=30; wait-file go; launch softmax count=20; {ENDING}"
    with running(LIGHTGAP, *run_arguments(quiet_file(), script, *TRACE, "-o", "first")) as collector:
        wait_for_launches("first.lgap", {"gemm": 30})
        collector.kill()
        collector.wait()
        Path("go").touch()
        output, said = finish(collector, status=-signal.SIGKILL)
    assert output == "done\n" and own_capture().name in said
    assert not report_of("first.lgap")["complete"]
    rest = report_of(own_capture())
    assert launches(rest) == {"gemm": 30, "softmax": 20} and not rest["complete"]
    both = report_of("first.lgap", own_capture())
    assert launches(both) == {"gemm": 30, "softmax": 20} and timed(kernel_named(both, "softmax")) == 20


def test_a_frozen_collector_holds_up_neither_launches_nor_the_exit():
    script = f"pid; launch gemm; wait-file go; launch softmax count={FLOOD}; {ENDING}"
    with running(LIGHTGAP, *run_arguments(quiet_file(jitter=0.9), script, *TRACE, "-o", "first")) as run:
        program = int(run.stdout.readline())
        wait_for_launches("first.lgap", {"gemm": 1})
        run.send_signal(signal.SIGSTOP)
        Path("go").touch()
        wait_until(lambda: "State:\tZ" in Path(f"/proc/{program}/status").read_text(), "the program's end")
        run.send_signal(signal.SIGCONT)
        output, said = finish(run, STATUS)
    assert output == "done\n" and own_capture().name in said
    assert not last_report()["complete"]
    both = report_of("first.lgap", own_capture())
    assert launches(both) == {"gemm": 1, "softmax": FLOOD}
    assert timed(kernel_named(both, "softmax")) + total(both, "lost_timings") == FLOOD


def test_a_full_disk_moves_the_capture_to_the_temporary_folder(spare):
    Path("full.lgap").symlink_to("/dev/full")
    said = survive_alone("launch gemm count=50", preloaded(quiet_file(), output="full", force_overwrite=1))
    assert "No space left" in said and str(own_capture(spare)) in said
    assert launches(report_of(own_capture(spare))) == {"gemm": 50}


def test_a_full_disk_under_the_collector_still_gives_the_whole_report():
    Path("full.lgap").symlink_to("/dev/full")
    report = survive(quiet_file(), "launch gemm count=50", *TRACE, "-o", "full")
    assert launches(report) == {"gemm": 50} and "capture-not-saved" in note_ids(report)


def test_a_limit_on_file_size_under_the_collector_still_gives_the_whole_report():
    run = ["run", "--simulate", quiet_file(jitter=0.9), *TRACE, "-o", "out", "--", PLAYER]
    result = lightgap(*run, f"launch gemm count=9000; {ENDING}", status=STATUS, preexec_fn=files_up_to(4096))
    assert result.stdout == "done\n" and "9,000 launches" in result.stderr
    assert not report_of("out.lgap")["complete"]


def test_when_every_disk_fills_what_was_written_opens(spare):
    env = preloaded(quiet_file(jitter=0.9), output="first")
    script = f"launch gemm count=9; wait-file go; launch softmax count={FLOOD // 4}; {ENDING}"
    with running(PLAYER, script, env=env) as program:
        wait_for_launches("first.lgap", {"gemm": 9})
        resource.prlimit(program.pid, resource.RLIMIT_FSIZE, (8192, 8192))
        Path("go").touch()
        output, said = finish(program, STATUS)
    assert output == "done\n" and "The rest of the recording is lost" in said
    report = report_of("first.lgap")
    assert launches(report)["gemm"] == 9 and not report["complete"]


def test_a_limit_on_file_size_fails_the_report_and_not_the_program():
    env = preloaded(quiet_file(), report="report.html")
    said = survive_alone("launch gemm count=50", env, preexec_fn=files_up_to(8192))
    assert "The capture is kept" in said and not Path("report.html").exists()
    assert launches(report_of(own_capture())) == {"gemm": 50}


@pytest.mark.parametrize("variable", ["output", "report"])
@pytest.mark.parametrize("folder", ["missing", "/proc"])
def test_an_unwritable_folder_moves_the_capture_to_the_temporary_folder(spare, variable, folder):
    said = survive_alone("launch gemm count=50", preloaded(quiet_file(), **{variable: f"{folder}/out.json"}))
    assert str(own_capture(spare)) in said
    assert launches(report_of(own_capture(spare))) == {"gemm": 50}


def test_a_report_that_cannot_be_created_says_where_the_capture_is_kept(spare):
    said = survive_alone("launch gemm", preloaded(quiet_file(), report="missing/out.json"))
    assert f"The capture is kept in {own_capture(spare)}." in said


def test_the_exit_waits_for_a_warning_that_is_being_written(spare):
    env = preloaded(quiet_file(), output="missing/out")
    env["LD_PRELOAD"] += f":{PLAYER.with_name('libslow_warnings.so')}"
    # Which thread takes the warning is a race, which the agent's own wins about every other time.
    for _ in range(30):
        assert survive_alone("launch gemm count=50", env).count("This process's capture goes to") == 1


def test_with_nowhere_to_write_the_program_runs_on_and_is_told():
    env = {**preloaded(quiet_file(), output="missing/out", runtime_dir="/proc/none"), "TMPDIR": "/proc"}
    assert "The rest of the recording is lost" in survive_alone("launch gemm count=50", env)


def test_an_unwritable_runtime_folder_does_not_stop_measuring():
    env = preloaded(quiet_file(), runtime_dir="/proc/none", mode="replay", section="SpeedOfLight")
    survive_alone("launch gemm count=5", {**env, "LIGHTGAP_REPORT": "report.json"})
    assert kernel_named(last_report(), "gemm")["verdict"] == "compute"


def test_a_warning_into_a_closed_pipe_does_not_kill_the_program():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [PLAYER, f"launch gemm; {ENDING}"],
        env={**os.environ, **preloaded(quiet_file(), collector="gone.sock")},
        stdout=subprocess.PIPE,
        stderr=writer,
        timeout=DEADLINE_S,
    )
    os.close(writer)
    assert (result.returncode, result.stdout) == (STATUS, b"done\n")
    assert launches(report_of(own_capture())) == {"gemm": 1}
