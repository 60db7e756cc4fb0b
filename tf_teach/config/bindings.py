"""Which bindings have had an effect."""

from __future__ import annotations

import gin


def superseded(owner: object, name: str, *, by: str) -> None:
    """Says that a constructor ignores its parameter `name`, because `by` is set.

    Call it from the constructor, with `self` as the owner. The parameter then leaves `config.gin`
    and the run's identity, and a user's binding of it is an error.
    """
    for kind in type(owner).__mro__:
        if configurable := gin.config._INVERSE_REGISTRY.get(kind):
            key = gin.current_scope_str(), configurable.selector
            used = gin.config._OPERATIVE_CONFIG.get(key, {})
            # If Python code passed `by`, other instances may still use the binding of `name`.
            if used.get(by) is not None:
                used.pop(name, None)
