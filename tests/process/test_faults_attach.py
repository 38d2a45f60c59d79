"""Clients come, go, die and freeze while the program launches."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from background import finish, running
from conftest import LIGHTGAP, PLAYER, kernel_named, lightgap, report_of, wait_until
from faults import (
    ENDING,
    LIVE,
    STATUS,
    TRACE,
    launches,
    preloaded,
    quiet_file,
    timed,
    total,
    wait_for_launches,
)


@contextlib.contextmanager
def dormant(script, file=None):
    """A program that plays the script, and must end well once the block has made the file `stop`."""
    env = preloaded(file or quiet_file(), dormant=1)
    with running(PLAYER, f"device 0; print ready; {script}; wait-file stop; {ENDING}", env=env) as program:
        assert program.stdout.readline() == "ready\n"
        yield program
        Path("stop").touch()
        assert finish(program, STATUS) == ("done\n", "")


@contextlib.contextmanager
def attached(program, name, *options):
    with running(LIGHTGAP, "attach", program.pid, "-o", name, *options) as client:
        assert any("attached to" in line for line in client.stderr)
        yield client


def detach(client):
    client.send_signal(signal.SIGINT)
    finish(client)


def wait_for_dormancy():
    wait_until(lambda: "dormant" in lightgap("ps").stdout, "the agent to go dormant")


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.slow)])
def test_64_threads_launch_through_attaches_and_detaches(rounds):
    busy = 'threads 64 { until calm { range "thread $t" { launch gemm; launch softmax }; sleep 10 } }'
    counted = "touch calmed; wait-file go; threads 64 { launch gather count=25 }; touch launched"
    with dormant(f"wait-file planned; {busy}; {counted}") as program:
        # Planning beside 64 busy threads can outlast a client's patience on a loaded machine.
        with attached(program, "planning", *LIVE) as client:
            detach(client)
        Path("planned").touch()
        for number in range(rounds):
            with attached(program, f"busy{number}", *(LIVE if number % 2 == 0 else TRACE)) as client:
                wait_for_launches(f"busy{number}.lgap", {"gemm": 100})
                detach(client)
            report = report_of(f"busy{number}.lgap")
            # Each thread alternates, so only the two ends of the window can set the counts apart.
            assert report["complete"] and abs(launches(report)["gemm"] - launches(report)["softmax"]) <= 128
        Path("calm").touch()
        wait_until(Path("calmed").exists)
        with attached(program, "counted", *LIVE) as client:
            Path("go").touch()
            wait_until(Path("launched").exists)
            detach(client)
    assert launches(report_of("counted.lgap")) == {"gather": 1600}


def test_a_killed_client_leaves_the_agent_dormant_and_ready_for_the_next():
    with dormant("wait-file 1; launch gemm count=7; wait-file 2; launch softmax count=9") as program:
        with attached(program, "first", *LIVE) as client:
            Path("1").touch()
            wait_for_launches("first.lgap", {"gemm": 7})
            client.kill()
        wait_for_dormancy()
        with attached(program, "second", *TRACE) as client:
            Path("2").touch()
            wait_for_launches("second.lgap", {"softmax": 9})
            detach(client)
    assert not report_of("first.lgap")["complete"]
    assert report_of("second.lgap")["complete"] and launches(report_of("second.lgap")) == {"softmax": 9}


@pytest.mark.parametrize("count", [100_000, pytest.param(3_000_000, marks=pytest.mark.slow)])
def test_a_frozen_client_costs_timings_but_no_launch(count):
    script = f"wait-file go; launch gemm count={count}; touch launched"
    with dormant(script, quiet_file(jitter=0.9)) as program, attached(program, "out", *TRACE) as client:
        client.send_signal(signal.SIGSTOP)
        Path("go").touch()
        wait_until(Path("launched").exists)
        client.send_signal(signal.SIGCONT)
        detach(client)
    report = report_of("out.lgap")
    assert launches(report) == {"gemm": count}
    assert timed(kernel_named(report, "gemm")) + total(report, "lost_timings") == count
    assert total(report, "lost_timings") > 0 or count < 1_000_000


@pytest.mark.parametrize("frozen", [False, True])
def test_the_program_can_exit_under_a_client(frozen):
    with contextlib.ExitStack() as clients:
        with dormant("wait-file go; launch gemm count=7") as program:
            client = clients.enter_context(attached(program, "out", *TRACE))
            if frozen:
                client.send_signal(signal.SIGSTOP)
            Path("go").touch()
        client.send_signal(signal.SIGCONT)
        finish(client)
    assert report_of("out.lgap")["complete"] and launches(report_of("out.lgap")) == {"gemm": 7}
    assert not list(Path(os.environ["LIGHTGAP_RUNTIME_DIR"]).glob("*.sock"))


def test_a_program_that_is_killed_under_a_client_leaves_an_incomplete_report():
    script = "device 0; print ready; wait-file go; launch gemm count=7; wait-file never"
    with running(PLAYER, script, env=preloaded(quiet_file(), dormant=1)) as program:
        program.stdout.readline()
        with attached(program, "out", *TRACE) as client:
            Path("go").touch()
            wait_for_launches("out.lgap", {"gemm": 7})
            program.kill()
            assert "incomplete" in finish(client)[0]
