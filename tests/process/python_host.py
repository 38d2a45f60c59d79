"""Runs source text that uses the Python package, in a process of its own."""

import json
import os
import sys
import textwrap

from conftest import BUILD, ROOT, execute
from scenarios import simulated, simulator_file

PACKAGES = BUILD / "lib" / "lightgap" / "python"
PROGRAMS = ROOT / "tests" / "programs"
IMPORT_PATH = {"PYTHONPATH": f"{PACKAGES}{os.pathsep}{PROGRAMS}", "PYTHONDONTWRITEBYTECODE": "1"}


def python_command(source, python=sys.executable):
    """The source sees the names of simulated_model."""
    return [python, "-c", f"from simulated_model import *\n{textwrap.dedent(source)}"]


def in_python(source, kernels=None, env=None, **fields):
    """What the source passes to `answer`, under plain python on the simulator."""
    variables = {**simulated(simulator_file(kernels, **fields)), **IMPORT_PATH, **(env or {})}
    return json.loads(execute(*python_command(source), env=variables).stdout)
