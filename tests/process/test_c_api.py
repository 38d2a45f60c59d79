"""The C API, its C++ wrapper, and the report that a preloaded agent leaves at exit."""

import json
import re
from pathlib import Path

from conftest import AGENT, BUILD, PLAYER, ROOT, execute, kernel_named
from python_host import in_python
from scenarios import simulated, simulator_file

FILL = ROOT / "samples" / "api" / "fill.json"
REPORT_LIBRARY = BUILD / "lib" / "liblightgap-report.so"


def test_the_c_sample_walks_kernels_and_metrics():
    output = execute(BUILD / "samples" / "walk_report", env=simulated(FILL)).stdout
    assert "source: simulated" in output
    assert "fill: 20 launches of 160000 ns, compute 20.0%, memory 70.0%: memory" in output
    assert "  dram__bytes_write.sum = 0" in output


def test_the_cpp_sample_records_twice_and_compares():
    output = execute(BUILD / "samples" / "compare_blocks", env=simulated(FILL)).stdout
    assert output.startswith("32 threads: memory\n256 threads: memory\n")
    assert "unchanged" in output


def test_the_library_exports_each_function_of_the_header():
    declared = re.findall(
        r"^\w[\w *]* (lightgap_\w+)\(", (ROOT / "include/lightgap/lightgap.h").read_text(), re.M
    )
    assert len(declared) >= 18
    assert set(declared) <= set(execute("nm", "-D", "--defined-only", "-j", AGENT).stdout.split())
    assert execute("nm", "-D", "--defined-only", "-j", REPORT_LIBRARY).stdout.split() == [
        "lightgap_report_functions"
    ]


def test_null_arguments_and_a_surplus_stop_fail_with_a_message():
    messages = in_python(f"""
        import ctypes
        api = ctypes.CDLL({str(AGENT)!r})
        api.lightgap_error.restype = ctypes.c_char_p
        result = ctypes.c_void_p(1)
        def message(status):
            assert status == 1
            return api.lightgap_error().decode()
        messages = [message(api.lightgap_stop(None)), message(api.lightgap_load(None, None, None)),
                    message(api.lightgap_capture_report(None, None, ctypes.byref(result))),
                    message(api.lightgap_report_save(None, b"x.html"))]
        assert not result
        for kind in ("capture", "report", "diff", "text"):
            getattr(api, f"lightgap_{{kind}}_free")(None)
        answer(messages)
    """)
    for message, word in zip(
        messages, ["recording", "'report' is NULL", "'capture' is NULL", "'report' is NULL"]
    ):
        assert word in message


def leave_report(script, name, **options):
    return execute(
        PLAYER, script, env={**simulated(simulator_file(), AGENT), "LIGHTGAP_REPORT": name}, **options
    )


def test_a_preloaded_program_leaves_its_report_at_exit():
    result = leave_report("launch softmax count=4; print done; exit 7", "out.html", status=7)
    assert result.stdout == "done\n"
    page = Path("out.html").read_text()
    assert page.lower().startswith("<!doctype html") and "softmax" in page


def test_each_process_that_used_the_gpu_leaves_one_report():
    leave_report(
        "spawn wait=0 { launch gemm }; spawn { launch softmax }; spawn { print idle }; wait", "out.json"
    )
    reports = [json.loads(path.read_text()) for path in Path().glob("out*.json")]
    assert sorted([kernel["name"] for kernel in report["kernels"]] for report in reports) == [
        ["gemm"],
        ["softmax"],
    ]


def test_a_forked_child_does_not_repeat_its_parents_report():
    leave_report("launch gemm; fork { print child }; launch gemm", "out.json")
    (path,) = Path().glob("out*.json")
    assert kernel_named(json.loads(path.read_text()), "gemm")["launches"] == 2


def test_a_report_that_cannot_be_written_leaves_the_program_alone():
    result = leave_report("launch gemm; print done", "absent/out.html")
    assert result.stdout == "done\n"
    assert "absent" in result.stderr
