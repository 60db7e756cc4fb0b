"""The run folder: who may use it, and the format of its JSON files."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from tf_teach.errors import RunFolderError
from tf_teach.runs.atomic import SCRATCH_PREFIX

FORMAT_VERSION = 2
_LOCK = ".lock"


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """Holds a run folder for this process alone. The system frees it if the process dies."""
    root.mkdir(parents=True, exist_ok=True)
    foreign = [path for path in root.iterdir() if not path.name.startswith((_LOCK, SCRATCH_PREFIX))]
    if foreign and not (root / "settings.json").exists():
        raise RunFolderError(f"{root} holds files and is not a run folder. Choose another.")
    lock = filelock.FileLock(root / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RunFolderError(f"Another process is using {root}.") from None
    try:
        yield
    finally:
        lock.release()


def wait_until_free(root: Path, seconds: float) -> None:
    """Returns when no process holds the run folder, or the time is up."""
    if (root / _LOCK).exists():
        with contextlib.suppress(filelock.Timeout), filelock.FileLock(root / _LOCK, seconds):
            pass


def safe_name(label: str) -> str:
    """A folder name that reads like the label, and needs no quotes in a shell."""
    name = re.sub(r"[^\w.,=+-]+", "_", re.sub(r"""['"@() ]""", "", label))
    if len(name) <= 100:
        return name
    return f"{name[:90]}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"


def read_json(path: Path) -> dict[str, Any]:
    """Reads one of a run folder's JSON files, in any format up to today's, as it is stored."""
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
        version = content["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RunFolderError(f"Can't read {path}: {error}") from error
    if version not in (1, FORMAT_VERSION):
        raise RunFolderError(f"{path} has format {version}; upgrade tf_teach to read it.")
    return content
