"""Ctrl-C and SIGTERM. Python delivers signals to the main thread only."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator

from tf_teach.terminal import watchdog

_watchdogs: list[subprocess.Popen] = []


@contextlib.contextmanager
def stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM set `stop`, and a second Ctrl-C ends the process."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(ending_on_second_interrupt())
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield


@contextlib.contextmanager
def ending_on_second_interrupt() -> Iterator[None]:
    """A second Ctrl-C ends the process, whatever it is doing.

    No handler runs while the main thread is in native code, and no other thread if that code
    holds the GIL. But Python still writes each signal to its wakeup pipe, so another process
    reads that.
    """
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread() and not _watchdogs:
            command = [sys.executable, "-I", "-S", watchdog.__file__, str(os.getpid())]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            _watchdogs.append(process)
            stack.callback(_watchdogs.clear)
            assert process.stdin
            os.set_blocking(pipe := process.stdin.fileno(), False)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(pipe))
        yield


def _leave_the_watchdog_to_the_parent() -> None:
    if _watchdogs:
        signal.set_wakeup_fd(-1)
        _watchdogs.clear()


os.register_at_fork(after_in_child=_leave_the_watchdog_to_the_parent)
