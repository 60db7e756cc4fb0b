"""Checks for constructor arguments, whose errors name the gin parameter.

Each takes the object being built, or its name in gin, and then arguments by name:
`checks.count(self, cycles=cycles)`.
"""

from __future__ import annotations

import difflib
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any

from tf_teach.errors import ConfigError


def _check(wanted: str, accepts: Callable[[Any], bool]) -> Callable[..., None]:
    def check(owner: object, /, **values: Any) -> None:
        selector = owner if isinstance(owner, str) else type(owner).__name__
        for name, value in values.items():
            if not accepts(value):
                raise ConfigError(f"{selector}.{name} must be {wanted}, not {value!r}.")

    return check


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_whole(value: Any) -> bool:
    return _is_number(value) and isinstance(value, numbers.Integral)


number = _check("a finite number", _is_number)
positive = _check("a number above 0", lambda x: _is_number(x) and x > 0)
non_negative = _check("a number, 0 or more", lambda x: _is_number(x) and x >= 0)
fraction = _check("a number from 0 to 1", lambda x: _is_number(x) and 0 <= x <= 1)
count = _check("a whole number, 1 or more", lambda x: _is_whole(x) and x >= 1)
whole = _check("a whole number, 0 or more", lambda x: _is_whole(x) and x >= 0)
flag = _check("True or False", lambda x: isinstance(x, bool))
widths = _check(
    "a list of layer widths, such as (64, 64)",
    lambda x: isinstance(x, list | tuple) and all(_is_whole(n) and n >= 1 for n in x),
)


def optional(check: Callable[..., None]) -> Callable[..., None]:
    """One of the checks above, but it lets None pass."""
    return lambda owner, /, **values: check(
        owner, **{name: value for name, value in values.items() if value is not None}
    )


def fields(owner: object, check: Callable[..., None], *names: str) -> None:
    """Applies one of the checks above to attributes of `owner`."""
    check(owner, **{name: getattr(owner, name) for name in names})


def instance(owner: object, kind: type, /, **values: Any) -> None:
    _check(f"a {kind.__name__}, written @Name()", lambda x: isinstance(x, kind))(owner, **values)


def one_of(owner: object, choices: Iterable[Any], /, **values: Any) -> None:
    allowed = list(choices)
    _check(f"one of {', '.join(map(repr, allowed))}", lambda x: x in allowed)(owner, **values)


def as_count(name: str, value: Any) -> int:
    """A count that may be written as a float, such as 5e5."""
    if not (_is_number(value) and value >= 1 and value == int(value)):
        raise ConfigError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
