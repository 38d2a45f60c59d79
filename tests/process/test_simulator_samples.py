"""The driver-API samples, on the simulator. Only the assembler sees their PTX here."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, DEADLINE_S, ROOT, execute
from scenarios import executions, simulated, simulator_file

SOURCES = ROOT / "samples" / "driver"


def variables_for(sample):
    return simulated(simulator_file(**json.loads((SOURCES / f"{sample}.json").read_text())))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="the CUDA toolkit's ptxas is absent")
@pytest.mark.parametrize(("source", "sample"), [("basic.cpp", "basic"), ("decoder.hpp", "server")])
def test_the_ptx_assembles_to_the_kernels_of_the_simulator_file(source, sample):
    (ptx,) = re.findall(r'R"ptx\((.*?)\)ptx"', (SOURCES / source).read_text(), re.DOTALL)
    Path("kernels.ptx").write_text(ptx)

    log = execute("ptxas", "--verbose", "--warning-as-error", "--gpu-name=sm_90", "kernels.ptx").stderr

    listed = json.loads((SOURCES / f"{sample}.json").read_text())["kernels"]
    assert set(re.findall(r"entry function '(\w+)'", log)) == set(listed)


def test_the_basic_sample_runs_its_steps():
    execute(BUILD / "samples" / "basic", env=variables_for("basic"))

    assert executions() == {"add_one": 12, "iterate": 12}


def test_the_servers_workers_decode_until_it_is_stopped():
    variables = {**os.environ, **variables_for("server")}
    with subprocess.Popen(
        [BUILD / "samples" / "server"], env=variables, stdout=subprocess.PIPE, text=True
    ) as server:
        reporting = set()
        for line in server.stdout:
            reporting.update(re.findall(r"worker (\d): \d+ tokens/s, p99 step [\d.]+ ms", line))
            if reporting == {"0", "1"}:
                break
        server.terminate()
        server.communicate(timeout=DEADLINE_S)

    ran = executions()
    assert server.returncode == 0
    assert ran["project"] == ran["activate"] == 8 * ran["pick_token"] > 0
