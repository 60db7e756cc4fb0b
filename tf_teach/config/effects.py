"""Refuses a user's binding that changes nothing, and names the nearest that would."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Collection, Sequence
from typing import NamedTuple

import gin

from tf_teach.config import bindings
from tf_teach.config.bindings import MACRO, Binding, Key
from tf_teach.config.operative import Operative
from tf_teach.errors import ConfigError


def check(
    config: Sequence[Binding], operative: Operative, called_later: Collection[str], words: set[str]
) -> None:
    """Raises for the first binding by the user that has no effect on what was built.

    A later file, or `--gin_param`, may override or switch off what an earlier file set up. So each
    binding is judged against those up to the end of its own file.

    Args:
        config: The bindings, in order.
        operative: What was built.
        called_later: As for `Operative`.
        words: Those in the user's code, where it may name scopes of its own.
    """
    referred = {x.config_key for binding in config for x in bindings.references(binding.value)}
    scopes = {scope for scope, selector in (*referred, *operative.built) if selector != MACRO}
    known = {"", *words, *(part for scope in scopes for part in scope.split("/"))}
    ends = {binding.source: index + 1 for index, binding in enumerate(config)}
    start = next((i for i, x in enumerate(config) if x[1:3] == (bindings.TRAIN, "experiment")), 0)
    for index, binding in enumerate(config):
        if not binding.where:
            continue
        # What comes before a shipped config is not overridden on purpose, but by mistake.
        too_early = index < start and not config[start].where
        end = len(config) if too_early else ends[binding.source]
        so_far = {x[:3]: x for x in config[:end]}
        last = so_far[binding[:3]]
        fault: _Fault | None
        if too_early and not last.where and last.value != binding.value:
            fault = _Fault(f"{last.source} comes after it, and sets it again")
        elif binding.selector == MACRO:
            replaced = [so_far[x[:3]].value for x in config[end:] if x[:3] in so_far]
            overridden = binding[:2] in referred and any(bindings.references(replaced))
            in_use = binding[:2] in operative.built or f"%{binding.scope}" in called_later
            macros = [(name, MACRO, "value") for name, kind in operative.built if kind == MACRO]
            fault = None if in_use or overridden else _Fault("nothing uses it", macros)
        elif not known.issuperset(binding.scope.split("/")):
            fault = _never_built(binding, operative)
        elif binding.selector in called_later:
            fault = None
        elif calls := [x for x in operative.built if _applies(binding, x)]:
            fault = _ignored(binding, calls, so_far, operative)
        else:
            swapped = any(_swaps_a_part(x, so_far) for x in config[end:])
            fault = None if swapped else _never_built(binding, operative)
        if fault:
            raise ConfigError(_message(binding, fault, operative))


class _Fault(NamedTuple):
    """Why a binding has no effect, what would have one, and how many of those to offer."""

    reason: str
    candidates: Sequence[Key] = ()
    offered: int = 1


def _applies(binding: Binding, call: tuple[str, str]) -> bool:
    return bindings.winner({binding[:3]: binding}, (*call, binding.parameter)) is not None


def _never_built(binding: Binding, operative: Operative) -> _Fault:
    used = [(*key, parameter) for key, values in operative.built.items() for parameter in values]
    namesakes = [x for x in used if x[2] == binding.parameter]
    nearby = [x for x in namesakes if x[1] == binding.selector] or namesakes or used
    return _Fault(f"this config builds no {operative.name(binding[:3]).rpartition('.')[0]}", nearby)


def _ignored(
    binding: Binding,
    calls: Sequence[tuple[str, str]],
    so_far: dict[Key, Binding],
    operative: Operative,
) -> _Fault | None:
    """None if any of the calls takes the binding's value."""
    hiding, fault = [], _Fault("the code that calls it passes that argument")
    for call in calls:
        key = (*call, binding.parameter)
        rival = bindings.winner(so_far, key)
        if by := bindings.superseding(key):
            replacement = bindings.winner(so_far, (*call, by))
            if replacement and replacement.value is not None:
                fault = _Fault(f"{by} is set, and replaces it", [(*call, by)])
                continue
        elif binding.parameter not in operative.built[call]:
            continue
        if rival and rival.scope == binding.scope:
            return None
        hiding.append(key)
    if hiding:
        return _Fault("a scoped binding wins wherever it applies", hiding, len(hiding))
    return fault


def _swaps_a_part(later: Binding, so_far: dict[Key, Binding]) -> bool:
    """Whether it replaces a reference to a configurable, or a default that is one."""
    if earlier := bindings.winner(so_far, later[:3]):
        return any(x.config_key[1] != MACRO for x in bindings.references(earlier.value))
    parameters = inspect.signature(gin.config._REGISTRY[later.selector].wrapped).parameters
    default = getattr(parameters.get(later.parameter), "default", None)
    return callable(default) and default is not inspect.Parameter.empty


def _message(binding: Binding, fault: _Fault, operative: Operative) -> str:
    name, names = operative.name(binding[:3]), set(map(operative.name, fault.candidates))
    nearest = difflib.get_close_matches(name, names, fault.offered, cutoff=0)
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    return f"{binding.where}: {name} has no effect: {fault.reason}.{hint}"
