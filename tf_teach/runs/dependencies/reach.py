"""What the config that was just built reaches, now or in training."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import gin

from tf_teach.config import bindings, origins
from tf_teach.config.bindings import MACRO
from tf_teach.config.operative import Operative
from tf_teach.config.origins import Origin
from tf_teach.runs.dependencies.walk import Walk

# With these, code can call a function that it never names.
_REFLECTION = {"eval", "getattr", "globals", "import_module", "vars"}


class Reach(NamedTuple):
    """A function that an environment calls in `step` is not called by building, and counts too.

    Attributes:
        operative: The settings of all of it.
        called_later: The selectors, and `%NAME` for macros, that training may call.
        roots: The code that the config names, and the strings that may name code or files.
        walk: From those.
    """

    operative: Operative
    called_later: set[str]
    roots: dict[str, Any]
    walk: Walk


def of_config() -> Reach:
    later: set[str] = set()
    while True:  # What is called later has bindings and code, which may lead to more.
        operative = Operative(later)
        roots = dict(_roots(operative))
        walk = Walk(roots)
        found = {*_referred_to(operative), *_called_by(walk)}
        if found <= later:
            return Reach(operative, later, roots, walk)
        later |= found


def _roots(operative: Operative) -> Iterator[tuple[str, Any]]:
    keys = set(operative.values)
    for (scope, selector), values in operative.values.items():
        for parameter, value in values.items():
            keys.update(x.config_key for x in bindings.references(value))
            if leaves := list(_strings_and_objects(value)):
                yield operative.name((scope, selector, parameter)), leaves
    for scope, selector in keys:
        code = gin.config._REGISTRY[selector].wrapped
        if selector == "gin.constant":
            yield f"%{scope}", gin.config._CONSTANTS[scope]
        elif selector != MACRO and origins.of(code) is not Origin.OURS:
            yield f"@{operative.configurable(selector)}", code


def _strings_and_objects(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for item in sorted(value.items(), key=repr) if isinstance(value, dict) else value:
            yield from _strings_and_objects(item)
    elif not isinstance(value, int | float | None | gin.config.ConfigurableReference):
        yield value


def _referred_to(operative: Operative) -> Iterator[str]:
    """References that building has not called."""
    built = {selector for _, selector in operative.built}
    for key, values in operative.values.items():
        for parameter, value in values.items():
            for reference in bindings.references(value):
                scope, selector = reference.config_key
                ours = origins.of(reference.configurable.wrapped) is Origin.OURS
                called = reference.evaluate or (ours and selector in built)
                if not (called and parameter in operative.built.get(key, ())):
                    yield f"%{scope}" if selector == MACRO else selector


def _called_by(walk: Walk) -> Iterator[str]:
    """What has bindings, and the user's code or a library may call."""
    imports_later = not walk.modules <= sys.modules.keys()
    for scope, selector in gin.config._CONFIG:
        entry = gin.config._REGISTRY[selector]
        origin = origins.of(entry.wrapped)
        reflects = entry.wrapped.__module__ in walk.modules and walk.words & _REFLECTION
        if selector == MACRO:
            if walk.words >= {"gin", scope}:
                yield f"%{scope}"
        elif (
            origin is Origin.LIBRARY
            or selector in walk.mentioned
            or entry.name in walk.words
            or (origin is Origin.USER and (reflects or imports_later))
        ):
            yield selector
