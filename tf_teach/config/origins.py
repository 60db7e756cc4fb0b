"""Whose code is it: tf_teach's, an installed library's, or the user's?"""

from __future__ import annotations

import enum
import functools
import inspect
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[2]
OUR_PACKAGES = [_ROOT / name for name in ("tf_teach", "environments", "launchers", "gin_configs")]


class Origin(enum.Enum):
    OURS = enum.auto()
    LIBRARY = enum.auto()
    USER = enum.auto()


@functools.cache
def of_file(file: str) -> Origin:
    path = Path(file).resolve()
    if any(map(path.is_relative_to, OUR_PACKAGES)):
        return Origin.OURS
    installed = {"site-packages", "dist-packages"} & {*path.parts, *Path(file).parts}
    standard = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return Origin.LIBRARY if installed or standard else Origin.USER


def of_namespace(namespace: Mapping[str, Any]) -> Origin:
    """For a module's globals. Code with no file, as in a notebook, is the user's."""
    if file := namespace.get("__file__"):
        return of_file(file)
    if folders := list(namespace.get("__path__", ())):
        return of_file(folders[0])
    built_in = str(namespace.get("__name__")).partition(".")[0] in sys.stdlib_module_names
    return Origin.LIBRARY if built_in else Origin.USER


def namespace_of(code: Any) -> dict[str, Any]:
    """The globals where a function or class was defined."""
    if inspect.isfunction(function := inspect.unwrap(code)):
        return function.__globals__
    name = getattr(code, "__module__", None) or "builtins"
    # Its module may have been loaded by path, or be a cell that `exec` ran.
    for member in vars(code).values() if inspect.isclass(code) else ():
        if inspect.isfunction(member) and member.__globals__.get("__name__", "builtins") == name:
            return member.__globals__
    return vars(sys.modules[name]) if name in sys.modules else {"__name__": name}


def of(code: Any) -> Origin:
    """For a function or class."""
    return of_namespace(namespace_of(code))
