"""Kernels lead to the Python line and the operator that launched them. A stand-in plays PyTorch's part."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import AGENT, BUILD, PLAYER, kernel_named, lightgap, note_ids, report_of, unsanitized
from profiling import TRACE, last_report, profile, total
from python_host import IMPORT_PATH, PROGRAMS, in_python
from reporting import validated
from scenarios import KERNELS, kernel, simulated, simulator_file

# Further interpreters to try, with colons between.
PYTHONS = [sys.executable, *filter(None, os.environ.get("LIGHTGAP_TEST_PYTHONS", "").split(":"))]


@pytest.fixture
def variables():
    Path("site-packages/torch").mkdir(parents=True)
    shutil.copy(PROGRAMS / "stand_in_model.py", "site-packages/torch/__init__.py")
    for name in ("cupti_client.py", "simulated_model.py"):
        shutil.copy(PROGRAMS / name, "site-packages")
    return {
        **IMPORT_PATH,
        "PYTHONPATH": f"{Path('site-packages').absolute()}:{IMPORT_PATH['PYTHONPATH']}",
        "STAND_IN_TORCH": str(BUILD / "tests" / "libtorch_cpu.so"),
    }


def run(*command, env, options=TRACE, kernels=KERNELS):
    file = simulator_file(kernels, log=None, call_log=None)
    outputs = ["-f", "-o", "run", "--report", "run.json"]
    return lightgap("run", "--simulate", file, *outputs, *options, "--", *command, env=env)


def model(source, env, **settings):
    """The report on a program whose own text starts on line 2."""
    Path("model.py").write_text(f"import torch; from simulated_model import *{textwrap.dedent(source)}")
    run(sys.executable, "model.py", env=env, **settings)
    return validated(Path("run.json").read_text(), "report")


def places(report, name):
    return {
        (caller["line"], caller["operator"]): caller["launches"]
        for caller in kernel_named(report, name)["callers"]
    }


@pytest.mark.parametrize("python", PYTHONS)
def test_each_launch_has_the_line_that_python_itself_gives(python, variables):
    shutil.copy(PROGRAMS / "python_stacks.py", ".")
    kernels = {"*": kernel()}
    expected = json.loads(
        run(python, "python_stacks.py", env=variables, kernels=kernels).stdout.splitlines()[0]
    )
    found = {
        row["name"]: [[c["file"], c["line"], c["function"]] for c in row["callers"]]
        for row in last_report()["kernels"]
    }
    assert found == {name: [place] for name, place in expected.items()}


TRAINING = """
def forward():
    first = torch.mm(16, 4096, 28672, grad=True)
    torch.mm(16, 64, 64, "softmax", "gather")
    return first
for _ in range(5):
    torch.backward(forward(), 4096, 16, 28672, "layernorm")
"""


def test_operators_have_shapes_floors_and_lines_in_every_format(variables):
    report = model(TRAINING, variables)
    assert places(report, "gemm") == places(report, "layernorm") == {(3, "aten::mm"): 5}
    rows = {(row["line"], row["backward"]): row for row in report["operators"]}
    assert set(rows) == {(3, False), (3, True), (4, False)}
    product = rows[3, False]
    assert (product["shapes"], product["types"]) == ([[16, 4096], [4096, 28672]], ["bfloat16"] * 2)
    assert (product["calls"], product["flops"], product["bytes"]) == (5, 3_758_096_384, 235_929_600)
    assert (product["floor_ns"], product["bound"]) == (pytest.approx(70_400, rel=0.001), "memory")
    assert product["time_over_floor"] == pytest.approx(400_000 / 70_400, rel=0.001)
    assert product["source"] == "first = torch.mm(16, 4096, 28672, grad=True)"
    assert (rows[4, False]["calls"], rows[4, False]["launches"]) == (5, 10)
    assert [(row["line"], row["total_ns"], row["backward_ns"]) for row in report["lines"]] == [
        (3, 2_250_000, 250_000),
        (4, 1_500_000, 0),
    ]

    for grouping, first_row in [
        ("line", {"Line": "3", "Total Time": "2250000"}),
        ("operator", {"Operator": "aten::mm", "Calls": "5"}),
    ]:
        table = lightgap("report", "--group-by", grouping, "--format", "csv", "run.lgap").stdout
        assert first_row.items() <= next(csv.DictReader(io.StringIO(table))).items()
        text = lightgap("report", "--group-by", grouping, "run.lgap").stdout
        assert "model.py:3" in text and "first = torch.mm(16, 4096, 28672, grad=True)" in text
    launches = report_of("--group-by", "launch", "-k", "softmax", "run.lgap")
    assert [[c["line"] for c in row["callers"]] for row in launches["kernels"]] == [[4]] * 5
    assert [row["line"] for row in launches["lines"]] == [4]

    events = json.loads(lightgap("report", "--format", "perfetto", "run.lgap").stdout)["traceEvents"]
    (arguments,) = {json.dumps(event["args"]) for event in events if event["name"] == "gemm"}
    assert (
        json.loads(arguments)["caller"].endswith("model.py:3")
        and json.loads(arguments)["operator"] == "aten::mm"
    )

    # The text of a file that has changed since the run may be another line's.
    Path("model.py").write_text("\n\nsomething_else()\n")
    assert [row["source"] for row in report_of("run.lgap")["lines"]] == [None, None]


def test_a_diff_names_callers_and_follows_a_function_whose_lines_moved(variables):
    model(TRAINING, variables)
    shutil.copy("run.lgap", "before.lgap")
    model("\n" + TRAINING.replace('"softmax", "gather"', '"softmax"'), variables)
    diff = validated(lightgap("diff", "--format", "json", "before.lgap", "run.lgap").stdout, "diff")
    (gemm,) = [row for row in diff["kernels"] if row["name"] == "gemm"]
    assert [gemm[side]["callers"][0]["line"] for side in ("before", "after")] == [3, 4]
    (function,) = diff["functions"]
    times = [function[side]["total_ns"] for side in ("before", "after")]
    assert (function["name"], function["result"], times) == (
        "model.py forward",
        "faster",
        [3_750_000, 2_750_000],
    )
    assert "from aten::mm at model.py:4" in lightgap("diff", "before.lgap", "run.lgap").stdout


CAPTURE = """
import ctypes, cupti_client as client
start_cuda(); stream, graph = client.new_stream(), ctypes.c_void_p()
client.cuda.cuStreamBeginCapture_v2(stream, 0)
call = torch.library.start_operator(b"aten::mm", 8, 8, 8, False)
client.launch("gemm", stream); client.launch("gather", stream)
torch.library.end_call(ctypes.c_void_p(call))
client.cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
executable = client.instantiate(graph)
"""


def test_a_graph_node_keeps_the_callers_of_its_capture(variables):
    report = model(CAPTURE + "for _ in range(4): client.cuda.cuGraphLaunch(executable, None)", variables)
    assert places(report, "gemm") == places(report, "gather") == {(6, "aten::mm"): 4}
    assert [(row["calls"], row["launches"]) for row in report["operators"]] == [(4, 8)]


def test_an_attach_has_the_callers_that_a_dormant_agent_remembered(variables):
    Path("server.py").write_text(
        f"import torch; from simulated_model import *{textwrap.dedent(CAPTURE)}"
        "assert torch.library.callbacks_in_use() == 0; print(flush=True)\n"
        "while True: client.cuda.cuGraphLaunch(executable, None); client.cuda.cuCtxSynchronize()"
    )
    file = simulator_file(log=None, call_log=None)
    dormant = {"LIGHTGAP_DORMANT": "1", "LIGHTGAP_REMEMBER_GRAPHS": "1"}
    environment = {**os.environ, **variables, **simulated(file, AGENT), **dormant}
    with subprocess.Popen([sys.executable, "server.py"], env=environment, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()
            lightgap("attach", server.pid, *TRACE, "--duration", "300ms", "--report", "run.json")
        finally:
            server.kill()
    assert set(places(last_report(), "gemm")) == {(6, "aten::mm")}


COMPILED = """
import sys, types
def forward():
    pass  # What was compiled.
key = "c" + "a" * 51; wrapper = f"/cache/{key}.py"
exec(compile("def call():\\n launch('softmax')\\n launch('gemm')\\n launch('gather')", wrapper, "exec"))
traced = f'''  File "{__file__}", line 4, in forward
    self.linear(x)
  File "/env/site-packages/torch/nn/linear.py", line 134, in forward
'''
sys.modules["torch._inductor.codecache"] = types.SimpleNamespace(
    PyCodeCache=types.SimpleNamespace(linemaps=TABLES))
sys.modules[f"torch._inductor.runtime.compile_tasks.{key}"] = sys.modules[__name__]; start_cuda()
for _ in range(3): call()
"""


@pytest.mark.parametrize(
    ("tables", "lines"),
    [
        ("{wrapper: [(3, 4), (traced, None)]}", [14, 4, 14]),
        ("{wrapper: [(1,), (traced,)]}", [4, 4, 4]),
        ("{wrapper: []}", [14, 14, 14]),
        ("{wrapper: [('1', 2), 7]}", [14, 14, 14]),
        ("{wrapper: [(1,), ('  File \"x\", line ',)]}", [14, 14, 14]),
        ("None", [14, 14, 14]),
    ],
)
def test_compiled_code_leads_to_the_line_in_inductors_table_or_else_to_its_call(tables, lines, variables):
    report = model(COMPILED.replace("TABLES", tables), variables)
    assert [places(report, name) for name in ("softmax", "gemm", "gather")] == [{(n, None): 3} for n in lines]


def test_the_table_of_compiled_code_with_partitions_is_not_believed(variables):
    program = COMPILED.replace("TABLES", "{wrapper: [(1,), (traced,)]}").replace(
        "def forward", "def partition_0"
    )
    assert places(model(program, variables), "gemm") == {(14, None): 3}


def test_a_job_that_is_all_library_leads_to_the_innermost_frame_outside_pytorch(variables):
    Path("site-packages/engine.py").write_text("import torch\ndef serve():\n    torch.mm(8, 8, 8)\n")
    shutil.move("site-packages/simulated_model.py", "site-packages/torch/launcher.py")
    Path("site-packages/simulated_model.py").write_text("from torch.launcher import *\nimport cupti_client\n")
    Path("bin").mkdir()
    Path("bin/engine").write_text("from engine import serve\nserve()\n")
    run(sys.executable, "bin/engine", env=variables)
    (line,) = last_report()["lines"]
    assert (Path(line["file"]).name, line["line"], line["function"]) == ("engine.py", 3, "serve")


def test_endless_shapes_fold_and_cost_a_later_operator_nothing(variables):
    program = "import torch\nfor rows in range(1, 8301): torch.mm(rows, 8, 8)\ntorch.mm(3, 5, 7)"
    file = simulator_file({"gemm": kernel(10)}, log=None, call_log=None)
    options = [*TRACE, "--group-by", "operator", "--report", "run.csv"]
    lightgap("run", "--simulate", file, *options, "--", sys.executable, "-c", program, env=variables)
    *shaped, later, folded = sorted(
        csv.DictReader(io.StringIO(Path("run.csv").read_text())), key=lambda row: (row["Calls"], row["Line"])
    )
    assert (len(shaped), later["Shapes"]) == (8192, "[3,5] [5,7]")
    assert (folded["Calls"], folded["Shapes"], folded["Operations"]) == ("108", "", "")
    assert "shape-limit" in folded["Notes"]


def test_callers_can_be_turned_off(variables):
    report = model(
        TRAINING + "assert torch.library.callbacks_in_use() == 0",
        variables,
        options=[*TRACE, "--callers", "off"],
    )
    assert (report["operators"], report["lines"], kernel_named(report, "gemm")["callers"]) == ([], [], [])


def test_a_profile_block_has_callers_and_leaves_no_callback_behind(variables):
    source = """import lightgap, torch
with lightgap.profile(mode="trace") as block:
    torch.mm(8, 16, 32)
report = block.report
answer([torch.library.callbacks_in_use(), report.kernel().callers[0].line, report.operators[0].flops,
        report.to_pandas()[["line", "operator"]].values.tolist(),
        report.to_pandas("operators")[["name", "calls"]].values.tolist(),
        list(report.to_pandas("lines")["line"])])"""
    assert in_python(source, env=variables) == [0, 4, 8192, [[4, "aten::mm"]], [["aten::mm", 1]], [4]]


def test_an_unknown_pytorch_costs_shapes_and_says_so(variables):
    report = model("\nfor _ in range(300): torch.mm(8, 8, 8)", {**variables, "STAND_IN_TORCH_GARBLED": "1"})
    assert [(row["name"], row["shapes"], row["calls"], row["line"]) for row in report["operators"]] == [
        ("aten::mm", [], 300, 2)
    ]
    assert "pytorch-unknown" in note_ids(report)


@unsanitized
@pytest.mark.parametrize("version", ["3.99.0", "3.12.3", "3.13.1"])
def test_an_unknown_python_costs_lines_and_says_so(version):
    library = BUILD / "tests" / "libstrange_python.so"
    run(PLAYER, "launch gemm count=3", env={"LD_PRELOAD": str(library), "STRANGE_PYTHON": version})
    report = last_report()
    assert (total(report, "launches"), report["lines"]) == ({"gemm": 3}, [])
    assert "python-unknown" in note_ids(report)


def test_python_ends_cleanly_while_a_daemon_thread_launches(variables):
    source = """
        import threading, cupti_client
        def launch_for_ever(context, started):
            cupti_client.cuda.cuCtxSetCurrent(context)
            while True: launch("gemm"); started.set()
        started = threading.Event()
        threading.Thread(target=launch_for_ever, args=(start_cuda(), started), daemon=True).start()
        started.wait()
        import atexit; atexit.register(lambda: launch("softmax"))
    """
    report = model(source, variables, kernels={"gemm": kernel(10), "softmax": kernel(10)})
    assert set(places(report, "gemm")) == {(5, None)} and places(report, "softmax") == {(9, None): 1}


AUTOGRAD = "threads 1 { thread-name pt_autograd_0; launch softmax count=2 }"


@pytest.mark.parametrize(
    ("script", "launches"),
    [
        (
            f"range step {{ launch gemm; {AUTOGRAD}; threads 1 {{ launch gather }} }}; {AUTOGRAD}",
            {"gemm": 1, "softmax": 2},
        ),
        # One lasting thread, outside the range and then inside it.
        (
            "background { thread-name pt_autograd_0; launch softmax; touch a; wait-file b;"
            "launch softmax count=3; touch c };"
            "wait-file a; range step { launch gemm; touch b; wait-file c }; join",
            {"gemm": 1, "softmax": 3},
        ),
        (f"threads 1 {{ range step {{ launch gemm; {AUTOGRAD} }} }}", {"gemm": 1, "softmax": 2}),
        # Another thread is in the range, and the one that trains is not.
        (
            f"background {{ range step {{ launch gather; touch a; wait-file b }} }}; wait-file a;"
            f"launch gemm; {AUTOGRAD}; touch b; join",
            {"gather": 1},
        ),
    ],
)
def test_autograds_work_belongs_to_the_range_of_the_thread_that_waits_for_it(script, launches):
    assert total(profile(script, *TRACE, "--nvtx-include", "step/"), "launches") == launches
