"""The `lightgap` command of a wheel: the process becomes the native program, so signals reach that directly.

This is no part of the package, because importing that loads the agent.
"""

import signal
import os
import sys
from importlib.util import find_spec


def _original_environment() -> dict[bytes, bytes]:
    # Under the C locale, Python adds LC_CTYPE to its own, and the profiled program would inherit that.
    with open("/proc/self/environ", "rb") as file:
        entries = (entry.partition(b"=") for entry in file.read().split(b"\0"))
    return {name: value for name, _, value in entries if name}


def main() -> int:
    package = find_spec("lightgap")
    for folder in (package and package.submodule_search_locations) or []:
        program = os.path.join(folder, "bin", "lightgap")
        if os.path.exists(program):
            # Python ignores these two, and an ignored signal stays ignored in every descendant.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            # argv[0] stays the script, whose folder leads the program to this environment's CUPTI.
            os.execve(program, sys.argv, _original_environment())
    print("lightgap: the package has no bin/lightgap. Install it again.", file=sys.stderr)
    return 2
