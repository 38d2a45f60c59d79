"""What can be checked of samples/extension with no GPU."""

import shutil
import sys
from pathlib import Path

import pytest
from conftest import LIGHTGAP, PLAYER, ROOT, execute
from scenarios import kernel, simulator_file

SAMPLE = ROOT / "samples" / "extension"

# Stands in for workload.py, which needs PyTorch and a GPU.
WORKLOAD = f"""
import os, sys
name = {{"native": "cunn_SoftMaxForward"}}.get(sys.argv[1], "softmax_" + sys.argv[1])
if sys.argv[1] != "check":
    os.execv("{PLAYER}", ["player", f"init; profiler-start; launch {{name}} count=30; sync; profiler-stop"])
"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc on the path")
def test_the_kernels_compile():
    execute("nvcc", "--ptx", "-Werror", "all-warnings", SAMPLE / "softmax.cu", "-o", "softmax.ptx")

    assert all(name in Path("softmax.ptx").read_text() for name in ("softmax_naive", "softmax_improved"))


@pytest.mark.parametrize(("improved_ns", "status"), [(50_000, 0), (900_000, 1)])
def test_the_script_succeeds_only_on_a_real_improvement(improved_ns, status):
    shutil.copy(SAMPLE / "run.py", ".")
    Path("workload.py").write_text(WORKLOAD)
    times = {"cunn_SoftMaxForward": 60_000, "softmax_naive": 900_000, "softmax_improved": improved_ns}
    gpu = simulator_file({name: kernel(time, memory=50) for name, time in times.items()})
    command = Path("lightgap-simulated").absolute()
    command.write_text(
        f'#!/bin/sh\n[ "$1" != run ] || {{ shift; set -- run --simulate {gpu} "$@"; }}\n'
        f'exec {LIGHTGAP} "$@"\n'
    )
    command.chmod(0o755)

    result = execute(sys.executable, "run.py", "--lightgap", command, status=status)

    assert "cunn_SoftMaxForward → softmax_improved" in result.stdout
    assert Path("softmax-sample/diff.html").exists()
