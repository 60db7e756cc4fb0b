"""Replay on disk: `tables.json`, which lists each table's blocks of rows, and a `.npy` for each.

A block is uint8, or float32 if its rows come from format 1 and have yet to be converted.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_teach.errors import ReplayError
from tf_teach.replay import version_1

FORMAT_VERSION = 2
_INDEX = "tables.json"


class SavedTable(NamedTuple):
    """A table's rows, oldest first, and the counters of its `Ring`."""

    blocks: Iterable[np.ndarray]
    oldest: int = 0
    draws: int = 0


class Snapshot(NamedTuple):
    """The tables of a `Replay`, and whether it was repeatable."""

    tables: dict[str, SavedTable]
    repeatable: bool


def write(directory: Path, snapshot: Snapshot) -> None:
    directory.mkdir(mode=0o700)
    tables, numbers = {}, itertools.count()
    for name, table in snapshot.tables.items():
        files = []
        for rows in table.blocks:
            files.append(f"{next(numbers):06d}.npy")
            with (directory / files[-1]).open("wb") as file:
                # `np.save` would report a full disk as a count of bytes, with no cause.
                header = np.lib.format.header_data_from_array_1_0(rows)
                np.lib.format.write_array_header_1_0(file, header)
                file.write(rows.data)
        tables[name] = {"blocks": files, "oldest": table.oldest, "draws": table.draws}
    index = {"format_version": FORMAT_VERSION, "repeatable": snapshot.repeatable, "tables": tables}
    (directory / _INDEX).write_text(json.dumps(index))


def read(directory: Path) -> Snapshot:
    """Reads either format. Blocks are loaded as they are asked for."""
    if version_1.is_reverb(directory):
        blocks = version_1.read_reverb(directory)
        return Snapshot({name: SavedTable(rows) for name, rows in blocks.items()}, False)
    if not (directory / _INDEX).exists():
        paths = directory.glob("*.npz")
        return Snapshot({path.stem: SavedTable(*version_1.read_npz(path)) for path in paths}, True)
    index = json.loads((directory / _INDEX).read_text())
    if (version := index["format_version"]) != FORMAT_VERSION:
        raise ReplayError(f"{directory} has replay format {version}; upgrade tf_teach.")
    tables = {
        name: SavedTable(
            (np.load(directory / file) for file in table["blocks"]), table["oldest"], table["draws"]
        )
        for name, table in index["tables"].items()
    }
    return Snapshot(tables, index["repeatable"])
