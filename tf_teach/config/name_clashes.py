"""Explains a user's folder or module that is named like one of the packages installed with ours."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tf_teach.errors import ConfigError

_ROOT = Path(__file__).parent.parent.parent
_NAMES = ("environments", "launchers", "gin_configs")


def check(name: str, working_folder: Path | None = None) -> None:
    """Refuses if the user's `name` hides ours: here, or in a process started in that folder."""
    if working_folder:
        spec = PathFinder.find_spec(name, [str(working_folder), *sys.path])
    else:
        spec = importlib.util.find_spec(name)
    if spec and (path := _users_path(spec)):
        raise ConfigError(_explanation(name, path))


def hint() -> str:
    """A sentence for an error about a missing name, if ours hides the user's code. Else ""."""
    for folder in sys.path:
        for name in _NAMES:
            spec = PathFinder.find_spec(name, [folder])
            path = _users_path(spec) if spec else None
            if path and (path.is_file() or any(path.glob("*.py"))):
                return f" {_explanation(name, path)}"
    return ""


def _users_path(spec: ModuleSpec) -> Path | None:
    if spec.origin and Path(spec.origin).samefile(_ROOT / spec.name / "__init__.py"):
        return None
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))


def _explanation(name: str, path: Path) -> str:
    remedy = (
        " Or work in another folder, and name a factory in it as 'path/to/file.py:factory'."
        if name == "environments"
        else ""
    )
    return (
        f"{path} has the name of tf_teach's own '{name}' package, and Python can import only one "
        f"of the two. Rename yours, for example to 'my_{name}'.{remedy}"
    )
