"""Writes Python values as gin bindings. Imports nothing heavy, for sweeps.

An object that gin has no syntax for, such as a function or an array, becomes a gin constant for the
length of one call. Gin doesn't copy a constant, and a run's fingerprint covers it.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

PREFIX = "from_python_"
"""Starts the name of each such constant."""

GinParams = Sequence[str] | Mapping[str, Any]
"""Bindings as text, or Python values by parameter."""


@dataclasses.dataclass
class Params:
    """Bindings that apply after a config's files.

    Attributes:
        lines: The bindings, as text.
        objects: The constants that they refer to, by name.
    """

    lines: list[str] = dataclasses.field(default_factory=list)
    objects: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, *sources: GinParams) -> Params:
        params = cls()
        for source in sources:
            if isinstance(source, Mapping):
                params.lines += [f"{name} = {params._text(x)}" for name, x in source.items()]
            else:
                params.lines += [source] if isinstance(source, str) else source
        return params

    def _text(self, value: Any) -> str:
        """A string that starts with @ or % is a gin reference, unless it is inside a container."""
        is_reference = isinstance(value, str) and value.startswith(("@", "%"))
        return value if is_reference else self._literal(value)

    def _literal(self, value: Any) -> str:
        if type(value) is dict:
            items = (f"{self._literal(key)}: {self._literal(x)}" for key, x in value.items())
            return f"{{{', '.join(items)}}}"
        if type(value) in (list, tuple):
            inside = "".join(f"{self._literal(x)}, " for x in value)
            return f"[{inside}]" if type(value) is list else f"({inside})"
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
            value = value.item()
        is_finite_float = type(value) is float and math.isfinite(value)
        if is_finite_float or type(value) in (str, bytes, int, bool, type(None)):
            return repr(value)
        name = PREFIX + _name_of(value)
        while self.objects.setdefault(name, value) is not value:
            name += "_"
        return f"%{name}"


def _name_of(value: Any) -> str:
    if isinstance(value, functools.partial):
        return _name_of(value.func)
    return re.sub(r"\W", "", str(getattr(value, "__name__", type(value).__name__)), flags=re.ASCII)
