"""`python -m lightgap`, for an environment whose scripts are not on the path."""

from pathlib import Path

from _lightgap_command import become

from . import library_path

become(Path(library_path()).parents[1])
