"""What a run folder says about the run in it. Imports nothing heavy, for reports and sweeps."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from tf_teach.config import migration
from tf_teach.errors import RunFolderError
from tf_teach.runs import folder
from tf_teach.runs.atomic import write_json
from tf_teach.runs.dependencies import files


@dataclasses.dataclass
class Record:
    """The content of `settings.json`.

    Attributes:
        settings: As they were stored. While an extension is unfinished, with the earlier budget.
        shipped: The shipped configs and defaults that the run began with.
        extending_to: The budget of an unfinished extension, whose checkpoints are the current ones.
        exports: The versions, such as `team/1`, that belong to finished runs; None if unknown.
        format_version: The format that it was read in.
    """

    settings: migration.Settings
    shipped: migration.Shipped
    extending_to: int | None = None
    exports: list[str] | None = None
    format_version: int = folder.FORMAT_VERSION

    @classmethod
    def read(cls, root: Path) -> Record:
        path = root / "settings.json"
        content = folder.read_json(path)
        try:
            if content["format_version"] == 1:
                stored = migration.without_modules(content["settings"])
                return cls(stored, migration.Shipped.in_format_1(), format_version=1)
            stored, shipped = {**content["settings"]}, content.get("shipped", {})
            extending_to, exports = content.get("extending_to"), content.get("exports")
            return cls(stored, migration.Shipped(**shipped), extending_to, exports)
        except (KeyError, TypeError, AttributeError) as error:
            raise RunFolderError(f"{path} is damaged: {error!r}.") from error

    def write(self, root: Path) -> None:
        write_json(root / "settings.json", dataclasses.asdict(self))


def settings(root: Path) -> migration.Settings:
    """A run's settings in today's terms, so that those of old and new runs can be compared."""
    stored = Record.read(root)
    return migration.migrated(migration.with_unrecorded_defaults(stored.settings, stored.shipped))


def fingerprint(root: Path) -> dict[str, str | None]:
    """Digests of the user's code and data that a run depended on, by name; empty if unknown.

    None stands for something that the run itself changes.
    """
    path = root / "fingerprint.json"
    parts = folder.read_json(path).get("parts") if path.exists() else {}
    if not isinstance(parts, dict):
        raise RunFolderError(f"{path} is damaged: it has no 'parts'.")
    return parts


def conflicts(first: Mapping[str, str | None], second: Mapping[str, str | None]) -> list[str]:
    """The names of what differs between two fingerprints.

    Runs of the same code need not have seen the same parts: one may never have opened a data file
    that another did. So only the parts that both have are compared.
    """
    return sorted(name for name, x in first.items() if x and second.get(name) not in (None, x))


def files_unchanged(root: Path) -> bool:
    """Whether a run's source and data files show, by themselves, that nothing has changed."""
    path = root / "fingerprint.json"
    if not path.exists():
        return True
    parts, paths = fingerprint(root), folder.read_json(path).get("paths")
    return paths is not None and all(files.digest(Path(x)) == parts[n] for n, x in paths.items())
