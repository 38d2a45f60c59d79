"""What is kept when a program ends without its exit handlers, and what a capture must not hold."""

import os
import shutil
import signal
import stat
import sys
from pathlib import Path

import pytest
from conftest import (
    AGENT,
    LIGHTGAP,
    PLAYER,
    ROOT,
    SANITIZER,
    execute,
    kernel_named,
    lightgap,
    report_of,
    unsanitized,
)
from profiling import TRACE, profile, total
from scenarios import simulated, simulator_file

PROGRAMS = {"PYTHONPATH": str(ROOT / "tests" / "programs"), "PYTHONDONTWRITEBYTECODE": "1"}
GEMM_NS = 400_000

FORKED_WORKERS = """
import multiprocessing, os, signal, sys
from cupti_client import launch, start_context

def work():
    start_context()
    for _ in range(50):
        launch("gemm")
    if sys.argv[1] == "in a signal handler":
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        os.kill(os.getpid(), signal.SIGTERM)

workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
[worker.start() for worker in workers]
[worker.join() for worker in workers]
sys.exit(any(worker.exitcode for worker in workers))
"""


@pytest.mark.parametrize("ending", ["normally", "in a signal handler"])
def test_forked_workers_are_reported_whole(ending):
    program = ["env", f"LD_PRELOAD={SANITIZER}", sys.executable, "-c", FORKED_WORKERS, ending]
    lightgap("run", "--simulate", simulator_file(), *TRACE, "-o", "run", *program, env=PROGRAMS)
    report = report_of("run.lgap")
    assert report["complete"]
    assert (total(report, "launches"), total(report, "total_ns")) == ({"gemm": 100}, {"gemm": 100 * GEMM_NS})


def test_an_agent_alone_writes_its_report_before_exit_without_handlers():
    variables = {**simulated(simulator_file(), AGENT), "LIGHTGAP_MODE": "trace", "LIGHTGAP_OUTPUT": "own"}
    execute(PLAYER, "launch gemm count=50; _exit 3", env={**variables, "LIGHTGAP_REPORT": "r.txt"}, status=3)
    report = report_of("own.lgap")
    assert report["complete"] and kernel_named(report, "gemm")["launches"] == 50
    assert "gemm" in Path("r.txt").read_text()
    assert stat.S_IMODE(os.stat("own.lgap").st_mode) == 0o600


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_an_agent_that_is_preloaded_by_hand_outlasts_a_scripts_own_preload(shell):
    variables = {**simulated(simulator_file(), AGENT), "LIGHTGAP_MODE": "trace", "LIGHTGAP_OUTPUT": "own"}
    execute(shell, "-c", f"LD_PRELOAD='{SANITIZER}' '{PLAYER}' 'launch gemm count=3'; true", env=variables)
    assert total(report_of("own.lgap"), "launches") == {"gemm": 3}


@pytest.mark.parametrize("call", ["execvp", "execl", "execlp", "execle", "fexecve"])
def test_launches_before_an_exec_are_kept(call):
    report = profile(f"launch gemm count=50; exec by={call} {{ launch softmax }}", *TRACE)
    assert total(report, "launches") == {"gemm": 50, "softmax": 1}


@pytest.mark.parametrize("options", [(), ("--profile-from-start", "off")])
def test_a_kill_after_the_profilers_stop_loses_nothing(options):
    script = "graph g { launch softmax }; profiler-start; launch gemm count=50; launch-graph g count=7"
    report = profile(f"{script}; profiler-stop; kill 9", *TRACE, *options, status=128 + signal.SIGKILL)
    assert total(report, "launches") == {"gemm": 50, "softmax": 7}
    assert kernel_named(report, "gemm")["duration_spread"]["count"] == 50


SECRETS = [
    "--hf-token S3CRET",
    "--hf_token=S3CRET",
    "--api-key S3CRET S3CRET",
    "--wandbApiKey -S3CRET",
    "-p S3CRET",
    "-pS3CRET1",
    "HF_TOKEN=S3CRET",
    "logger.password=S3CRET",
    "--db postgres://me:S3CRET@db/x",
    "https://hooks.example/services/S3CRET",
    "s3://bucket/x?X-Amz-Signature=S3CRET",
    "me:S3CRET@db",
    '--config {"lr":1,"client_secret":"S3CRET"}',
    "-H Authorization:\tBearer\tS3CRET",
    "-c export\tPASS=S3CRET;run",
    "hf_S3CRETabcdefgh",
    "--id 0123abcd4567S3CRET89ef",
]


def test_a_capture_holds_no_secret_from_the_command_line():
    harmless = "--model meta-llama/Llama-3.1-8B-Instruct --max-tokens 128 --tokenizer gpt2 -p 8000 lr=3e-4"
    Path("train.py").write_text("from cupti_client import *\nstart_context()\nlaunch('gemm')")
    words = [*harmless.split(), *(word for line in SECRETS for word in [*line.split(" "), "--next"])]
    program = [sys.executable, "train.py", *words]
    lightgap("run", "--simulate", simulator_file(), *TRACE, "-o", "run", *program, env=PROGRAMS)
    (process,) = report_of("run.lgap")["processes"]
    assert "S3CRET" not in process["command"]
    assert f"train.py {harmless} --hf-token *** --next" in process["command"]
    assert process["command"].count("--next") == len(SECRETS)


def test_a_filter_on_processes_goes_by_their_names():
    for name in ("trainer", "helper"):
        Path(name).symlink_to(PLAYER)
    script = (
        "./trainer 'launch gemm'; env ./helper 'launch softmax'; bash -c './trainer \"launch gather\"; :'"
    )
    expected = {"regex:^train": {"gemm", "gather"}, "exclude:trainer": {"softmax"}}
    for filter, names in {**expected, "exclude-tree:bash,trainer": {"gemm"}}.items():
        options = [*TRACE, "--target-processes-filter", filter, "-fo", "run"]
        lightgap("run", "--simulate", simulator_file(), *options, "sh", "-c", script)
        assert set(total(report_of("run.lgap"), "launches")) == names


@unsanitized
@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_program_built_with_address_sanitizer_is_profiled():
    execute("cc", "-fsanitize=address", "-o", "checked", ROOT / "tests" / "programs" / "one_launch.c", "-ldl")
    own_options = ["env", "ASAN_OPTIONS=protect_shadow_gap=0", "./checked"]
    execute(
        LIGHTGAP, "run", "--simulate", simulator_file(), "--section=SpeedOfLight", "-o", "run", *own_options
    )
    assert kernel_named(report_of("run.lgap"), "gemm")["verdict"] == "compute"
