import os
import signal
import threading

import psutil
import pytest

from tf_teach.terminal import signals, watchdog

SCRIPT = """
import ctypes, os, sys, threading, time
from tf_teach.terminal import signals

stop = threading.Event()
with signals.stopping_on_signals(stop):
    if sys.argv[1] == "hangs":
        # Native code that holds the GIL and outlasts signals: a mutex, locked twice.
        libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        print("ready", flush=True)
        libc.pthread_mutex_lock(mutex)
    if not os.fork():
        print("child", os.getpid(), flush=True)
        stop.wait()
        print("child stopped", flush=True)
        os._exit(0)
    print("ready", flush=True)
    time.sleep(600)
"""


@pytest.fixture
def script(background, tmp_path):
    def start(behaviour):
        (tmp_path / "script.py").write_text(SCRIPT)
        process = background("script", behaviour)
        process.says("ready")
        return process

    return start


def test_the_second_ctrl_c_ends_a_process_that_is_stuck_in_native_code(script):
    process = script("hangs")
    for number in (signal.SIGTERM, signal.SIGINT):
        process.send_signal(number)
    process.says("Press Ctrl-C again")
    assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "Earlier checkpoints are kept" in process.ends(-signal.SIGKILL)


def test_a_ctrl_c_that_reaches_a_forked_child_too_counts_once(script):
    process = script("forks")
    os.kill(int(process.says(r"child (\d+)")[1]), signal.SIGINT)
    process.says("child stopped")
    process.send_signal(signal.SIGINT)
    process.says("Press Ctrl-C again")
    assert process.poll() is None


def test_a_ctrl_c_that_is_passed_on_at_once_leaves_time_for_the_checkpoint(monkeypatch):
    waits = []
    monkeypatch.setattr(watchdog, "interrupted", lambda seconds=None: waits.append(seconds) or True)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    watchdog.main(parent=-1)
    assert waits == [None, watchdog.ECHO_SECONDS, watchdog.GRACE_SECONDS]


def test_a_signal_asks_to_stop_and_the_callers_handlers_come_back():
    def state():
        wakeup = signal.set_wakeup_fd(-1)
        signal.set_wakeup_fd(wakeup)
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return wakeup, handlers, psutil.Process().children()

    before, stop = state(), threading.Event()
    with signals.stopping_on_signals(stop):
        signal.raise_signal(signal.SIGINT)
        assert stop.is_set()
    assert state() == before
