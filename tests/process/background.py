"""Programs that run beside a test: in the background, or on a terminal."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time

from conftest import DEADLINE_S, LIGHTGAP, wait_until


@contextlib.contextmanager
def running(*command, env=None, **options):
    """Starts a command in a session of its own, all of which is killed at the end."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = [str(word) for word in command]
    environment = {**os.environ, **(env or {})}
    with subprocess.Popen(
        words, env=environment, start_new_session=True, **{**streams, **options}
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process, status=0):
    """Waits for its end, and returns what is left of its output and its errors."""
    output, errors = process.communicate(timeout=DEADLINE_S)
    assert process.returncode == status, f"{output}{errors}"
    return output, errors


def wait_for_file(name):
    wait_until(lambda: os.path.exists(name), name)


class Terminal:
    """Keeps all that a program has shown."""

    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.shown = b""

    def expect(self, text, times=1):
        deadline = time.monotonic() + DEADLINE_S
        while self.shown.count(text.encode()) < times:
            assert time.monotonic() < deadline, f"{text!r} is not in {self.shown!r}"
            if select.select([self.descriptor], [], [], 1)[0]:
                self.shown += os.read(self.descriptor, 65536)

    def press_control_c(self):
        os.write(self.descriptor, b"\x03")


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # A shell that starts the tests in the background leaves this signal ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def lightgap_on_terminal(*arguments):
    """Yields the process and its controlling terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    try:
        with running(
            LIGHTGAP,
            *arguments,
            env={"TERM": "xterm"},
            preexec_fn=take_terminal,
            **streams,
        ) as process:
            yield process, Terminal(ours)
    finally:
        os.close(ours)
        os.close(theirs)
