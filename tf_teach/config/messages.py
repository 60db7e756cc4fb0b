"""Turns what goes wrong in loading or building a config into one line."""

from __future__ import annotations

import contextlib
import inspect
import re
import tokenize
import traceback
from collections.abc import Iterator

import gin

from tf_teach.config import bindings, name_clashes, origins, python_values
from tf_teach.config.checks import suggestion
from tf_teach.errors import ConfigError

_GIN_RAISES = (
    AttributeError,
    ImportError,
    NameError,
    KeyError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
)


@contextlib.contextmanager
def one_line_errors(where: str = "") -> Iterator[None]:
    """Raises a `ConfigError` that names the gin file's line, and the line of the user's code."""
    try:
        yield
    except (Exception, SystemExit) as error:
        place = users_line(error)
        from_worker = "Traceback (most recent call last)" in str(error)
        if from_worker or not (place or isinstance(error, _GIN_RAISES)):
            raise
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        cause = cause.strip().partition("\n")[0]
        if cause.startswith("macro()") and (macro := re.search(r"in scope '(.+)'", str(error))):
            cause = _unset(macro[1])
        cause += _nearest(cause)
        if re.search("No module named|has no attribute|cannot import|No configurable", cause):
            cause += name_clashes.hint()
        if place:
            cause = f"{place}: {type(error).__name__}: {cause}"
        found = re.search(r"In bindings string line (\d+)", str(error))
        line = found[1] if found else not place and getattr(error, "lineno", None)
        if where and line and not where.startswith("--"):
            where += f", line {line}"
        message = f"{where}{': ' if where else ''}{cause or type(error).__name__}"
        raise ConfigError(message) from error


def users_line(error: BaseException) -> str:
    """The file and line at which the user's code raised an error or its cause, if it did."""
    # Gin replaces an error with one of a subclass, and keeps the original only as its context.
    replaced = error.__context__ if type(error.__context__) in type(error).__bases__ else None
    if (cause := error.__cause__ or replaced) and (place := users_line(cause)):
        return place
    if isinstance(error, SyntaxError) and str(error.filename).endswith(".py"):
        return f"{error.filename}, line {error.lineno}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if origins.of_namespace(frame.f_globals) is origins.Origin.USER:
            return f"{frame.f_code.co_filename}, line {line}"
    return ""


def _unset(macro: str) -> str:
    users = [
        f"{scope}/{selector.rpartition('.')[2]}.{parameter}".lstrip("/")
        for (scope, selector), values in gin.config._CONFIG.items()
        for parameter, value in values.items()
        if any(x.config_key == (macro, bindings.MACRO) for x in bindings.references(value))
    ]
    if not (users and macro.startswith(python_values.PREFIX)):
        return f"The macro %{macro} is used and never set."
    return (
        f"{users[0]} was given a Python object, {macro.removeprefix(python_values.PREFIX)}, which "
        f"config.gin can't hold. Give it again, with gin_params={{'{users[0]}': ...}}. A factory "
        "can also be named, as 'path/to/file.py:name'."
    )


def _nearest(cause: str) -> str:
    registry = gin.config._REGISTRY
    if unknown := re.search(r"No configurable matching (?:reference )?'@?(?:.*/)?([\w.]+)", cause):
        return suggestion(unknown[1], {entry.name for _, entry in registry.items()})
    if unknown := re.search(r"Configurable '(.+)' doesn't have a parameter named '(.+)'", cause):
        targets = [entry.wrapped for entry in registry.get_all_matches(unknown[1])]
        return suggestion(unknown[2], {x for f in targets for x in inspect.signature(f).parameters})
    return ""
