"""Files past a limit are refused with the cause, in little memory."""

import re
import resource
import struct
from pathlib import Path

import pytest
from conftest import LIGHTGAP, lightgap


def under_memory_cap(megabytes, content):
    if re.search(rb"__[at]san_init", LIGHTGAP.read_bytes()):
        pytest.skip("a sanitiser needs terabytes of address space")
    Path("input").write_bytes(content if isinstance(content, bytes) else content.encode())
    limit = megabytes << 20
    return lightgap(
        "report",
        "input",
        status=None,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
    )


def frame_header(size):
    return b"LGAP" + struct.pack("<II", 1, size)


def frame_that_unpacks_to(size):
    """Valid zstd (RFC 8878): a header with an 8-byte size, then blocks that each repeat a zero."""
    run = 128 << 10
    block, last = (struct.pack("<I", run << 3 | 2 | is_last) for is_last in (0, 1))
    payload = struct.pack("<IBQ", 0xFD2FB528, 0xE0, size) + block * (size // run - 1) + last
    return frame_header(len(payload)) + payload


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "ID,Kernel Name,a__b" + "," * 5_000_000, "more than 100000 columns"),
        (lambda: ("ID" + ",0" * 90_000 + "\nx\n") * 60, "more than 500000 results"),
        (lambda: f"ID,Kernel Name,a__{'b' * 100_000}\n" + "0,k,1\n" * 20_000, "no row with"),
        (lambda: frame_header(4_000_000_000), "the limit is 16777216"),
        (lambda: frame_that_unpacks_to(1 << 32), "its stated size is impossible"),
    ],
    ids=["columns", "results", "label", "frame", "unpacked frame"],
)
def test_a_small_file_cannot_claim_much_memory(content, cause):
    result = under_memory_cap(400, content())

    assert result.returncode == 2
    assert cause in result.stderr


def test_a_file_past_the_size_limit_is_refused_unread():
    with open("input", "w") as file:
        file.truncate(3 << 30)

    assert "larger than 2 GiB" in lightgap("report", "input", status=2).stderr


def test_running_out_of_memory_is_a_message():
    result = under_memory_cap(60, "ID,Kernel Name,a__b\n" + "0,k,1\n" * 400_000)

    assert (result.returncode, result.stdout) == (2, "")
    assert "out of memory" in result.stderr
