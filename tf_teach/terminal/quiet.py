"""Keeps the libraries' notices off the terminal, and nothing of the caller's."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

from tf_teach import stack
from tf_teach.terminal import variables

# The libraries set these themselves, and would leave them set.
_SET_ON_IMPORT = {
    "TF2_BEHAVIOR": "1",
    "TPU_ML_PLATFORM": "Tensorflow",
    "PYGAME_HIDE_SUPPORT_PROMPT": "hide",
}
_CXX = "libstdc++.so.6"
_CLOG = "_ZSt4clog"  # std::clog
_SET_BUFFER = "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E"  # rdbuf()
_NEW_BUFFER = "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEC1EP8_IO_FILE"


@functools.cache
def import_libraries() -> None:
    """Imports TensorFlow and TF-Agents, which print notices about CUDA and Gym as they load."""
    level = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3")  # TensorFlow reads it once, as it loads.
    with (
        variables.overridden(TF_CPP_MIN_LOG_LEVEL=level, **_SET_ON_IMPORT),
        warnings.catch_warnings(action="ignore"),
    ):
        importlib.import_module("gym_notices.notices").notices.clear()
        stack.require_keras_2(importlib.import_module("tensorflow").keras)
        for name in ("tf_agents", "gymnasium"):
            importlib.import_module(name)


@contextlib.contextmanager
def dropping_lines(pattern: bytes) -> Iterator[None]:
    """Holds back the process's stderr, then passes on all but the lines that start so."""
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if not re.match(pattern, line))


@contextlib.contextmanager
def native_logs_to(path: Path) -> Iterator[None]:
    """Appends Reverb's log to a file.

    It has no level to set. But it goes to C++'s `std::clog`, which little else uses, so that is
    redirected and stderr is left alone.
    """
    if not stack.HAS_REVERB:
        yield
        return
    cxx, (descriptor, buffer) = ctypes.CDLL(_CXX), _log_buffer()
    set_buffer = ctypes.CFUNCTYPE(*[ctypes.c_void_p] * 3)((_SET_BUFFER, cxx))
    # The stream's `basic_ios` part follows its one pointer.
    clog = ctypes.addressof(ctypes.c_char.in_dll(cxx, _CLOG)) + ctypes.sizeof(ctypes.c_void_p)
    with contextlib.ExitStack() as undo:
        before = undo.enter_context(os.fdopen(os.dup(descriptor), "wb"))
        with path.open("ab") as log:
            os.dup2(log.fileno(), descriptor, inheritable=False)
        undo.callback(os.dup2, before.fileno(), descriptor, inheritable=False)
        undo.callback(set_buffer, clog, set_buffer(clog, buffer))
        yield


@functools.cache
def _log_buffer() -> tuple[int, int]:
    """A descriptor and a C++ stream buffer on it, never freed: a thread may be writing there."""
    libc, descriptor = ctypes.CDLL(None), os.open(os.devnull, os.O_WRONLY)
    libc.fdopen.restype = libc.malloc.restype = ctypes.c_void_p
    file, buffer = ctypes.c_void_p(libc.fdopen(descriptor, b"w")), libc.malloc(256)
    libc.setlinebuf(file)
    ctypes.CDLL(_CXX)[_NEW_BUFFER](ctypes.c_void_p(buffer), file)
    return descriptor, buffer
