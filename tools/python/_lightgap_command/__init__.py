"""The `lightgap` command of a wheel: the process becomes the native program, so signals reach that directly.

This is no part of the package, because importing that loads the agent.
"""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn


def _original_environment() -> dict[bytes, bytes]:
    # Under the C locale, Python adds LC_CTYPE to its own, and the profiled program would inherit that.
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, _, value in entries if name}


def become(*prefixes: Path) -> NoReturn:
    """Runs bin/lightgap from the first prefix that has it."""
    for program in (prefix / "bin" / "lightgap" for prefix in prefixes):
        if program.exists():
            # Python ignores these two, and an ignored signal stays ignored in every descendant.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            # The folder in argv[0] leads the program to this environment's CUPTI.
            name = str(Path(sys.executable).with_name("lightgap"))
            os.execve(program, [name, *sys.argv[1:]], _original_environment())
    print("lightgap: the package has no bin/lightgap. Install it again.", file=sys.stderr)
    sys.exit(2)


def main() -> NoReturn:
    package = find_spec("lightgap")
    become(*map(Path, (package and package.submodule_search_locations) or []))
