"""Finds names by which another process can import this one's code."""

from __future__ import annotations

import sys
from typing import Any

from tf_teach.config import origins
from tf_teach.config.origins import Origin


def name_of(code: Any) -> str | None:
    """'module:name' for a function or class. None if it is local, or in a script or notebook."""
    module, name = getattr(code, "__module__", None), getattr(code, "__qualname__", "")
    if not (callable(code) and module and name):
        return None
    if can_import(module) and vars(sys.modules[module]).get(name) is code:
        return f"{module}:{name}"
    # PettingZoo's own factories are closures, which know neither their module nor their name.
    aliases = [
        f"{holder}:{alias}"
        for holder, loaded in list(sys.modules.items())
        for alias, value in list(getattr(loaded, "__dict__", {}).items())
        if value is code and can_import(holder)
        if origins.of_namespace(vars(loaded)) is not Origin.USER
    ]
    return min(aliases, key=lambda x: (x.count("."), x)) if aliases else None


def can_import(module: str) -> bool:
    """Whether a loaded module has the name of its file, as one that `import` found has."""
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or ""
    path = module.replace(".", "/")
    return module != "__main__" and file.endswith((f"/{path}.py", f"/{path}/__init__.py"))
