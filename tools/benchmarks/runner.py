"""Runs benchmarks, each beside its baseline. Exits with 1 if a target is missed.

A benchmark is a file bench_NAME.py in this folder, with `measure(bench: Bench) -> Iterator[Figure]`.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from harness import Bench, Figure


def line_for(figure: Figure) -> str:
    parts = [f"{figure.what}: {figure.value:,.{2 if abs(figure.value) < 100 else 0}f} {figure.unit}"]
    for words, target in ("at most", figure.at_most), ("at least", figure.at_least):
        if target is not None:
            parts.append(f"target {words} {target:g}, {'MISSED' if figure.misses_target() else 'met'}")
    if figure.baseline:
        parts.append(f"baseline: {figure.baseline}")
    return "  " + "; ".join(parts)


def main() -> int:
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of each input")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each timed command (default 3)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in known:
            parser.error(f"there is no benchmark '{name}'. Choose from {', '.join(known)}")
    if not arguments.scale > 0 or arguments.repeats < 1:
        parser.error("--scale and --repeats must be above 0")

    missed = False
    with tempfile.TemporaryDirectory(prefix="lightgap-bench-") as scratch:
        bench = Bench(arguments.build.resolve(), Path(scratch), arguments.scale, arguments.repeats)
        for name in arguments.names or known:
            module = importlib.import_module(f"bench_{name}")
            print(f"{name}: {str(module.__doc__).splitlines()[0]}", flush=True)
            for figure in module.measure(bench):
                print(line_for(figure), flush=True)
                missed = missed or figure.misses_target()
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
