"""Which bindings have had an effect."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import gin

from tf_teach.config import origins

TRAIN = "tf_teach.train"
MACRO = "gin.macro"
"""Gin keeps `NAME = x` as the parameter `value` of this configurable, in the scope `NAME`."""

Key = tuple[str, str, str]
"""A scope, a configurable's whole selector, and a parameter."""

_superseded: dict[Key, str] = {}


class Binding(NamedTuple):
    """One statement of a config.

    Attributes:
        source: Its file, or `--gin_param`.
        where: Its place, for messages. Empty if it need have no effect, as in a shipped file.
    """

    scope: str
    selector: str
    parameter: str
    value: Any
    source: str = ""
    where: str = ""


def superseded(owner: object, name: str, *, by: str) -> None:
    """Says that a constructor ignores its parameter `name`, because `by` is set.

    Call it from the constructor, with `self` as the owner. The parameter then leaves `config.gin`
    and the run's identity, and a user's binding of it is an error.
    """
    for kind in type(owner).__mro__:
        if configurable := gin.config._INVERSE_REGISTRY.get(kind):
            scope, selector = gin.current_scope_str(), configurable.selector
            used = gin.config._OPERATIVE_CONFIG.get((scope, selector), {})
            # If Python code passed `by`, other instances may still use the binding of `name`.
            if used.get(by) is not None:
                used.pop(name, None)
                _superseded[scope, selector, name] = by


def superseding(key: Key) -> str | None:
    """The parameter that has superseded this one, if any has."""
    return _superseded.get(key)


def forget_superseded() -> None:
    _superseded.clear()


def winner(bound: Mapping[Key, Binding], key: Key) -> Binding | None:
    """The binding that a call in this scope gets: the one with the longest prefix of the scope."""
    scopes = key[0].split("/")
    prefixes = ("/".join(scopes[:length]) for length in range(len(scopes), -1, -1))
    return next((bound[x, *key[1:]] for x in prefixes if (x, *key[1:]) in bound), None)


def references(value: Any) -> Iterator[Any]:
    """The `@` and `%` references in a bound value."""
    if isinstance(value, gin.config.ConfigurableReference):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from references(item)


def defaults(selector: str) -> dict[str, str]:
    """The defaults that are literals, if the configurable is tf_teach's own."""
    entry = gin.config._REGISTRY[selector]
    if origins.of(entry.wrapped) is not origins.Origin.OURS:
        return {}
    return {
        name: repr(parameter.default)
        for name, parameter in inspect.signature(entry.wrapped).parameters.items()
        if gin.config._is_literally_representable(parameter.default)
    }
