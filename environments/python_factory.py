"""Finds the user's factory, and calls their code as their own program would."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import difflib
import hashlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import gin
import gymnasium
from absl import flags

from environments.python_gymnasium import GymnasiumAsParallel, registered_factory
from environments.spaces import BadEnvironmentError, brief


@dataclasses.dataclass
class Factory:
    """Makes copies of an environment.

    Attributes:
        function: The user's factory.
        arguments: Its keyword arguments.
        scope: The gin scope in which the environment was configured.
    """

    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    scope: list[str]

    @classmethod
    def find(cls, factory: Any, arguments: Mapping[str, Any] | None) -> Factory:
        """`factory` is a callable, 'module:name', 'path/to/file.py:name' or a Gymnasium id."""
        function = resolve(factory) if isinstance(factory, str) else factory
        if not callable(function):
            raise ValueError(
                "PettingZoo.factory must be a function or class that makes an environment, such "
                f"as 'my_module:parallel_env', not {brief(function)}."
            )
        if not isinstance(arguments, Mapping | None):
            raise ValueError(f"PettingZoo.arguments must be a dict, not {brief(arguments)}.")
        if not flags.FLAGS.is_parsed():  # No `app.run` came first, as in a notebook.
            with contextlib.suppress(flags.Error):
                flags.FLAGS(sys.argv, known_only=True)
            flags.FLAGS.mark_as_parsed()
        return cls(function, dict(arguments or {}), gin.current_scope())

    def make(self) -> Any:
        """A new copy, with PettingZoo's interface."""
        # The checker warns of a team's list of rewards, and the adapter makes its own checks.
        unchecked = mock.patch.object(gymnasium.wrappers, "PassiveEnvChecker", lambda env: env)
        with own_flags(), unchecked:
            made = self.function(**self.arguments)
        if isinstance(made, gymnasium.Env) and not callable(getattr(made, "action_space", None)):
            return GymnasiumAsParallel(made)
        return made


def _load_file(name: str, path: str | Path) -> ModuleType:
    """Imports a file as the module `name`."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def exit_error(request: SystemExit) -> BadEnvironmentError:
    """What to raise when the user's code calls `sys.exit`, which would end a run with no word."""
    frames = traceback.extract_tb(request.__traceback__)
    frame = [x for x in frames if x.filename not in (argparse.__file__, __file__)][-1]
    return BadEnvironmentError(
        f"The environment exited with {request.code!r} at {frame.filename}, line {frame.lineno}."
    )


def resolve(name: str, setting: str = "PettingZoo.factory") -> Any:
    """What a name stands for. An error says which `setting` gave it."""
    module, _, attribute = name.rpartition(":")
    missing = f"{setting} '{name}' was not found"
    if name.endswith(".py"):
        raise ValueError(f"{missing}: add the function's name, as in '{name}:parallel_env'.")
    with own_flags():
        try:
            if module.endswith(".py"):
                module = _import_path(Path(module))
            holder = module and pkgutil.resolve_name(f"{module}:")  # It may register the id.
            if attribute in gymnasium.registry and not hasattr(holder, attribute):
                return registered_factory(gymnasium.registry[attribute])
            if not attribute.replace(".", "_").isidentifier():
                raise ValueError("no such Gymnasium id is registered")
            return pkgutil.resolve_name(f"{module}:{attribute}" if module else name)
        except (ImportError, AttributeError, ValueError) as error:
            frames = traceback.walk_tb(error.__traceback__)
            if any(frame.f_code.co_name == "<module>" for frame, _ in frames):
                raise  # The module was found, and failed as it ran.
            raise ValueError(f"{missing}: {error}.{_hint(name)}") from error


def _hint(name: str) -> str:
    """What may have been meant by a name that was not found."""
    module, colon, attribute = name.rpartition(":")
    if name.startswith("environments."):
        path = f"{module.replace('.', '/')}.py:{attribute}"
        return f" `environments` is tf_teach's own package; give a path, as in '{path}'."
    if close := difflib.get_close_matches(attribute, gymnasium.registry, 1, 0.8):
        return f" Did you mean '{module}{colon}{close[0]}'?"
    if "-" in name and not module:
        return f" Name the module that registers it, as in 'my_module:{name}'."
    return ""


def _import_path(path: Path) -> str:
    """Imports a file, and returns the module's name. `sys.path` holds the gin files' folders."""
    path = path.expanduser()
    found = next((x for folder in ("", *sys.path) if (x := Path(folder, path)).is_file()), None)
    if not found:
        raise ValueError(f"there is no file {path.absolute()}")
    found = found.resolve()
    sys.path += {str(found.parent)} - set(sys.path)  # It may import the files beside it.
    importlib.invalidate_caches()
    name = found.stem
    if not (name.isidentifier() and _origin(name) == found):
        # Its own name can't be imported, or belongs to another module.
        name = f"file_{hashlib.sha256(bytes(found)).hexdigest()[:12]}"
        if name not in sys.modules:
            _load_file(name, found)
    return name


def _origin(module: str) -> Path | None:
    if module in sys.modules:
        origin = getattr(sys.modules[module], "__file__", None)
    else:
        origin = getattr(importlib.util.find_spec(module), "origin", None)
    return origin and Path(origin).resolve()


@contextlib.contextmanager
def own_flags() -> Iterator[None]:
    """Lets an environment's argparse read a command line with another program's flags on it."""

    def parse_args(parser: argparse.ArgumentParser, args: Any = None, namespace: Any = None) -> Any:
        if args is not None:
            return strict(parser, args, namespace)
        return parser.parse_known_args(None, namespace)[0]

    strict = argparse.ArgumentParser.parse_args
    try:
        with mock.patch.object(argparse.ArgumentParser, "parse_args", parse_args):
            yield
    except SystemExit as request:
        raise exit_error(request) from request
