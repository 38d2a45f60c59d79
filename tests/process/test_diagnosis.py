"""From a profiled program to its findings."""

import pytest
from conftest import EXPORTS, PLAYER, kernel_named, lightgap, needs_exports, report_of
from reporting import capture
from scenarios import DURATION, kernel, simulator_file


def finding_ids(subject):
    return [finding["id"] for finding in subject["findings"]]


def test_occupancy_waves_and_launches_are_judged_without_counters():
    kernels = {"heavy": kernel(900_000, registers=168), "tail": kernel(500_000), "tiny": kernel(2000)}
    script = """
        launch heavy grid=13200 block=256; launch tail grid=1200 block=256
        repeat 100 { launch tiny grid=4 block=256; sync; sleep 1 }
    """

    report = report_of(capture("run", script, "--mode", "trace", kernels=kernels))

    (occupancy,) = kernel_named(report, "heavy")["findings"]
    assert "at most 128 registers" in occupancy["advice"]
    assert "takes counters to tell" in occupancy["advice"]
    assert finding_ids(kernel_named(report, "tail")) == ["tail-wave"]
    assert set(finding_ids(kernel_named(report, "tiny"))) == {"launch-overhead", "small-grid"}
    assert {"gpu-idle", "many-short-kernels"} <= set(finding_ids(report))


def test_copies_and_memsets_are_not_idle_time_and_peak_memory_is_reported():
    script = "alloc a 256M; alloc b 256M; launch gemm; copy a b; memset a; launch gemm; sync; free a; free b"

    report = report_of(capture("run", script, "--mode", "trace"))

    activity = report["devices"][0]["activity"]
    parts = [activity[part] for part in ("kernel_ns", "copy_ns", "memset_ns")]
    assert all(parts) and activity["busy_ns"] == sum(parts)
    assert report["processes"][0]["peak_device_bytes"] == 512 << 20


def test_run_sets_theory_against_measurement():
    figures = {"dram__bytes_read.sum": 4e8, "dram__bytes_write.sum": 2e8}
    file = simulator_file({"copy": kernel(240_000, compute=5, memory=75, **figures)})
    flags = ["--simulate", file, "-o", "run", "--expect", "copy:bytes=2e8"]

    text = lightgap("run", *flags, "--", PLAYER, "launch copy grid=4096 count=5; sync").stderr

    assert "3.00× the expected traffic" in text
    (copy,) = report_of("run.lgap", "--expect", "copy:bytes=2e8")["kernels"]
    # An H100's DRAM moves 3.35 TB/s.
    assert copy["theory"]["floor_ns"] == pytest.approx(2e8 / 3350, rel=0.01)
    assert finding_ids(copy)[0] == "excess-traffic"


@needs_exports
def test_escalation_collects_what_a_full_export_would_have_found():
    exports = {
        "matmul": ("rtx4050-matmul-1.csv", "grid=64,64 block=16,16"),
        "softmax": ("h800-cute-softmax.csv", "grid=32768 block=256"),
        "rope": ("b200-sglang-qknorm-rope-2.csv", "grid=114 block=256"),
    }
    imported = {name: report_of(EXPORTS / file)["kernels"][0] for name, (file, _) in exports.items()}
    kernels = {
        # Equal times, so that each is worth escalating.
        name: {key: value for key, value in row["metrics"].items() if "__" in key} | {DURATION: 1e6}
        for name, row in imported.items()
    }
    launches = "; ".join(f"launch {name} {shape}" for name, (_, shape) in exports.items())

    report = report_of(capture("run", f"repeat 5 {{ {launches}; sync }}", kernels=kernels))

    for name, row in imported.items():
        assert finding_ids(kernel_named(report, name)) == finding_ids(row), name
