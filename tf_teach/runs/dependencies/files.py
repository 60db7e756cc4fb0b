"""Digests of files and folders, and a watch on those that the user's code opens."""

from __future__ import annotations

import ast
import dataclasses
import functools
import hashlib
import os
import sys
from pathlib import Path
from typing import Any

from tf_teach.config import origins

_NOT_DATA = ("/dev/", "/proc/", "/sys/")


def digest_of(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def digest(path: Path) -> str | None:
    """Changes with whatever a run could take from the path; None if that can't be read."""
    try:
        if not path.is_dir():
            return digest_of(ast.dump(source(path))) if path.suffix == ".py" else _content(path)
        if (members := model_files(path)) is not None:
            return digest_of([(x.name, _content(x)) for x in members])
        if origins.of_file(str(path)) is origins.Origin.USER:
            return digest_of(sorted(x.name for x in path.iterdir() if x.name != "__pycache__"))
        # An installed package. Its binaries can be large, and its metadata has their version.
        code = [(str(x.relative_to(path)), _content(x)) for x in sorted(path.rglob("*.py"))]
        return digest_of(code, sorted((x.name, x.stat().st_size) for x in path.rglob("*.so")))
    except (OSError, SyntaxError, ValueError):
        return None


def model_files(folder: Path) -> list[Path] | None:
    """What a run's folder or an export gives another run; None for any other folder."""
    is_run = (folder / "settings.json").is_file()
    numbered = (folder / "checkpoints" if is_run else folder).glob("[0-9]*")
    versions = [x for x in numbered if x.name.isdecimal()]
    newest = max(versions, key=lambda x: int(x.name), default=folder)
    if (newest / "saved_model.pb").is_file():
        return sorted(x for x in newest.rglob("*") if x.is_file())
    return sorted(x for x in newest.glob("*") if x.is_file()) if is_run and versions else None


def source(path: Path) -> ast.Module:
    """A module without its docstrings, or what it does only when run as a script."""
    tree = ast.parse(path.read_bytes())
    tree.body = [
        x
        for x in tree.body
        if not (isinstance(x, ast.If) and ast.unparse(x.test) == "__name__ == '__main__'")
        or x.orelse
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return tree


def _content(path: Path) -> str | None:
    if not path.is_file():  # Reading a pipe would take what the user's code is waiting for.
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@dataclasses.dataclass
class Opened:
    """What the user's code has opened in this process, by the paths that it gave.

    Attributes:
        read: Digests of files, and of folders that it listed, from before it read them.
        written: Absolute paths of files, and of their folders.
    """

    read: dict[str, str | None] = dataclasses.field(default_factory=dict)
    written: set[Path] = dataclasses.field(default_factory=set)

    def is_output(self, path: Path) -> bool:
        return path.absolute() in self.written

    def inputs(self) -> dict[str, str]:
        """What it has read, other than its own outputs and temporary files."""
        return {
            path: content
            for path, content in self.read.items()
            if content and Path(path).exists() and not self.is_output(Path(path))
        }


_opened: Opened | None = None


def watch() -> Opened:
    """Starts a new record, which grows until `stop_watching`."""
    global _opened
    _add_hook()
    _opened = Opened()
    return _opened


def watched() -> Opened:
    return _opened or Opened()


def stop_watching() -> None:
    global _opened
    _opened = None


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_audit)  # Python has no way to remove one.


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in {"open", "os.listdir", "os.scandir", "os.rename"} or not (opened := _opened):
        return
    given = arguments[event == "os.rename"]
    if not isinstance(given, str | bytes | os.PathLike):
        return
    name = os.fsdecode(given)
    writes = event == "os.rename" or (event == "open" and arguments[2] & os.O_ACCMODE)
    if (name in opened.read and not writes) or name.endswith(".py") or not _user_is_calling():
        return
    path = Path(name).absolute()
    if writes:
        opened.written |= {path, path.parent}
    elif not name.startswith(_NOT_DATA) and origins.of_file(str(path)) is origins.Origin.USER:
        opened.read[name] = digest(path)


def _user_is_calling() -> bool:
    """Whether the nearest caller that is not a library is the user's, and is not just importing."""
    frame: Any = sys._getframe(2)
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if (origin := origins.of_namespace(frame.f_globals)) is not origins.Origin.LIBRARY:
            return origin is origins.Origin.USER
        frame = frame.f_back
    return False
