"""Tuners' trial launches must stay out of the ranking, with no markers in the program."""

from __future__ import annotations

from ..trial import Json, Trial
from .reports import busiest, expect_of, expect_verdicts, summary_of


def _expect_tuning(trial: Trial, report: Json, prefix: str = "") -> None:
    tuned = [row for row in report["skipped"] if row["reason"] == "autotuning"]
    launches = sum(row["launches"] for row in tuned if row["name"].startswith(prefix))
    names = sorted({row["name"][:30] for row in tuned})
    expect_of(trial, report, launches > 0, f"{launches} trial launches were skipped, among {names[:5]}")


def triton(trial: Trial) -> None:
    """Reports only the winner of an autotuned Triton matmul, and does not change who wins."""
    command = trial.sample("triton/matmul.py")
    # The profiled run is first, so that it also meets the compiler.
    program, report = trial.profile("matmul", "--per-kernel 2", command)
    _expect_tuning(trial, report, "matmul")
    products = [kernel for kernel in report["kernels"] if kernel["name"] == "matmul"]
    rows = [(kernel["block"][0], kernel["launches"]) for kernel in products]
    winner = int(program.number("winner_threads")), int(program.number("launches"))
    trial.expect(rows == [winner], f"the ranking has (threads, launches) {rows}, and the winner had {winner}")
    kernel = busiest({"kernels": products})
    expect_of(trial, report, kernel.get("verdict"), summary_of(kernel))
    fills = sum(
        kernel["launches"] for kernel in report["kernels"] if "FillFunctor<int>" in kernel["demangled"]
    )
    trial.expect(fills == 0, f"{fills} of the tuner's cache-clearing fills are in the ranking")
    plain = trial.start_plain("plain", command).finish().number("winner_threads")
    trial.expect(plain == winner[0], f"without lightgap, the winner has {plain:.0f} threads")


def cudnn(trial: Trial) -> None:
    """Recognises the algorithms that cuDNN times."""
    command = trial.sample("pytorch/variety.py", "--kind", "convolution", "--cudnn-benchmark")
    _, report = trial.profile("cudnn", "--per-kernel 1", command)
    _expect_tuning(trial, report)
    expect_verdicts(trial, report, 90)


def inductor(trial: Trial) -> None:
    """Recognises the configurations that torch.compile times, and leads the winners to their lines."""
    _, report = trial.profile("inductor", "--per-kernel 1", trial.sample("pytorch/train.py", "--compile"))
    _expect_tuning(trial, report, "triton_")
    expect_verdicts(trial, report, 90)
    compiled = [row for row in report["operators"] if row["fused"] and row["source"]]
    traced = [row for row in compiled if not row["source"].startswith("def ")]
    trial.expect(
        traced, f"{len(traced)} of {len(compiled)} compiled kernels lead to a line in their function"
    )
