"""What the preload adds to the start of a process that never uses CUDA."""

import os
import statistics
import time
from collections.abc import Iterator

from harness import Bench, Figure

STARTS = 500


def start_ms(variables: dict[str, str]) -> float:
    began = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn("/bin/true", ["true"], variables), 0)
    if status != 0:
        raise RuntimeError("/bin/true failed under the preload")
    return 1000 * (time.perf_counter() - began)


def measure(bench: Bench) -> Iterator[Figure]:
    preload = {"LD_PRELOAD": str(bench.build / "lib" / "liblightgap.so")}
    # In turns, so that other work on the machine slows both alike.
    pairs = [(start_ms({}), start_ms(preload)) for _ in range(STARTS)]
    bare, preloaded = (statistics.median(times) for times in zip(*pairs))
    yield Figure(
        "start of /bin/true", preloaded - bare, "ms more", f"{bare:.2f} ms with no preload", at_most=1
    )
