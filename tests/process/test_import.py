"""`lightgap report` on exported CSV files and on .ncu-rep reports."""

import csv
import io
import re
from pathlib import Path

import pytest
from conftest import EXPORTS, lightgap, needs_exports, note_ids, report_of

RAW_PAGE = """\
"ID","Kernel Name","sm__throughput.avg.pct_of_peak_sustained_elapsed",\
"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed","gpu__time_duration.sum"
"","","%","%","ns"
"0","copy(float *)","10.5","72","9,000"
"""

# One file of each layout and age.
LAYOUTS = [
    "b200-sglang-qknorm-rope-2.csv",
    "cc120-deepseek-ocr-details.csv",
    "cc86-sgemm-metrics.csv",
    "rtx4050-matmul-1.csv",
    "unknown-rodinia-gaussian-2020.csv",
]


def only_kernel(name, *arguments):
    (kernel,) = report_of(EXPORTS / name, *arguments)["kernels"]
    return kernel


@needs_exports
def test_every_published_result_has_its_expected_figures():
    with (EXPORTS / "expected.tsv").open() as table:
        expected = list(csv.DictReader(table, delimiter="\t"))
    figures = ["compute_pct", "memory_pct", "duration_ns"]
    assert expected

    for name in {row["file"] for row in expected}:
        launches = report_of(EXPORTS / name, "--group-by", "launch")["kernels"]
        assert {
            row["launch_id"]: [*(row[figure] for figure in figures), row["verdict"]] for row in launches
        } == {
            int(row["id"]): [
                *(float(row[figure]) if row[figure] else None for figure in figures),
                row["verdict"] or None,
            ]
            for row in expected
            if row["file"] == name
        }, name


def saved_by_spreadsheet(text, separator, marks):
    """`marks` are the thousands separator and the decimal mark."""
    translation = str.maketrans(",.", marks)
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(
        [cell.translate(translation) if re.fullmatch(r"[\d,.]+( \{\d+\})?", cell) else cell for cell in row]
        for row in csv.reader(io.StringIO(text))
    )
    return saved.getvalue()


@needs_exports
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_published_file_reads_the_same_however_it_is_saved(name):
    text = (EXPORTS / name).read_text(encoding="utf-8-sig")
    output = 'エポック 1: "loss, 0.5\n'.encode("shift_jis")
    expected = report_of(EXPORTS / name)["kernels"]

    for form, content in {
        "PowerShell": text.replace("\n", "\r\n").encode("utf-16"),
        "program output": output + text.encode() + b"\n" + output,
        "tabs": saved_by_spreadsheet(text, "\t", ",.").encode(),
        "decimal commas": saved_by_spreadsheet(text, ";", ".,").encode("utf-8-sig"),
    }.items():
        Path("saved.csv").write_bytes(content)
        assert report_of("saved.csv")["kernels"] == expected, form


@needs_exports
def test_a_naive_product_at_98_percent_is_told_to_reuse_data():
    kernel = only_kernel("rtx4050-matmul-1.csv", "--expect", f"matmul_naive:flops={2 * 1024**3}")

    assert kernel["limiter"] == "L1 load/store requests"
    assert [finding["id"] for finding in kernel["findings"]] == ["load-store-bound", "tensor-cores-idle"]
    assert "reuse" in kernel["findings"][0]["advice"]
    assert kernel["metrics"]["thread_inst_executed"] == 5013241856
    # The product of two 1024 x 1024 matrices: arithmetic and the counters must agree on its rate.
    assert kernel["roofline"][0]["achieved_per_second"] == pytest.approx(2 * 1024**3 / 3.66e-3, rel=0.01)
    assert kernel["theory"]["time_over_floor"] == pytest.approx(16.3, abs=0.1)


@needs_exports
def test_a_softmax_near_the_dram_roof_is_only_told_to_move_fewer_bytes():
    kernel = only_kernel("h800-cute-softmax.csv")

    (finding,) = kernel["findings"]
    assert "fewer bytes" in finding["advice"]
    assert all(kernel["metrics"][metric] == value for metric, value in finding["evidence"].items())
    assert kernel["roofline"][-1]["pct_of_roof"] == pytest.approx(kernel["memory_pct"], abs=0.5)


@needs_exports
@pytest.mark.parametrize(
    ("name", "waves"),
    # The first kernel runs in clusters of two blocks, and its export gives half the waves of our formula.
    [("h800-cute-softmax.csv", 2 * 62.06), ("rtx4050-matmul-1.csv", 34.13)],
)
def test_computed_occupancy_agrees_with_the_published_one(name, waves):
    lines = (EXPORTS / name).read_text().splitlines(keepends=True)
    recorded = ("launch__occupancy_limit", "launch__waves", "sm__maximum_warps")
    Path("bare.csv").write_text("".join(line for line in lines if not line.startswith(recorded)))

    published = only_kernel(name)["occupancy"]
    computed = report_of("bare.csv")["kernels"][0]["occupancy"]

    assert computed["theoretical_pct"] == published["theoretical_pct"]
    assert computed["limited_by"] == published["limited_by"]
    assert computed["waves"] == pytest.approx(waves, abs=0.01)


@needs_exports
def test_missing_figures_give_no_verdict_and_name_what_to_collect():
    report = report_of(EXPORTS / "cc86-sgemm-metrics.csv")

    assert {kernel["verdict"] for kernel in report["kernels"]} == {None}
    assert {"compute-missing", "memory-missing"} <= note_ids(report)
    assert "sm__throughput.avg.pct_of_peak_sustained_elapsed" in str(report["notes"])


@needs_exports
def test_a_source_page_is_named_for_what_it_is():
    assert (
        "source page"
        in lightgap("report", EXPORTS / "rtx3080ti-timer-probe-source-page.csv", status=2).stderr
    )


def test_an_export_may_come_through_a_pipe():
    Path("page.csv").write_text(RAW_PAGE)

    piped = lightgap("report", "-", "--format", "json", input=RAW_PAGE).stdout
    with open("page.csv") as file:
        redirected = lightgap("report", "-", "--format", "json", stdin=file).stdout

    assert piped == redirected == lightgap("report", "page.csv", "--format", "json").stdout


def stand_in_ncu(script):
    Path("run 1.ncu-rep").write_bytes(b"NVR\0binary")
    Path("page.csv").write_text(RAW_PAGE)
    ncu = Path("ncu").absolute()
    ncu.write_text(f"#!/bin/sh\n{script}\n")
    ncu.chmod(0o755)
    return ncu


@pytest.mark.parametrize("found_by", ["NCU", "PATH"])
def test_a_native_report_is_converted_by_the_users_ncu(found_by):
    ncu = stand_in_ncu('printf "%s\\n" "$@" > arguments.txt; /bin/cat page.csv')
    variables = {"NCU": str(ncu)} if found_by == "NCU" else {"NCU": "", "PATH": str(ncu.parent)}

    result = lightgap("report", "--format", "csv", "run 1.ncu-rep", env=variables)

    (row,) = csv.DictReader(io.StringIO(result.stdout))
    assert (row["Kernel Name"], row["Duration"], row["Verdict"]) == ("copy", "9000", "memory")
    assert Path("arguments.txt").read_text().splitlines()[:5] == [
        "--import",
        "run 1.ncu-rep",
        "--csv",
        "--page",
        "raw",
    ]


def test_without_a_working_ncu_the_message_says_how_to_export():
    failing = stand_in_ncu("echo 'report is too new' >&2; exit 1")

    absent = lightgap("report", "run 1.ncu-rep", env={"NCU": "", "PATH": "/nonexistent"}, status=2).stderr
    failed = lightgap("report", "run 1.ncu-rep", env={"NCU": str(failing)}, status=2).stderr

    assert "--csv --page raw" in absent
    assert "report is too new" in failed
