"""The settings of what was just built, as `config.gin` and by name."""

from __future__ import annotations

import collections
import copy
import pprint
import re
from collections.abc import Collection
from typing import Any

import gin

from tf_teach.config import bindings, origins
from tf_teach.config.bindings import MACRO, Key

_WIDTH = 100


class Operative:
    """Every parameter that building took from gin, and those bound for calls yet to come.

    Attributes:
        built: The parameters of what has been called, by scope and selector.
        values: Those and the others.
    """

    def __init__(self, called_later: Collection[str] = ()) -> None:
        """`called_later` has the selectors, and `%NAME` for macros, that training may call."""
        bound = gin.config._CONFIG
        used = {selector for _, selector in bound}
        # Libraries such as TF-Agents register with gin too. Their defaults are not our settings.
        self.built = {
            key: dict(values)
            for key, values in gin.config._OPERATIVE_CONFIG.items()
            if key[1] in used or not key[1].startswith("tf_agents.")
        }
        self.values = copy.copy(self.built)
        for (scope, selector), values in bound.items():
            if (f"%{scope}" if selector == MACRO else selector) in called_later:
                self.values[scope, selector] = values | self.built.get((scope, selector), {})
        selectors = {key[1] for key in self.values}
        selectors |= {x.config_key[1] for x in bindings.references(list(self.values.values()))}
        self._uses = collections.Counter(map(_short_name, selectors))

    def text(self) -> str:
        return gin.config._config_str(self.values, _WIDTH)

    def name(self, key: Key) -> str:
        """The same whatever else the process has registered, and wherever a class has moved."""
        scope, selector, parameter = key
        if selector == MACRO:
            return scope
        return f"{scope}/{self.configurable(selector)}.{parameter}".lstrip("/")

    def settings(self) -> dict[Key, str]:
        """The values that gin can write, each on one line."""
        return {
            (scope, selector, parameter): re.sub(
                r"\n +", " ", pprint.pformat(self._named(value), width=_WIDTH - 4)
            )
            for (scope, selector), values in sorted(self.values.items())
            for parameter, value in values.items()
            if _is_literal(value)
        }

    def configurable(self, selector: str) -> str:
        name = _short_name(selector)
        ours = origins.of(gin.config._REGISTRY[selector].wrapped) is origins.Origin.OURS
        return name if ours or self._uses[name] < 2 else selector

    def _named(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._named(key): self._named(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._named, value))
        if isinstance(value, gin.config.ConfigurableReference) and repr(value).startswith("@"):
            scoped = "/".join([*value.scopes, self.configurable(value.config_key[1])])
            return _Verbatim(f"@{scoped}{'()' * value.evaluate}")
        return value


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _short_name(selector: str) -> str:
    return ".".join(selector.split(".")[-1 - gin.config._REGISTRY[selector].is_method :])


def _is_literal(value: Any) -> bool:
    return any(bindings.references(value)) or gin.config._is_literally_representable(value)
