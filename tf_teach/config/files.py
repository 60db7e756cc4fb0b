"""Finds gin files. Imports nothing heavy, so that `--help` and a wrong name answer at once."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tf_teach.config.checks import suggestion
from tf_teach.errors import ConfigError

SHIPPED = (Path(__file__).parents[2] / "gin_configs/__init__.py").resolve().parent
_INCLUDE = re.compile(r"""^include\s*(['"])(.+?)\1[ \t]*(?:#.*)?$""", re.MULTILINE)


def shipped() -> dict[str, str]:
    """Each shipped config's name and the comment on its first line."""
    return {
        path.name: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        for path in sorted(SHIPPED.glob("*.gin"))
    }


class Piece(NamedTuple):
    """The part of a gin file before, between or after its includes, at its own line numbers."""

    path: Path
    text: str
    is_first: bool


def find(name: str | Path, including: Path | None = None, stored: Container[Path] = ()) -> Path:
    """Looks beside the including file, then in the working folder, then among the shipped ones."""
    folders = [*([including.parent] if including else []), Path(), SHIPPED]
    for folder in folders:
        if (path := folder / Path(name).expanduser()).is_file() or path in stored:
            return path.resolve()
    nearby = [path.name for folder in folders for path in (folder / name).parent.glob("*.gin")]
    source = f", which {including} includes" if including else ""
    raise ConfigError(f"No gin file '{name}'{source}.{suggestion(Path(name).name, nearby)}")


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"Can't read {path} as UTF-8 text: {error}") from error


def read(
    path: Path, stored: Mapping[Path, str] | None = None, parents: tuple[Path, ...] = ()
) -> Iterator[Piece]:
    """The pieces of a file and of those it includes, in order. `stored` texts replace files.

    Gin's own reader looks neither beside the including file nor past a byte order mark.
    """
    if path in parents:
        raise ConfigError(f"{path} includes itself, by way of {parents[-1]}.")
    stored = stored or {}
    text, start = stored[path] if path in stored else text_of(path), 0
    for include in [*_INCLUDE.finditer(text), None]:
        end = include.start() if include else None
        yield Piece(path, "\n" * text.count("\n", 0, start) + text[start:end], start == 0)
        if include:
            yield from read(find(include[2], path, stored), stored, (*parents, path))
            start = include.end()
