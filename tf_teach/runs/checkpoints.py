"""Checkpoints: numbered folders of JSON, NumPy arrays and replay, with no pickles."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tf_teach.errors import RunFolderError
from tf_teach.runs.atomic import atomically
from tf_teach.terminal import progress

FORMAT_VERSION = 1
_KEPT = 2
_MANIFEST = "manifest.json"

Groups = dict[str, list[np.ndarray]]


@dataclasses.dataclass
class Checkpoint:
    """All of a run's state but its replay.

    Attributes:
        stages: The steps done in each stage.
        variables: The values of each tracked group of variables.
        history: Each metric's steps and values.
        wall_seconds: The time spent so far.
        replay: The folder that holds the replay, in a checkpoint that was loaded.
    """

    stages: dict[str, int] = dataclasses.field(default_factory=dict)
    variables: Groups = dataclasses.field(default_factory=dict)
    history: Groups = dataclasses.field(default_factory=dict)
    wall_seconds: float = 0.0
    replay: Path | None = None


def save(directory: Path, checkpoint: Checkpoint, save_replay: Callable[[Path], None]) -> None:
    """Writes the next checkpoint. Older ones go only once it is whole."""
    earlier = _numbered(directory)
    number = int(earlier[-1].name) + 1 if earlier else 1
    with atomically(directory / f"{number:06d}") as draft:
        draft.mkdir()
        save_groups(draft / "variables.npz", checkpoint.variables)
        save_groups(draft / "history.npz", checkpoint.history)
        state = {"stages": checkpoint.stages, "wall_seconds": checkpoint.wall_seconds}
        (draft / "state.json").write_text(json.dumps(state))
        save_replay(draft / "replay")
        manifest = {"format_version": FORMAT_VERSION, "sha256": _digests(draft)}
        (draft / _MANIFEST).write_text(json.dumps(manifest))
    for old in _numbered(directory)[:-_KEPT]:
        shutil.rmtree(old)


def load_latest(directory: Path) -> Checkpoint | None:
    """The newest whole checkpoint, or None if none was ever written."""
    candidates = _numbered(directory)
    for path in reversed(candidates):
        if _is_whole(path):
            return Checkpoint(
                variables=load_groups(path / "variables.npz"),
                history=load_groups(path / "history.npz"),
                replay=path / "replay",
                **json.loads((path / "state.json").read_text()),
            )
        progress.say(f"Checkpoint {path} is damaged; trying the one before it.")
    if candidates:
        raise RunFolderError(
            f"Every checkpoint in {directory} is damaged. Move that folder away to start again."
        )
    return None


def save_groups(path: Path, groups: Groups) -> None:
    arrays = {f"{name}#{i}": x for name, group in groups.items() for i, x in enumerate(group)}
    np.savez(path, **arrays)


def load_groups(path: Path) -> Groups:
    groups: Groups = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key in arrays:
            groups.setdefault(key.rpartition("#")[0], []).append(arrays[key])
    return groups


def _numbered(directory: Path) -> list[Path]:
    return sorted(directory.glob("[0-9]" * 6))


def _digests(folder: Path) -> dict[str, str]:
    digests = {}
    for path in folder.rglob("*"):
        if path.is_file() and path.name != _MANIFEST:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
            digests[str(path.relative_to(folder))] = digest.hexdigest()
    return digests


def _is_whole(folder: Path) -> bool:
    try:
        manifest = json.loads((folder / _MANIFEST).read_text())
        version, digests = manifest["format_version"], manifest["sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
    if version != FORMAT_VERSION:
        raise RunFolderError(f"{folder} has checkpoint format {version}; upgrade tf_teach.")
    return digests.items() <= _digests(folder).items()
