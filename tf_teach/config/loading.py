"""Loads gin configs, and turns gin's errors into one line each."""

from __future__ import annotations

import contextlib
import inspect
import io
import re
import sys
import tokenize
from collections.abc import Iterable, Iterator
from pathlib import Path

import gin

from tf_teach.config import files as config_files
from tf_teach.config.checks import suggestion
from tf_teach.errors import ConfigError


def load(files: Iterable[str | Path], bindings: Iterable[str] = ()) -> None:
    """Replaces gin's configuration with the files', then the bindings'."""
    gin.clear_config()
    for name in files:
        for path, text in config_files.read(config_files.find(name)):
            if not path.is_relative_to(config_files.SHIPPED):
                # A gin file may name a module that lies beside it.
                sys.path += {str(path.parent)} - set(sys.path)
            _parse(text, str(path))
    for binding in bindings:
        _parse(binding, f"--gin_param={binding!r}")


def operative() -> tuple[str, dict[str, str]]:
    """The settings of everything built so far, defaults included: as a gin file, and by name."""
    for key in list(gin.config._OPERATIVE_CONFIG):
        # TF-Agents registers its own classes with gin; their defaults are not our settings.
        if key[1].startswith("tf_agents.") and not gin.get_bindings(key[1]):
            del gin.config._OPERATIVE_CONFIG[key]
    text = gin.operative_config_str(max_line_length=100)
    unwrapped = re.sub(r"( \\)?\n +", " ", text)
    return text, dict(re.findall(r"^([\w./]+) = (.*)$", unwrapped, re.MULTILINE))


@contextlib.contextmanager
def one_line_errors(where: str = "") -> Iterator[None]:
    """Raises what goes wrong in parsing or building a config as a `ConfigError`."""
    try:
        yield
    except (
        ValueError,
        TypeError,
        SyntaxError,
        ImportError,
        RuntimeError,
        tokenize.TokenError,
    ) as error:
        cause = error.msg if isinstance(error, SyntaxError) else str(error)
        cause = cause.strip().partition("\n")[0] or type(error).__name__
        if cause.startswith("macro()") and (macro := re.search(r"in scope '(.+)'", str(error))):
            cause = f"The macro %{macro[1]} is used and never set."
        found = re.search(r"line (\d+)", str(error))
        line = getattr(error, "lineno", None) or (found and found[1])
        if where and line and not where.startswith("--"):
            where += f", line {line}"
        raise ConfigError(f"{where}{': ' if where else ''}{cause}{_nearest(cause)}") from error


def _parse(text: str, where: str) -> None:
    with one_line_errors(where):
        gin.parse_config(io.StringIO(text))


def _nearest(cause: str) -> str:
    registry = dict(gin.config._REGISTRY.items())
    if unknown := re.search(r"No configurable matching (?:reference )?'@?(?:.*/)?([\w.]+)", cause):
        return suggestion(unknown[1], {entry.name for entry in registry.values()})
    if unknown := re.search(r"Configurable '(.+)' doesn't have a parameter named '(.+)'", cause):
        target = gin.config._REGISTRY.get_match(unknown[1]).wrapped
        return suggestion(unknown[2], inspect.signature(target).parameters)
    return ""
