"""Lets a gin file name the modules that lie beside it, and `config.gin` find them again."""

from __future__ import annotations

import ast
import importlib
import importlib.machinery
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

_QUOTED = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_NOTE = re.compile(rf"^# Modules lie beside {_QUOTED}, or {_QUOTED}\.$", re.MULTILINE)
_added: list[str] = []


def note(neighbour: Path, root_dir: Path) -> str:
    """A line for a run's `config.gin`. It holds if the run moves, alone or with its project."""
    relative = os.path.relpath(neighbour, root_dir.resolve())
    return f"# Modules lie beside {relative!r}, or {str(neighbour)!r}.\n"


def noted(path: Path, text: str) -> list[Path]:
    """The files beside which a `config.gin` says that its modules lie."""
    files = []
    for places in _NOTE.findall(text):
        relative, absolute = (Path(path.parent, ast.literal_eval(place)) for place in places)
        files.append(relative.resolve() if relative.exists() else absolute)
    return files


def extend(folders: Sequence[Path]) -> None:
    """Appends folders to `sys.path`, ahead of those that earlier configs added."""
    new = [x for x in dict.fromkeys(map(str, folders)) if x in _added or x not in sys.path]
    earlier = [x for x in _added if x not in new]
    importlib.invalidate_caches()
    # An earlier config's module must not pass for this one's module of the same name.
    for name, module in list(sys.modules.items()) if earlier and new else ():
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__") or ""
        theirs = str(file).startswith(tuple(f"{x}/{top}{end}" for x in earlier for end in "./"))
        if theirs and importlib.machinery.PathFinder.find_spec(top, new):
            del sys.modules[name]
    _added[:] = [*new, *earlier]
    sys.path[:] = sorted([*sys.path, *set(new) - set(sys.path)], key=_rank)


def _rank(folder: str) -> int:
    return _added.index(folder) if folder in _added else -1
