"""Digests of the user's code and data that a run depends on. Its settings don't show those."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_teach.config import origins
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
        own = [
            code[x] for x in sorted(code) if origins.of_file(str(code[x])) is origins.Origin.USER
        ]
        self.sources = {name: self._parts[name] for name, path in code.items() if path in own}
        self.neighbours = [Path(*code[x].parts[: -x.count("/") or None]) for x in self.sources]
        # A factory's path may start from the working folder.
        self.neighbours += [x for path in own for x in path.parents if x.parent == Path.cwd()]
        self._home = min(walk.homes, default=Path.cwd())
        self._only_files = not any(
            word in path.read_bytes()
            for path in own
            for word in (b"environ.", b"environ[", b"getenv")
        )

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
        changed = [name for name, x in self._named.items() if self._opened.is_output(x)]
        changed += [
            x for x in parts if x.startswith(_READ) and self._opened.is_output(self._path(x))
        ]
        if after_training:
            # What changes as the run goes on is its state or its output, and says nothing of edits.
            read = {Path(name).absolute() for name in self._opened.read}
            unread = {name: x for name, x in self._named.items() if x.is_file() and x not in read}
            now = Walk(self._roots).digests() | {
                name: files.digest(x) for name, x in unread.items()
            }
            changed += record.conflicts(self._parts, now)
        parts |= dict.fromkeys(changed)
        paths = self._paths | {name: self._path(name) for name in parts if name.startswith(_READ)}
        located = {name: str(path.absolute()) for name, path in paths.items() if parts[name]}
        content: dict[str, Any] = {"parts": parts, "paths": located if self._only_files else None}
        path, content["format_version"] = root / "fingerprint.json", folder.FORMAT_VERSION
        if not path.exists() or folder.read_json(path) != content:
            write_json(path, content)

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
