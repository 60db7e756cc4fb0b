"""Digests of the user's code and data that a run depends on. Its settings don't show those."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_teach.config import origins
from tf_teach.config.origins import Origin
from tf_teach.runs import folder, record
from tf_teach.runs.atomic import write_json
from tf_teach.runs.dependencies import files, imports
from tf_teach.runs.dependencies.walk import Walk

Parts = dict[str, str | None]
_READ = "data read from "


class Fingerprint:
    """Has a part for each variable, source file, package, data file and earlier run in use.

    Attributes:
        sources: The parts for the user's source files, which are alike on every host.
        neighbours: Files or folders beside which Python found the user's modules.
    """

    def __init__(self, roots: Mapping[str, Any], walk: Walk, opened: files.Opened) -> None:
        """`walk` is from `roots`, which are what the config names."""
        self._roots, self._opened, self._named = roots, opened, walk.paths
        code = imports.behind(walk.modules | walk.named_modules, walk.named_modules)
        self._paths = code | walk.paths
        self._parts = walk.digests() | {name: files.digest(x) for name, x in self._paths.items()}
        own = {name: x for name, x in code.items() if origins.of_file(str(x)) is Origin.USER}
        self.sources = {name: self._parts[name] for name in own}
        self.neighbours = [Path(*own[x].parts[: -x.count("/") or None]) for x in sorted(own)]
        # A factory's path may start from the working folder.
        self.neighbours += [
            x for path in own.values() for x in path.parents if x.parent == Path.cwd()
        ]
        self._home = min(walk.homes, default=Path.cwd())
        texts = (path.read_bytes() for path in own.values() if path.is_file())
        self._reads_environ = any(re.search(rb"\b(environ|getenv)\b", text) for text in texts)

    def changes_since(self, root: Path) -> list[str]:
        """The names of what differs from the fingerprint in a run folder."""
        stored = record.fingerprint(root)
        now = self._now()
        # The run may have opened files in training that building doesn't.
        for name in stored.keys() - now.keys():
            if name.startswith(_READ):
                path = self._path(name)
                gone = "gone" if path.is_relative_to(self._home) and path.is_absolute() else None
                now[name] = files.digest(path) or gone
        return record.conflicts(stored, now)

    def save(self, root: Path, after_training: bool = False) -> None:
        """Adds to the folder's fingerprint, if it has one."""
        parts = self._now(root) | record.fingerprint(root)
        data = self._named | {name: self._path(name) for name in parts if name.startswith(_READ)}
        outputs = [name for name, path in data.items() if self._opened.is_output(path)]
        parts |= dict.fromkeys(outputs + (self._changed_in_training() if after_training else []))
        # With these a sweep can tell that nothing has changed, without starting the run.
        paths = {name: str(x.absolute()) for name, x in (self._paths | data).items() if parts[name]}
        content = {
            "format_version": folder.FORMAT_VERSION,
            "parts": parts,
            "paths": None if self._reads_environ else paths,
        }
        if not (path := root / "fingerprint.json").exists() or folder.read_json(path) != content:
            write_json(path, content)

    def _changed_in_training(self) -> list[str]:
        """Variables and files that are the run's state or output, and say nothing of edits."""
        now = Walk(self._roots).digests()
        read = {Path(name).absolute() for name in self._opened.read}
        for name, path in self._named.items():
            if path.is_file() and path not in read:
                now[name] = files.digest(path)
        return record.conflicts(self._parts, now)

    def _now(self, root: Path | None = None) -> Parts:
        parts = dict(self._parts)
        for name, content in self._opened.inputs().items():
            path = Path(name).resolve()
            # The project's own folder gains runs and scripts, which are no input to this run.
            holds_project = self._home.is_relative_to(path) or Path.cwd().is_relative_to(path)
            if holds_project or (root and path.is_relative_to(root.resolve())):
                continue
            if not Path(name).is_absolute():
                name = f"./{Path(name)}"
            elif path.is_relative_to(self._home.resolve()):
                name = os.path.relpath(path, self._home.resolve())
            parts[_READ + name] = content
        return parts

    def _path(self, name: str) -> Path:
        name = name.removeprefix(_READ)
        return Path(name) if name.startswith("./") else self._home / name
