"""What only Python can know about the process: its packages' copies of NVTX and of CUPTI."""

from __future__ import annotations

import importlib.util
import re
import sys
from pathlib import Path

from . import _native

# Each has a copy of NVTX of its own, and a function `mark`.
_NVTX_MODULES = ("nvtx", "torch.cuda.nvtx")


def modules_with_silent_nvtx() -> list[str]:
    """The modules whose NVTX started before the agent was loaded. Call it once, straight after loading.

    A copy of NVTX looks for a tool at its first call and never again, so one call tells which it is.
    """
    if _native.was_already_loaded:
        return []
    silent = []
    for name in _NVTX_MODULES:
        connections = _native.library.lightgap_nvtx_connections()
        try:
            sys.modules[name].mark("lightgap")
        except (KeyError, AttributeError, RuntimeError):
            continue  # Not imported, or a PyTorch built without CUDA.
        if _native.library.lightgap_nvtx_connections() == connections:
            silent.append(name)
    return silent


def _folders_of(package: str) -> list[Path]:
    """Where a package lies, without importing it."""
    module = sys.modules.get(package)
    spec = importlib.util.find_spec(package) if module is None else module.__spec__
    return [Path(folder) for folder in (spec and spec.submodule_search_locations) or []]


def _cuda_release_of(torch: Path) -> str | None:
    try:
        found = re.search(r"^cuda\b.*= *['\"](\d+)\.", (torch / "version.py").read_text(), re.MULTILINE)
    except OSError:
        return None
    return found and found[1]


def installed_cupti() -> Path | None:
    """The CUPTI that PyTorch will load when it is imported, or else the newest among the packages.

    The loader gives everyone the first copy with a given soname, so any other would displace PyTorch's.
    """
    torch_folders = _folders_of("torch")
    folders = [torch / "lib" for torch in torch_folders]
    folders += [nvidia / part / "lib" for nvidia in _folders_of("nvidia") for part in ("cu13", "cuda_cupti")]
    releases = [release for torch in torch_folders if (release := _cuda_release_of(torch))] or ["13", "12"]
    candidates = (folder / f"libcupti.so.{release}" for release in releases for folder in folders)
    return next((path for path in candidates if path.is_file()), None)
