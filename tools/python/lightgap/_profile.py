from __future__ import annotations

import atexit
import os
import warnings
from types import TracebackType

from . import _host, _native
from ._report import Report

_SILENT_NVTX = _host.modules_with_silent_nvtx()

# By process, so that a forked child which leaves its parent's block stops nothing.
_running: dict[int, Profile] = {}


class Profile:
    """One recording of this process's kernels, on every thread. A process makes one at a time."""

    def __init__(self, **options: _native.OptionValue) -> None:
        self._options = options
        self._capture: _native.Handle | None = None
        self._report: Report | None = None

    @property
    def _recording(self) -> bool:
        return _running.get(os.getpid()) is self

    def start(self) -> Profile:
        """Begins recording, in place of any earlier result. Initialises CUDA if need be."""
        options = dict(self._options)
        if options.get("cupti") is None and not os.environ.get("LIGHTGAP_CUPTI"):
            options["cupti"] = _host.installed_cupti()
        _native.check(_native.library.lightgap_start(_native.c_options(options)))
        _running[os.getpid()] = self
        self._capture, self._report = None, None
        if _SILENT_NVTX:
            text = (
                f"NVTX ranges from {' and '.join(_SILENT_NVTX)} are unavailable, because NVTX started before "
                "lightgap was imported, is disabled, or serves another tool. Import lightgap first."
            )
            _native.check(_native.library.lightgap_add_note(b"nvtx-unavailable", text.encode()))
        return self

    def stop(self) -> None:
        """Waits for the kernels in flight, and ends the recording. A second call does nothing."""
        if not self._recording:
            return
        del _running[os.getpid()]
        # Kept before the call, which gives a capture even when it fails to write `output` or `report`.
        self._capture = _native.Handle("capture")
        self._capture.receive("stop")

    @property
    def report(self) -> Report:
        """The report, made when first asked for."""
        if self._report is None:
            self._report = self.analyse()
        return self._report

    def analyse(self, **options: _native.OptionValue) -> Report:
        """Another report on this recording, with the options of `lightgap report`."""
        capture = self._finished()
        return Report(
            _native.Handle("report").receive("capture_report", capture.pointer, _native.c_options(options))
        )

    @property
    def capture(self) -> bytes:
        """The content of a .lgap file."""
        return self._finished().content()

    def _finished(self) -> _native.Handle:
        if self._recording:
            raise _native.Error("the recording is still running. Leave the 'with' block, or call stop().")
        if self._capture is None or not self._capture.pointer:
            raise _native.Error(
                "nothing was recorded. Run the kernels inside 'with lightgap.profile() as p:'."
            )
        return self._capture

    def __enter__(self) -> Profile:
        return self.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self.stop()
        except _native.Error as failure:
            if error is None:
                raise
            # The block's own exception is the one that its caller is prepared for.
            warnings.warn(f"lightgap: {failure}", RuntimeWarning, stacklevel=2)


def profile(**options: _native.OptionValue) -> Profile:
    """Profiles the kernels of a `with` block. Takes the options of `lightgap run`, as keywords.

    A list repeats an option, a dictionary gives KEY=VALUE pairs, and None leaves an option out:
    profile(mode="replay", kernel_name="regex:gemm", nvtx_include=["decode/"], label={"run": "a"}).
    """
    return Profile(**options)


def stop() -> Profile | None:
    """Stops whichever profile is recording, and returns it. This also happens at exit."""
    running = _running.get(os.getpid())
    if running is not None:
        running.stop()
    return running


atexit.register(stop)
