"""Finds the variables that copies of an environment have in common within a process."""

from __future__ import annotations

import argparse
import contextlib
import functools
import itertools
import pickle
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

_LIBRARY_FOLDERS = tuple(
    f"{folder}/"
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parent,
        Path(__file__).parents[1] / "tf_teach",
    )
)
_MAX_WATCHED_BYTES = 65_536  # A watched variable is pickled twice for each step of a batch.
_SCALARS = (type(None), int, float, complex, str, bytes, np.generic, Path)
_DATA = (np.ndarray, np.generic, np.dtype, deque, itertools.count)
_NAMESPACES = (SimpleNamespace, argparse.Namespace)


class Variable(NamedTuple):
    """An attribute of a module or class, the contents of a closure's cell, or an argument."""

    owner: Any
    name: str

    def get(self) -> Any:
        if isinstance(self.owner, CellType):
            with contextlib.suppress(ValueError):  # The cell is empty.
                return self.owner.cell_contents
            return None
        return (self.owner if isinstance(self.owner, dict) else vars(self.owner)).get(self.name)

    def snapshot(self) -> bytes | None:
        """A pickle that changes when the value does; None if the value is too large to watch."""
        sink = _LimitedSink()
        try:
            _SnapshotPickler(sink, protocol=5).dump(self.get())
        except Exception:
            return None
        return bytes(sink.written)


def is_users(module: Any) -> bool:
    """Whether a module is the user's own Python code, as opposed to an installed library."""
    path = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    if not path:
        return module is sys.modules["__main__"]
    return path.endswith(".py") and not path.startswith(_LIBRARY_FOLDERS)


def reachable(roots: Iterable[Any], arguments: Mapping[str, Any]) -> dict[str, Variable]:
    """The variables that the user's code can name, starting from `roots`, by a label for each."""
    found = {f"the argument {name}": Variable(arguments, name) for name in arguments}
    pending, seen = [*roots, *arguments.values()], {}
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            variables = dict(_variables_of(value))
            found |= variables
            pending += [*(variable.get() for variable in variables.values()), *_code_of(value)]
    return {label: found[label] for label in sorted(found) if not _is_code(found[label].get())}


def is_plain(value: Any) -> bool:
    """Whether a value is mere data, which means the same in any process."""
    if isinstance(value, dict):
        return all(map(is_plain, value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(is_plain, value))
    return isinstance(value, _SCALARS) or (type(value) is np.ndarray and value.dtype != object)


def only_grew(old: Any, new: Any) -> bool:
    """Whether a change is of the kind that a counter, a log or a cache goes through."""
    if isinstance(old, int | float) and isinstance(new, int | float):
        return old <= new
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and only_grew(value, new[key]) for key, value in old.items())
    if isinstance(old, set) and isinstance(new, set):
        return old <= new
    if isinstance(old, list | deque) and isinstance(new, list | deque):
        return len(old) <= len(new) and all(map(only_grew, old, new))
    return isinstance(new, itertools.count) or pickle.dumps(old) == pickle.dumps(new)


def _variables_of(value: Any) -> Iterator[tuple[str, Variable]]:
    if isinstance(value, FunctionType):
        module, code = value.__globals__.get("__name__", ""), value.__code__
        if _is_users_name(module):
            for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
                yield f"{module}.{value.__qualname__}.{name}", Variable(cell, name)
            owner = sys.modules.get(module)
            if getattr(owner, "__dict__", None) is not value.__globals__:
                owner = value.__globals__  # type: ignore[assignment]
            for name in _names_in(code) & value.__globals__.keys():
                yield f"{module}.{name}", Variable(owner, name)
        return
    if isinstance(value, type) and _is_users_name(value.__module__):
        label = f"{value.__module__}.{value.__qualname__}"
    elif isinstance(value, ModuleType) and is_users(value):
        label = value.__name__
    else:
        return
    for name in list(vars(value)):
        if name in ("__init__", "__call__") or not name.startswith(("__", "_abc_")):
            yield f"{label}.{name}", Variable(value, name)


def _is_users_name(module: str) -> bool:
    """Code that was pickled into a worker belongs to a module that was never imported there."""
    return module not in sys.modules or is_users(sys.modules[module])


def _code_of(value: Any) -> Iterable[Any]:
    """The code that using `value` may run."""
    if isinstance(value, type):
        return value.__bases__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, functools.partial):
        return value.func, *value.args, *value.keywords.values()
    if isinstance(value, MethodType | classmethod | staticmethod):
        return [value.__func__]
    return type(value), getattr(value, "__dict__", {}).get("__wrapped__")


def _is_code(value: Any) -> bool:
    return isinstance(value, type | ModuleType) or hasattr(type(value), "__get__")


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


class _SnapshotPickler(pickle.Pickler):
    """Looks into data and the user's own objects. Anything else stands for itself, by its id."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _DATA):
            return NotImplemented
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            if not _is_users_name(value.__module__):
                return NotImplemented  # It may be what rebuilds some data.
        elif isinstance(value, dict):
            return dict, (), None, None, iter(value.items())
        elif isinstance(value, list | tuple):
            return list, (), None, iter(value)
        elif isinstance(value, ParallelEnv | gymnasium.Env):
            pass  # A list of the copies that were made is not state that they share.
        elif isinstance(value, _NAMESPACES) or _is_users_name(type(value).__module__):
            return dict, (), None, None, iter(getattr(value, "__dict__", {}).items())
        return str, (str(id(value)),)


class _LimitedSink:
    """A file that stops a pickler as soon as it has written too much."""

    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> None:
        if len(self.written) + memoryview(data).nbytes > _MAX_WATCHED_BYTES:
            raise OverflowError
        self.written += data
