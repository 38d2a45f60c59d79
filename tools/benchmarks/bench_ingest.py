"""`lightgap run` taking launches from a socket into a capture and a report."""

import json
import sys
from collections.abc import Iterator

from harness import Bench, Figure
from launches import launch_count, launches_as

SEND = """
import os, socket, sys
collector = socket.socket(socket.AF_UNIX)
collector.connect(os.environ["LIGHTGAP_COLLECTOR"])
collector.sendfile(open(sys.argv[1], "rb"))
"""

COPY = """
import os, socket, subprocess, sys
with socket.socket(socket.AF_UNIX) as listener, open("copied.lgap", "wb", buffering=0) as file:
    listener.bind("copy.sock")
    listener.listen()
    with subprocess.Popen(sys.argv[1:], env={"LIGHTGAP_COLLECTOR": "copy.sock", **os.environ}):
        connection, buffer = listener.accept()[0], memoryview(bytearray(256 << 10))
        while size := connection.recv_into(buffer):
            file.write(buffer[:size])
os.unlink("copy.sock")
"""


def measure(bench: Bench) -> Iterator[Figure]:
    count = launch_count(bench)
    python = [sys.executable, "-S", "-c"]
    sender = [*python, SEND, launches_as(bench, "lgap", count)]
    copy = bench.median(*python, COPY, *sender)
    ours = bench.median(bench.lightgap, "run", "-f", "-o", "ingested", "--report", "ingested.json", *sender)
    report = json.loads((bench.scratch / "ingested.json").read_text())
    if sum(kernel["launches"] for kernel in report["kernels"]) != count:
        raise RuntimeError("the report does not have every launch")

    millions = count / 1e6
    copying = "copying the bytes to a file {:,.0f}".format
    yield Figure(
        "by CPU time", millions / ours.cpu_s, "million/s", copying(millions / copy.cpu_s), at_least=5
    )
    yield Figure("by wall time", millions / ours.wall_s, "million/s", copying(millions / copy.wall_s))
    yield Figure("peak memory", ours.peak_mb, "MB", copying(copy.peak_mb))
