"""Times the launchers as users run them: whole commands, from a cold start."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.stopwatch import Figures, pinned


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def start(arguments: list[str], folder: Path, cores: int = 1) -> subprocess.Popen:
    """Starts `python -m launchers.<arguments>` in a folder, which holds its cache and its log."""
    name, *flags = arguments
    command = pinned([sys.executable, "-m", f"launchers.{name}", *flags], cores)
    environment = os.environ | {"TF_TEACH_CACHE": str(folder / "cache")}
    with (folder / f"{name}.log").open("a") as log:
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment)


def launch(arguments: list[str], folder: Path, cores: int = 1, may_fail: bool = False) -> Figures:
    """Its `seconds`, and the `peak_mb` of its largest process."""
    started = time.perf_counter()
    _, status, usage = os.wait4(start(arguments, folder, cores).pid, 0)
    if status and not may_fail:
        raise RuntimeError((folder / f"{arguments[0]}.log").read_text()[-3000:])
    return {"seconds": time.perf_counter() - started, "peak_mb": usage.ru_maxrss / 1024}
