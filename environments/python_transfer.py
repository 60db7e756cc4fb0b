"""Carries a factory into a clean process, with what it depends on in this one.

That is: code from a script or notebook, the variables of the user's modules as they now stand, gin
bindings, absl flags, `sys.path` and `sys.argv`.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import importlib.abc
import importlib.util
import io
import marshal
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import gin
from absl import flags

from environments import python_variables
from environments.python_factory import Factory, own_flags

_TRAINING_CODE = ("tensorflow", "tf_agents", "tf_teach", "environments.from_pettingzoo")
_CACHED_FUNCTION = type(functools.cache(len))
_FUNCTION_ATTRIBUTES = (*functools.WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__")


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A packed factory. Its own fields are plain data, so a process can read it before imports.

    Attributes:
        path: `sys.path`.
        argv: `sys.argv`.
        sources: The file and text of each of the user's modules. A later edit must not reach a run.
        flag_values: The absl flags, by name.
        bindings: gin's bindings and constants, pickled.
        factory: The factory and the values of its variables, pickled.
    """

    path: list[str]
    argv: list[str]
    sources: dict[str, tuple[str, bytes]]
    flag_values: dict[str, Any]
    bindings: bytes
    factory: bytes

    def open(self) -> Factory:
        """Sets this process up like the one that packed it."""
        sys.path[:], sys.argv[:] = self.path, self.argv
        sys.meta_path.insert(0, _Sources(self.sources))
        for name, value in self.flag_values.items():
            # A flag that was given a value outranks its definition, whenever that is imported.
            flags.DEFINE(flags.ArgumentParser(), name, None, "", allow_override=True)
            flags.FLAGS[name].value = value
        flags.FLAGS.mark_as_parsed()
        with own_flags():
            bindings, constants = pickle.loads(self.bindings)
            gin.config._CONFIG.update(bindings)
            factory, variables = pickle.loads(self.factory)
        for name, value in constants.items():
            gin.config._CONSTANTS[name] = value
        for owner, name, value in variables:
            setattr(owner, name, value)
        return factory


def pack(factory: Factory) -> list[Parcel | Exception]:
    """The ways to carry `factory`, best first. Where pickling fails, its error stands in.

    A module that imports the training code beside its environment is best not imported, since
    TensorFlow is slow to load and large. So the first way sends just the parts of it that are used.
    """
    modules = {name: x for name, x in list(sys.modules.items()) if python_variables.is_users(x)}
    modules = {name: x for name, x in modules.items() if x is not sys.modules["__main__"]}
    sources = {}
    for name, module in modules.items():
        with contextlib.suppress(OSError):
            sources[name] = str(module.__file__), Path(str(module.__file__)).read_bytes()
    variables = python_variables.reachable([factory.function], factory.arguments).values()
    heavy = [module for module in modules.values() if _imports_training_code(module)]
    parcels: list[Parcel | Exception] = []
    for by_value in [heavy, []] if heavy else [[]]:
        imported = modules.keys() - {module.__name__ for module in by_value}
        try:
            values = [
                (x.owner, x.name, x.get())
                for x in variables
                if _module_of(x.owner) in imported and python_variables.is_plain(x.get())
            ]
            with _sent_by_value(by_value):
                pickles = _dumps(_bindings()), _dumps((factory, values))
            parcels.append(Parcel(list(sys.path), list(sys.argv), sources, _flags(), *pickles))
        except Exception as error:
            parcels.append(error)
    return parcels


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return str(value.__module__) if isinstance(value, type | FunctionType) else ""


def _imports_training_code(module: ModuleType) -> bool:
    return any(_module_of(x).startswith(_TRAINING_CODE) for x in list(vars(module).values()))


@contextlib.contextmanager
def _sent_by_value(modules: list[ModuleType]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _flags() -> dict[str, Any]:
    return {
        flag.name: flag.value
        for module, defined in flags.FLAGS.flags_by_module_dict().items()
        for flag in defined
        if not module.startswith("absl.") and python_variables.is_plain(flag.value)
    }


def _bindings() -> tuple[dict, dict]:
    bindings = {
        key: {name: x if python_variables.is_plain(x) else _Deferred(x) for name, x in own.items()}
        for key, own in gin.config._CONFIG.items()
    }
    constants = gin.config._CONSTANTS.items()
    return bindings, {name: x for name, x in constants if python_variables.is_plain(x)}


class _Deferred:
    """A bound value that is unpickled only if it is used: most would import the training code."""

    def __init__(self, value: Any) -> None:
        try:
            self._pickle = _dumps(value)
        except Exception:
            self._pickle = b""

    @functools.cached_property
    def _value(self) -> Any:
        if not self._pickle:
            raise pickle.PicklingError("The environment uses a gin binding that can't be pickled.")
        return pickle.loads(self._pickle)

    def __deepcopy__(self, memo: dict) -> Any:
        """gin copies a value each time it injects it, which is also how references get called."""
        return copy.deepcopy(self._value, memo)


class _Sources(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports the user's modules from the texts in a parcel."""

    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self._files, self._texts = {x: sources[x][0] for x in sources}, dict(sources.values())

    def find_spec(self, name: str, *_: Any, **__: Any) -> Any:
        return importlib.util.spec_from_loader(name, self) if name in self._files else None

    def get_filename(self, name: str) -> str:
        return self._files[name]

    def get_data(self, path: str) -> bytes:
        return self._texts.get(path) or Path(path).read_bytes()


def _dumps(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Also sends what decorators and absl leave in a script's classes and functions."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which errors need.
            return marshal.loads, (marshal.dumps(value),)
        if value is flags.FLAGS:
            return getattr, (flags, "FLAGS")
        if type(value) is _CACHED_FUNCTION and self._by_value(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            home = value.__globals__.get("__name__", "")
            if not self._by_value(home) and vars(sys.modules[home]) is value.__globals__:
                # A wrapper such as gin's must go on using its library's real globals.
                slots = {name: getattr(value, name) for name in _FUNCTION_ATTRIBUTES}
                parts = value.__code__, sys.modules[home], value.__closure__
                return _function, parts, (vars(value), slots)
        return reduced

    @staticmethod
    def _by_value(module: Any) -> bool:
        registered = cloudpickle.list_registry_pickle_by_value()
        return module == "__main__" or module not in sys.modules or module in registered


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _function(code: Any, module: ModuleType, closure: Any) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)
