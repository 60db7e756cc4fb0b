"""Keeps the libraries' start-up notices and native logs off the terminal."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path


def import_libraries() -> None:
    """Imports TensorFlow and TF-Agents, which print notices about CUDA and Gym as they load."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    with (
        native_logs_to(Path(os.devnull)),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        tensorflow = importlib.import_module("tensorflow")
        importlib.import_module("tf_agents")
    for handler in tensorflow.get_logger().handlers[:]:
        tensorflow.get_logger().removeHandler(handler)  # It holds the stream replaced above.
    tensorflow.get_logger().setLevel("ERROR")


@contextlib.contextmanager
def native_logs_to(path: Path) -> Iterator[None]:
    """Appends what C++ code writes to stderr to a file. Python's `sys.stderr` still shows.

    Reverb's log has no level to set.
    """
    sys.stderr.flush()
    with contextlib.ExitStack() as stack:
        terminal = stack.enter_context(os.fdopen(os.dup(2), "w", buffering=1))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(contextlib.redirect_stderr(terminal))
        with path.open("ab") as log:
            os.dup2(log.fileno(), 2)
        stack.callback(os.dup2, terminal.fileno(), 2)
        yield
