"""The pytest fixture `lightgap_kernels`.

pytest loads this plugin for every project in the environment, so it loads the agent only where a test
uses the fixture.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .kernels import Kernels

_FIXTURE = "lightgap_kernels"


@pytest.fixture
def lightgap_kernels() -> Kernels:
    """Profiles kernels, and asserts their verdict and Speed of Light."""
    from .kernels import Kernels

    return Kernels()


def pytest_collection_finish(session: pytest.Session) -> None:
    # Before any test runs: an earlier one might start NVTX, whose ranges would then be lost to the fixture.
    if any(_FIXTURE in getattr(item, "fixturenames", ()) for item in session.items):
        import lightgap  # noqa: F401
