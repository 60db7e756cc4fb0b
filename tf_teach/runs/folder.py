"""The run folder: who may use it, and whether it holds this run."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from tf_teach.errors import RunFolderError
from tf_teach.runs.atomic import SCRATCH_PREFIX, write_json, write_text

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


def claim(root: Path, config: str, settings: dict[str, str], budget: str) -> dict[str, Any] | None:
    """Readies a locked folder to start, resume or extend a run.

    Args:
        root: The run folder.
        config: The operative gin config.
        settings: Its bindings, which must equal the stored ones.
        budget: The one binding that may grow.

    Returns:
        The summary, if this very run has already finished there.
    """
    path, summary = root / "settings.json", root / "summary.json"
    stored = read_json(path)["settings"] if path.exists() else settings
    changed = sorted(key for key in stored | settings if stored.get(key) != settings.get(key))
    if changed and not (changed == [budget] and int(settings[budget]) > int(stored[budget])):
        differences = "; ".join(
            f"{key} was {stored.get(key, 'unset')} and is now {settings.get(key, 'unset')}"
            for key in changed
        )
        raise RunFolderError(f"{root} holds another run: {differences}. Choose another --root_dir.")
    if summary.exists() and not changed:
        return read_json(summary)
    finished = len(list(root.glob("summary-*.json")))
    if summary.exists():
        finished += 1
        summary.rename(root / f"summary-{finished}.json")
    write_json(path, {"format_version": 1, "settings": settings})
    write_text(root / "config.gin", config)
    unfinished = [*root.glob(f"export/*/{finished + 1}"), *root.rglob(f"{SCRATCH_PREFIX}*")]
    for leftover in unfinished:
        shutil.rmtree(leftover)
    return None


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
