"""Checkpoints: numbered folders of JSON, NumPy arrays and replay, with no pickles."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf_teach.errors import RunFolderError
from tf_teach.runs import format_1
from tf_teach.runs.atomic import atomically
from tf_teach.terminal import progress

FORMAT_VERSION = 2
_KEPT = 2
_MANIFEST = "manifest.json"

Groups = dict[str, list[np.ndarray]]


@dataclasses.dataclass
class Checkpoint:
    """All of a run's state but its replay.

    Attributes:
        stages: The iterations done in each stage.
        clocks: What else each training loop has counted.
        variables: Each tracked group of variables' values, by name.
        history: Each metric's steps and values.
        wall_seconds: The time spent so far.
        replay: The folder that holds the replay, in a checkpoint that was loaded.
    """

    stages: dict[str, int] = dataclasses.field(default_factory=dict)
    clocks: dict[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    variables: dict[str, dict[str, np.ndarray]] = dataclasses.field(default_factory=dict)
    history: Groups = dataclasses.field(default_factory=dict)
    wall_seconds: float = 0.0
    replay: Path | None = None


def save(directory: Path, checkpoint: Checkpoint, save_replay: Callable[[Path], None]) -> None:
    """Writes the next checkpoint. Older ones go only once it is whole."""
    earlier = _checkpoints_in(directory)
    number = int(earlier[-1].name) + 1 if earlier else 1
    with atomically(directory / f"{number:06d}") as draft:
        draft.mkdir()
        save_groups(draft / "variables.npz", checkpoint.variables)
        save_groups(draft / "history.npz", checkpoint.history)
        state = {name: getattr(checkpoint, name) for name in ("stages", "clocks", "wall_seconds")}
        (draft / "state.json").write_text(json.dumps(state))
        save_replay(draft / "replay")
        digests = {str(x.relative_to(draft)): _digest(x) for x in draft.rglob("*") if x.is_file()}
        manifest = {"format_version": FORMAT_VERSION, "sha256": digests}
        (draft / _MANIFEST).write_text(json.dumps(manifest))
    for old in _checkpoints_in(directory)[:-_KEPT]:
        shutil.rmtree(old)


def load_latest(directory: Path, with_replay: bool = True) -> Checkpoint | None:
    """The newest whole checkpoint, or None if none was ever written.

    Checking its replay takes time, and only the run's owner may read that.
    """
    candidates = _checkpoints_in(directory)
    for path in reversed(candidates):
        if version := _version_if_whole(path, with_replay):
            variables = _load_named(path / "variables.npz")
            history = load_groups(path / "history.npz")
            if version == 1:
                groups = {group: list(values.values()) for group, values in variables.items()}
                format_1.upgrade(groups, history)
                variables = {group: numbered(values) for group, values in groups.items()}
            replay = path / "replay" if with_replay else None
            state = json.loads((path / "state.json").read_text())
            return Checkpoint(variables=variables, history=history, replay=replay, **state)
        progress.say(f"Checkpoint {path} is damaged; trying the one before it.")
    if candidates:
        raise RunFolderError(
            f"Every checkpoint in {directory} is damaged. Move that folder away to start again."
        )
    return None


def numbered(values: Iterable[Any]) -> dict[str, Any]:
    """Names values by their positions."""
    return {str(index): value for index, value in enumerate(values)}


def by_name(stored: Mapping[str, np.ndarray], names: Sequence[str]) -> Mapping[str, np.ndarray]:
    """A stored group by name. One that was stored by position takes `names`, in order."""
    return dict(zip(names, stored.values(), strict=False)) if "0" in stored else stored


def save_groups(path: Path, groups: Mapping[str, Mapping[str, np.ndarray] | list]) -> None:
    named = {group: x if isinstance(x, Mapping) else numbered(x) for group, x in groups.items()}
    arrays: Any = {f"{group}#{key}": x for group in named for key, x in named[group].items()}
    np.savez(path, **arrays)


def load_groups(path: Path) -> Groups:
    return {group: list(values.values()) for group, values in _load_named(path).items()}


def _load_named(path: Path) -> dict[str, dict[str, np.ndarray]]:
    groups: dict[str, dict[str, np.ndarray]] = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key in arrays:
            group, _, name = key.rpartition("#")
            groups.setdefault(group, {})[name] = arrays[key]
    return groups


def _checkpoints_in(directory: Path) -> list[Path]:
    return sorted(directory.glob("[0-9]" * 6))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _version_if_whole(folder: Path, with_replay: bool) -> int | None:
    try:
        manifest = json.loads((folder / _MANIFEST).read_text())
        version, digests = manifest["format_version"], manifest["sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if version not in range(1, FORMAT_VERSION + 1):
        raise RunFolderError(f"{folder} has checkpoint format {version}; upgrade tf_teach.")
    wanted = {
        name: x for name, x in digests.items() if with_replay or not name.startswith("replay")
    }
    whole = all(
        (folder / name).is_file() and _digest(folder / name) == x for name, x in wanted.items()
    )
    return version if whole else None
