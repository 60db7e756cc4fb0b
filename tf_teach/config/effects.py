"""Refuses a user's binding that changes nothing, and names the nearest that would."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Collection, Sequence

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
    used = [(*key, parameter) for key, values in operative.built.items() for parameter in values]
    referred = {x.config_key for binding in config for x in bindings.references(binding.value)}
    scopes = {scope for scope, selector in (*referred, *operative.built) if selector != MACRO}
    known = {"", *words, *(part for scope in scopes for part in scope.split("/"))}
    ends = {binding.source: index + 1 for index, binding in enumerate(config)}
    for binding in config:
        if not binding.where:
            continue
        scope, selector, parameter = binding[:3]
        so_far = {x[:3]: x for x in config[: ends[binding.source]]}
        # The keys that it would set, if nothing hid it.
        alone = {binding[:3]: binding}
        reached = [key for key in used if bindings.winner(alone, key)]
        rivals = [bindings.winner(so_far, key) for key in reached]
        if any(rival and rival.scope == scope for rival in rivals):
            continue
        if selector == MACRO:
            overridden = (scope, MACRO) in referred and any(
                any(bindings.references(so_far[x[:3]].value))
                for x in config[ends[binding.source] :]
                if x[:3] in so_far
            )
            if not (overridden or f"%{scope}" in called_later):
                _refuse(binding, "nothing uses it", [x for x in used if x[1] == MACRO], operative)
            continue
        if selector in called_later and known.issuperset(scope.split("/")):
            continue
        if reached:
            _refuse(binding, "a scoped binding wins wherever it applies", reached, operative)
        calls = [(*key, parameter) for key in operative.built]
        calls = [key for key in calls if bindings.winner(alone, key)]
        for key in calls:
            if by := bindings.superseding(key):
                replacement = (*key[:2], by)
                if not (setting := bindings.winner(so_far, replacement)) or setting.value is None:
                    break
                _refuse(binding, f"{by} is set, and replaces it", [replacement], operative)
        else:
            if calls:
                _refuse(binding, "the code that calls it passes that argument", [], operative)
            swapped = any(_swaps_a_part(x, so_far) for x in config[ends[binding.source] :])
            if not (swapped and known.issuperset(scope.split("/"))):
                name = operative.name(binding[:3]).rpartition(".")[0]
                nearby = [x for x in used if x[1:] == (selector, parameter)]
                nearby = nearby or [x for x in used if x[2] == parameter] or used
                _refuse(binding, f"this config builds no {name}", nearby, operative)


def _swaps_a_part(later: Binding, so_far: dict[Key, Binding]) -> bool:
    """Whether it replaces a reference to a configurable, or a default that is one."""
    if earlier := bindings.winner(so_far, later[:3]):
        return any(x.config_key[1] != MACRO for x in bindings.references(earlier.value))
    parameters = inspect.signature(gin.config._REGISTRY[later.selector].wrapped).parameters
    default = getattr(parameters.get(later.parameter), "default", None)
    return callable(default) and default is not inspect.Parameter.empty


def _refuse(binding: Binding, why: str, candidates: Sequence[Key], operative: Operative) -> None:
    name = operative.name(binding[:3])
    names = sorted({operative.name(key) for key in candidates})
    nearest = difflib.get_close_matches(name, names, n=max(len(names), 1), cutoff=0)
    # Where a binding is hidden, each scope that hides it is as likely to be the one meant.
    shown = " or ".join(f"'{x}'" for x in nearest[: None if "scoped" in why else 1])
    hint = f" Did you mean {shown}?" if shown else ""
    raise ConfigError(f"{binding.where}: {name} has no effect: {why}.{hint}")
