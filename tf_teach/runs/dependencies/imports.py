"""The source files and installed packages behind some modules, found without importing any."""

from __future__ import annotations

import ast
import contextlib
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf_teach.config import origins
from tf_teach.config.origins import Origin
from tf_teach.runs.dependencies import files

# An upgrade of tf_teach may bring new versions of these, and must leave its runs usable.
# PettingZoo and Gymnasium also ship environments, which do count.
_OUR_STACK = re.compile(
    r"(absl|gin|keras|matplotlib|numpy|PIL|psutil|reverb|scipy|tensor\w+|tf_agents|tf_keras|tqdm)"
    r"(\..*)?|gymnasium(\.(?!envs\b).*)?|pettingzoo(\.([A-Z]\w*|utils\b.*))?"
)


def plain_name(module: str, file: str | None) -> str:
    """A module that was loaded by its path may have a name made from that path."""
    stem = Path(file).stem if file else "__init__"
    return module if module == "__main__" or stem in ("__init__", module.split(".")[-1]) else stem


def is_our_stack(module: str) -> bool:
    """Whether it is part of Python, or of a library that an upgrade of tf_teach may change."""
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or bool(_OUR_STACK.fullmatch(module))


def behind(modules: Iterable[str], whole_packages: Iterable[str] = ()) -> dict[str, Path]:
    """The paths that hold these modules and all that they import, under names for messages.

    Args:
        modules: The user's are followed through their imports. An installed one is its package.
        whole_packages: Installed modules whose packages are followed too, to the ones they need.
    """
    followed = {name.partition(".")[0] for name in whole_packages}
    found: dict[str, Path] = {}
    pending, seen = list(modules), {"", "__main__"}
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        top = name.partition(".")[0]
        if is_our_stack(name):
            continue
        pending.append(name.rpartition(".")[0])
        if not (file := _locate(name)[0]) or (origin := origins.of_file(file)) is Origin.OURS:
            continue
        path = Path(file).absolute()
        package = path.parents[max(name.count(".") - (path.stem != "__init__"), 0)]
        if name == top and path.stem != "__init__":
            package = path
        for metadata in package.parent.glob("*.dist-info/METADATA"):
            if metadata.parent.name.lower().startswith(f"{top.lower()}-"):
                found[f"the version of {top}"] = metadata
        if origin is Origin.LIBRARY:
            found[f"the package {top}"] = package
        else:
            stem = plain_name(name, file).replace(".", "/")
            found[f"{stem}/{path.name}" if path.stem == "__init__" else stem + path.suffix] = path
        if path.suffix == ".py" and (origin is Origin.USER or top in followed):
            pending += _imported_by(name, path)
    return found


def _locate(name: str) -> tuple[str | None, list[str]]:
    """A module's file, and the folders of its submodules."""
    if module := sys.modules.get(name):
        return vars(module).get("__file__"), list(vars(module).get("__path__", ()))
    if "." not in name:
        spec = importlib.util.find_spec(name)
    else:
        parent, _, child = name.rpartition(".")
        spec = importlib.machinery.PathFinder.find_spec(child, _locate(parent)[1])
    if not spec:
        return None, []
    return spec.origin if spec.has_location else None, list(spec.submodule_search_locations or ())


def _imported_by(name: str, path: Path) -> Iterator[str]:
    """Those inside functions too. In `from a import b`, b may or may not be a module."""
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(files.source(path)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                with contextlib.suppress(ImportError):
                    relative = "." * node.level + (node.module or "")
                    base = importlib.util.resolve_name(relative, package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)
