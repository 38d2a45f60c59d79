"""Lines, operators and operation counts with real PyTorch."""

import json
import textwrap
from pathlib import Path

import pytest
from conftest import ROOT
from profiling import TRACE
from real_pytorch import PYTORCH_PROGRAMS, needs_pytorch, run_pytorch

pytestmark = needs_pytorch


def test_every_launch_has_its_line_and_the_operations_that_pytorch_counts():
    program = ROOT / "tools/checks/gpu_check/programs/operators.py"
    report, printed = run_pytorch(program, options=[*TRACE, "--profile-from-start", "off"])
    stated = dict(
        line.split(" ", 1) for line in printed.splitlines() if line.startswith(("steps ", "cases "))
    )
    steps, cases, rows = int(stated["steps"]), json.loads(stated["cases"]), report["operators"]
    assert {row["file"] for row in rows} == {str(program)}
    assert sum(row["launches"] for row in rows) == sum(kernel["launches"] for kernel in report["kernels"])
    assert {row["name"] for row in rows if row["floor_ns"] is None} == {"aten::arange"}
    # PyTorch's counter ignores a causal mask. The graph repeats one of the batched case's three products.
    shares = {"causal": 1 / 2, "batched": 4 / 3}
    model = [row for row in rows if any(word in row["name"] for word in ("mm", "conv", "attention"))]
    counted = {
        name: sum(row["flops"] * row["calls"] for row in model if row["line"] == case["line"]) / steps
        for name, case in cases.items()
    }
    assert counted == pytest.approx(
        {name: case["flops"] * shares.get(name, 1) for name, case in cases.items()}
    )
    assert "fusion" in {finding["id"] for row in rows for finding in row["findings"]}


def test_backward_kernels_follow_their_own_thread_and_forward_line():
    source = """\
        import threading, torch
        from torch.utils.checkpoint import checkpoint
        def block(x, weight):
            return (x @ weight).sin()
        def train(width):
            x, weight = (torch.ones(rows, width, device="cuda", requires_grad=True) for rows in (8, width))
            for _ in range(20): checkpoint(block, x, weight, use_reentrant=False).sum().backward()
        torch.cuda.init()
        other = threading.Thread(target=train, args=[48]); other.start()
        with torch.cuda.nvtx.range("step"): train(32)
        other.join()
    """
    Path("train.py").write_text(textwrap.dedent(source))
    report, _ = run_pytorch("train.py", options=[*TRACE, "--nvtx-include", "step/"])
    products = [row for row in report["operators"] if row["name"] == "aten::mm"]
    assert {row["line"] for row in products} == {4}
    assert not any(48 in shape for row in report["operators"] for shape in row["shapes"])
    # The checkpoint runs each forward product twice.
    assert [sum(row["calls"] for row in products if row["backward"] == side) for side in (False, True)] == [
        40,
        40,
    ]


def lines_of_compiled_operators(*arguments, env=None):
    options = [*TRACE, "--nvtx-include", "steady/"]
    report, _ = run_pytorch(PYTORCH_PROGRAMS / "compiled.py", *arguments, options=options, env=env)
    lines = {}
    for row in report["operators"]:
        for name in row["fused"] or [row["name"]]:
            lines.setdefault((name, row["backward"]), set()).add(row["source"])
    return lines


@pytest.mark.parametrize(
    ("mode", "env"), [("default", None), ("reduce-overhead", {"TORCHINDUCTOR_GRAPH_PARTITION": "0"})]
)
def test_compiled_kernels_lead_to_their_operators_and_the_lines_that_were_traced(mode, env):
    # The second run takes its code from the first one's cache.
    for _ in range(2):
        lines = lines_of_compiled_operators(mode, env=env)
        products = {"hidden = self.up(batch)", "output = self.down(hidden)"}
        assert lines["aten::addmm", False] == lines["aten::mm", True] == products
        activation = {"hidden = nn.functional.gelu(hidden)"}
        assert lines["aten::gelu", False] == lines["aten::gelu_backward", True] == activation
        assert lines["aten::native_layer_norm", False] == {"return self.norm(output)"}


def test_kernels_in_inductors_partitions_lead_to_the_function_and_not_to_a_line_before_them():
    lines = lines_of_compiled_operators("reduce-overhead", "through-the-host")
    assert lines["aten::addmm", False] == lines["aten::mm", True] == {"def forward(self, batch):"}
