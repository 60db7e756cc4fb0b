"""Follows values in memory to all of the user's code and variables that they can reach."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import hashlib
import inspect
import io
import logging
import os
import re
import sys
import threading
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gin
import numpy as np
import tensorflow as tf
from absl import flags

from tf_teach.config import bindings, origins
from tf_teach.config.origins import Origin
from tf_teach.runs.dependencies import bytecode, files, imports

_LITERALS = (type(None), bool, int, float, complex, bytes, range, slice, np.generic, np.dtype)
_PLUMBING = (logging.Logger, io.IOBase, type(threading.Lock()), type(threading.RLock()))
_NAMES_CODE = re.compile(r"(.+\.py|[\w.]+):[\w./-]+|\w+(\.\w+)+")
_LONGEST_PATH = 1000
_ANNOTATIONS = "__annotate_func__"  # Python 3.14 makes it. It reaches docstrings and line numbers.


class Walk:
    """Each variable that it reaches gets a digest of its own, so a message can name what changed.

    The code of tf_teach and of libraries is known by its name alone.

    Attributes:
        modules: Those that the code reached lies in, or imports.
        named_modules: Those that a string names, such as `'package.module:factory'`.
        paths: The files, run folders and exports that a string names, by how it names them.
        mentioned: The selectors of the gin configurables that the user's code refers to.
        homes: The folders of the user's functions.
        words: The names and strings in the user's code.
    """

    def __init__(self, roots: Mapping[str, Any], strict: bool = False, lazy: bool = True) -> None:
        """
        Args:
            roots: Where to start, by name.
            strict: Also counts the state that the code changes as it runs, the insides of library
                objects, and gin bindings. What can't be described then never matches again.
            lazy: Also follows code that a function imports, or a string names, if it is loaded by
                now. Without it, the digests are the same before and after the code first runs.
        """
        self.modules: set[str] = set()
        self.named_modules: set[str] = set()
        self.paths: dict[str, Path] = {}
        self.mentioned: set[str] = set()
        self.homes: set[Path] = set()
        self.words: set[str] = set()
        self._strict, self._folder, self._is_root = strict, Path.cwd(), True
        self._lazy = lazy
        self._digests: dict[str, list[str]] = collections.defaultdict(list)
        self._variables: dict[str, set[str]] = {}  # How `Summary.changes` would name each label.
        self._changes: set[str] = set()
        self._classes: dict[str, list[str]] = {}
        self._seen: dict[Any, Any] = {}
        self._counts: collections.Counter[type] = collections.Counter()
        self._pending = collections.deque(
            (name, roots[name], self._folder) for name in sorted(roots)
        )
        while self._pending:
            label, value, self._folder = self._pending.popleft()
            self._is_root = label in roots
            try:
                description = self._describe(value)
            except Exception:  # Describing any object runs its code, which may raise anything.
                description = os.urandom(16) if strict else None
            self._digests[label].append(files.digest_of(description))

    def digests(self) -> dict[str, str | None]:
        """By name, such as `rules.BONUS`; None for state that the code changes as it runs."""
        state = set() if self._strict else self._changes
        digests: dict[str, str | None] = {
            label: None if state & self._variables.get(label, set()) else files.digest_of(each)
            for label, each in self._digests.items()
        }
        for name, members in self._classes.items():
            digests[f"the members of {name}"] = files.digest_of(sorted(set(members) - state))
        return digests

    def _follow(self, owner: object, prefix: str, name: str, value: Any) -> None:
        """Queues a variable of `owner`. The name of an attribute starts with a dot."""
        if (id(owner), name) not in self._seen:
            self._seen[id(owner), name] = owner  # Kept alive, so that its id is not used again.
            label = f"{prefix}.{name.lstrip('.')}"
            self._variables[label] = {name} if inspect.isclass(owner) else {name, f"self{name}"}
            self._pending.append((label, value, self._folder))

    def _describe(self, value: Any) -> Any:
        """A nest of literals."""
        if isinstance(value, enum.Enum):
            return type(value).__qualname__, value.name, self._describe(value.value)
        if isinstance(value, str | Path):
            return repr(self._string(str(value)))
        if isinstance(value, _LITERALS):
            return repr(value)
        if value is os.environ:
            return "environ"
        if isinstance(value, Mapping):
            return [(self._describe(key), self._describe(x)) for key, x in value.items()]
        if isinstance(value, list | tuple | collections.deque):
            return tuple(map(self._describe, value))
        if isinstance(value, set | frozenset):
            return sorted(repr(self._describe(item)) for item in sorted(value, key=repr))
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
            return _module_name(vars(value))
        if inspect.isclass(value) or inspect.isfunction(value):
            self._note_configurable(value)
            return self._class(value) if inspect.isclass(value) else self._function(value)
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> Any:
        match value:
            case functools.partial():
                return self._describe([value.func, value.args, value.keywords])
            case types.MethodType():
                return self._describe([value.__func__, value.__self__])
            case types.BuiltinFunctionType():
                return value.__qualname__, self._describe(value.__self__)
            case property():
                return self._describe([value.fget, value.fset])
            case functools.cached_property() | functools.partialmethod():
                return self._describe(value.func)
            case flags.FlagHolder():
                return self._describe(flags.FLAGS[value.name].value)
            case flags.FlagValues():
                return "flags"
            case gin.config.ConfigurableReference():
                return self._reference(value)
        if wrapped := getattr(value, "__wrapped__", None):
            return self._describe(wrapped)
        if type(value).__name__ == "cython_function_or_method":
            self.modules.add(value.__module__)
            return value.__qualname__
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            content = self._describe(array.tolist()) if array.dtype.hasobject else None
            return (
                array.shape,
                str(array.dtype),
                content or hashlib.sha256(array.tobytes()).digest(),
            )
        kind = type(value)
        origin = origins.of(kind)
        name = self._class(kind)
        if isinstance(value, _PLUMBING):
            return name
        if isinstance(value, tf.Module) and not self._strict:
            return name, self._describe(list(value.variables))
        if origin is Origin.LIBRARY and not self._strict and (weights := _weights(value)):
            return name, self._describe(weights)
        if origin is Origin.LIBRARY and not (self._strict or kind is types.SimpleNamespace):
            return name if re.search("^<| at 0x", text := repr(value)) else text
        if id(value) not in self._seen:
            self._counts[kind] += 1
            self._seen[id(value)] = self._counts[kind], value
            if origin is Origin.USER:
                self._note_configurable(kind)
            for attribute, item in _attributes(value, origin).items():
                self._follow(value, f"{kind.__qualname__}()", f".{attribute}", item)
        return name, self._seen[id(value)][0]

    def _class(self, kind: type) -> Any:
        namespace = origins.namespace_of(kind)
        self.modules.add(str(kind.__module__))
        call = vars(type(kind)).get("__call__")
        if inspect.isfunction(call) and kind.__name__ == kind.__mro__[1].__name__:
            # Gin registers a class, or gives it a scope, by a subclass with a new metaclass.
            scope = _closure(call).get("scope_components")
            return scope, self._describe(kind.__base__)
        if origins.of_namespace(namespace) is not Origin.USER:
            self._note_home(kind.__qualname__, str(kind.__module__))
            return kind.__qualname__
        name = f"{_module_name(namespace)}.{kind.__qualname__}"
        members = {
            f".{key}": x
            for key, x in vars(kind).items()
            if (inspect.isfunction(x) and key != _ANNOTATIONS)
            or not key.startswith(("__", "_abc_"))
        }
        self._classes[name] = list(members)
        with self._inside(namespace):
            for key, member in members.items():
                self._follow(kind, name, key, member)
        return name, self._describe(kind.__bases__)

    def _function(self, function: Any) -> Any:
        namespace, closure = function.__globals__, _closure(function)
        is_users = origins.of_namespace(namespace) is Origin.USER
        self.modules.add(str(namespace.get("__name__")))
        if not is_users and hasattr(function, "__wrapped__"):
            return closure.get("scope_components"), self._describe(function.__wrapped__)
        name = function.__code__.co_qualname
        if is_users:
            name = f"{_module_name(namespace)}.{name}"
        with self._inside(namespace):
            for key in sorted(closure.keys() - {"__class__"}):
                self._follow(function, name, key, closure[key])
            if not is_users:
                self._note_home(name, str(namespace.get("__name__")))
                return name
            self.homes.add(self._folder)
            defaults = function.__defaults__, function.__kwdefaults__
            self._follow(function, name, "(defaults)", defaults)
            code = bytecode.summarize(function.__code__)
            self._follow_names(code, namespace)
        return name, code.instructions

    def _follow_names(self, code: bytecode.Summary, namespace: dict[str, Any]) -> None:
        names = code.global_names | code.attributes
        self.words |= names
        self._changes |= code.changes - {""}
        self.modules |= code.imports
        for text in sorted(code.strings):
            self._string(text)
            if names & {"environ", "getenv"} and text.isidentifier() and text.isupper():
                self._follow(os.environ, "os.environ", text, os.environ.get(text))
            if names & {"import_module", "__import__"} and text.replace(".", "_").isidentifier():
                self.modules.add(text)
        if self._strict:
            # Code can reach a configurable function or a macro by a name that it computes.
            for scope, selector in sorted(gin.config._CONFIG):
                wrapped = gin.config._REGISTRY[selector].wrapped
                if selector == bindings.MACRO:
                    if scope in self.words:
                        self._follow_bindings(selector, scope)
                elif not inspect.isclass(wrapped) and origins.of(wrapped) is not Origin.OURS:
                    self._follow_bindings(selector)
        holders: list[Any] = [sys.modules.get(name) for name in sorted(code.imports) if self._lazy]
        for name in sorted(code.global_names & namespace.keys() - {"__name__"}):
            self._follow(namespace, _module_name(namespace), name, namespace[name])
            holders.append(namespace[name])
        for holder in holders:  # It grows, with the submodules that the code names.
            if holder is flags.FLAGS:
                for name in sorted(code.attributes.intersection(holder)):
                    self._follow(holder, "FLAGS", name, holder[name].value)
            elif inspect.ismodule(holder) and origins.of_namespace(vars(holder)) is Origin.USER:
                for name in sorted((code.attributes | code.strings) & vars(holder).keys()):
                    value, prefix = vars(holder)[name], _module_name(vars(holder))
                    with self._inside(vars(holder)):
                        self._follow(vars(holder), prefix, name, value)
                    if f".{name}" in code.changes:
                        self._changes.add(name)
                    if inspect.ismodule(value) and value not in holders:
                        holders.append(value)

    def _string(self, text: str) -> str:
        if not (self._lazy or text.startswith("/")):  # Only an absolute path is rewritten below.
            return text
        if len(text) > _LONGEST_PATH or not text:
            return text
        self.words.update(re.findall(r"\w+", text))
        if _NAMES_CODE.fullmatch(text):
            self._follow_named_code(text)
        # A Gymnasium id stands for what was registered, whose code nothing else may import.
        registry = getattr(sys.modules.get("gymnasium"), "registry", {})
        if spec := registry.get(text.rpartition(":")[2]):
            registered = [spec.entry_point, spec.kwargs, spec.max_episode_steps]
            self._follow(registry, "gymnasium.registry", spec.id, registered)
        path = Path(os.path.expanduser(text))  # noqa: PTH111  Path's own raises for "~x".
        # A path made from `__file__` changes when the project moves, and means the same.
        if path.is_absolute() and not self._is_root:
            relative = os.path.relpath(path, self._folder)
            if not relative.startswith("../../") or relative.endswith(".."):
                text = relative
        may_be_path = self._is_root or "." in text or "/" in text
        for place in (path, self._folder / path) if may_be_path else ():
            with contextlib.suppress(OSError):
                is_data = place.is_file() and place.suffix != ".py"
                if is_data or (place.is_dir() and files.model_files(place)):
                    self.paths.setdefault(text, place.absolute())
        return text

    def _follow_named_code(self, text: str) -> None:
        name, _, attribute = text.rpartition(":" if ":" in text else ".")
        module: Any = sys.modules.get(name)
        if name.endswith(".py"):
            places = (Path(folder, Path(name).expanduser()) for folder in ("", *sys.path))
            file = next((str(x.resolve()) for x in places if x.is_file()), "")
            loaded = list(sys.modules.values())
            module = next(
                (x for x in loaded if getattr(x, "__dict__", {}).get("__file__") == file), None
            )
        attribute = attribute.partition(".")[0]
        if module and (":" in text or attribute in vars(module)):
            self.named_modules.add(module.__name__)
            if attribute in vars(module):
                self._follow(
                    vars(module), _module_name(vars(module)), attribute, vars(module)[attribute]
                )

    def _note_home(self, name: str, module: str) -> None:
        """Libraries reuse names: every task of PettingZoo's has a class called `raw_env`."""
        if not (imports.is_our_stack(module) or module.startswith("tf_teach.")):
            homes = self._digests[f"the module of {name}"]
            homes += {module} - set(homes)

    def _note_configurable(self, code: Any) -> None:
        for entry in _registrations(code):
            if not self._is_root:
                self.mentioned.add(entry.selector)
            if self._strict:
                self._follow_bindings(entry.selector)

    def _reference(self, reference: Any) -> Any:
        scope, selector = reference.config_key
        if selector == bindings.MACRO:
            self._follow_bindings(selector, scope)
        elif selector == "gin.constant":
            return self._describe(gin.config._CONSTANTS[scope])
        return repr(reference), self._describe(reference.configurable.wrapped)

    def _follow_bindings(self, selector: str, only_scope: str | None = None) -> None:
        for (scope, bound), values in sorted(gin.config._CONFIG.items()):
            if bound == selector and only_scope in (None, scope):
                self._follow(gin, "gin", f"{scope}/{selector}", sorted(values.items()))

    @contextlib.contextmanager
    def _inside(self, namespace: Mapping[str, Any]) -> Iterator[None]:
        """Strings in a module may name files that lie beside it."""
        before = self._folder, self._is_root
        file = namespace.get("__file__")
        self._folder, self._is_root = Path(file).absolute().parent if file else Path.cwd(), False
        try:
            yield
        finally:
            self._folder, self._is_root = before


def _module_name(namespace: Mapping[str, Any]) -> str:
    return imports.plain_name(str(namespace.get("__name__")), namespace.get("__file__"))


def _closure(function: Any) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            values[name] = cell.cell_contents
    return values


def _attributes(value: Any, origin: Origin) -> dict[str, Any]:
    """An object is its `cache_key`, or its attributes, or what pickle would save of it."""
    if hasattr(value, "cache_key"):
        return {"cache_key": value.cache_key}
    # A library's object may keep state in native code, beside its attributes.
    is_plain = origin is not Origin.LIBRARY or isinstance(value, tf.Module | types.SimpleNamespace)
    if is_plain and hasattr(value, "__dict__"):
        return vars(value)
    return {"state": value.__reduce_ex__(4)}


def _weights(value: Any) -> Any:
    """Those of a PyTorch or Keras 3 network, whose `repr` shows only its layers."""
    if callable(getattr(value, "state_dict", None)) and hasattr(value, "parameters"):
        return repr(value), {name: x.cpu() for name, x in value.state_dict().items()}
    return value.get_weights() if callable(getattr(value, "get_weights", None)) else None


def _registrations(code: Any) -> list[Any]:
    registry = gin.config._INVERSE_REGISTRY
    return [registry[x] for x in {code, inspect.unwrap(code)} if x in registry]
