"""The replay interface. A store holds rows of bytes; a table gives them shapes and dtypes."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tf_teach.errors import ReplayError
from tf_teach.replay import snapshots
from tf_teach.replay.rings import Ring


class Store(abc.ABC):
    """Named first-in first-out tables of rows, sampled uniformly with replacement."""

    @abc.abstractmethod
    def add(self, name: str, rows: np.ndarray) -> None:
        """Appends [B, width] uint8 rows."""

    @abc.abstractmethod
    def sample(self, name: str, count: int, width: int) -> np.ndarray:
        """Draws [count, width] from a table's rows."""

    @abc.abstractmethod
    def clear(self, name: str) -> None:
        """Empties a table. No later sample holds an earlier row."""

    @abc.abstractmethod
    def size(self, name: str) -> int:
        """The number of rows in a table."""

    @abc.abstractmethod
    def take_version_1(self, name: str) -> Iterator[np.ndarray]:
        """Hands over the float32 rows of a format 1 checkpoint, in blocks, oldest first."""


class Replay(Store):
    """A store that one run owns. Every kind writes, and reads, the same files.

    Attributes:
        repeatable: Whether every draw so far, before a resume too, followed from the seed.
    """

    repeatable: bool
    _rings: Mapping[str, Ring]

    def open(self, capacities: Mapping[str, int], seed: int, saved: Path | None = None) -> None:
        """Creates the tables, filled from a folder that `save` wrote if one is given."""
        self._version_1: dict[str, list[np.ndarray]] = {}
        self._create(capacities, seed)
        try:
            if saved:
                self._restore(saved)
        except BaseException:
            self.close()
            raise

    def save(self, directory: Path) -> None:
        """Writes every table into a new folder, which only its owner can read."""
        tables = {
            name: snapshots.SavedTable(self._blocks(name), ring.oldest, ring.draws)
            for name, ring in self._rings.items()
        }
        snapshots.write(directory, snapshots.Snapshot(tables, self.repeatable))

    def close(self) -> None:
        """Releases what `open` acquired."""

    def clear(self, name: str) -> None:
        self._rings[name].clear()
        self._version_1.pop(name, None)

    def size(self, name: str) -> int:
        return self._rings[name].size

    def take_version_1(self, name: str) -> Iterator[np.ndarray]:
        while blocks := self._version_1.get(name):
            yield blocks[0]
            del blocks[0]  # Only now, so that a conversion that fails loses nothing.

    @abc.abstractmethod
    def _create(self, capacities: Mapping[str, int], seed: int) -> None:
        """Sets `repeatable`, and makes an empty ring for each table."""

    def _restore(self, saved: Path) -> None:
        snapshot = snapshots.read(saved)
        self.repeatable &= snapshot.repeatable
        for name, table in snapshot.tables.items():
            if name not in self._rings:
                raise ReplayError(f"{saved} holds the table '{name}', which this run lacks.")
            self._rings[name].oldest, self._rings[name].draws = table.oldest, table.draws
            for rows in table.blocks:
                if rows.dtype == np.float32:
                    self._version_1.setdefault(name, []).append(rows)
                else:
                    self.add(name, rows)

    def _blocks(self, name: str) -> Iterator[np.ndarray]:
        yield from self._version_1.get(name, ())
        yield from self._rings[name].blocks()


class Table:
    """One of a store's tables, seen as items that are nests of arrays. It is cheap to make.

    An item should hold many steps: Reverb's cost is per item, almost whatever the size.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        layout: Any,
        from_version_1: Callable[[np.ndarray], Any] | None = None,
    ) -> None:
        """Makes the table, and converts any rows that it has from a format 1 checkpoint.

        Args:
            store: Holds the rows.
            name: Names the table in the store.
            layout: A nest of `tf.TensorSpec` that describes one item.
            from_version_1: Turns [count, width] float32 rows into a nest of items. It is needed
                only if the layout has changed since format 1.
        """
        self._store, self._name, self._layout = store, name, layout
        self._fields = [
            (spec.shape.as_list(), spec.shape.num_elements(), np.dtype(spec.dtype.as_numpy_dtype))
            for spec in tf.nest.flatten(layout)
        ]
        self._ends = np.cumsum([size * dtype.itemsize for _, size, dtype in self._fields])
        for rows in store.take_version_1(name):
            self.add((from_version_1 or self._split_floats)(rows))

    def add(self, items: Any) -> None:
        """Appends a nest of [B, ...] arrays or tensors."""
        arrays = [np.asarray(field) for field in tf.nest.flatten(items)]
        count = len(arrays[0])
        if [array.size for array in arrays] != [count * size for _, size, _ in self._fields]:
            raise ValueError(f"These items don't match the layout of table '{self._name}'.")
        columns = [
            np.ascontiguousarray(array, dtype).reshape(count, size).view(np.uint8)
            for array, (_, size, dtype) in zip(arrays, self._fields, strict=True)
        ]
        if count:
            self._store.add(self._name, np.concatenate(columns, axis=1))

    def sample(self, count: int) -> Any:
        """Draws a nest of [count, ...] arrays. Fetch a whole block of updates at once."""
        rows = self._store.sample(self._name, count, int(self._ends[-1]))
        fields = [
            column.copy().view(dtype).reshape(count, *shape)
            for column, (shape, _, dtype) in zip(
                self._split(rows, self._ends), self._fields, strict=True
            )
        ]
        return tf.nest.pack_sequence_as(self._layout, fields)

    def clear(self) -> None:
        self._store.clear(self._name)

    @property
    def size(self) -> int:
        return self._store.size(self._name)

    def _split_floats(self, rows: np.ndarray) -> list[np.ndarray]:
        return self._split(rows, np.cumsum([size for _, size, _ in self._fields]))

    def _split(self, rows: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
        if rows.shape[1] != ends[-1]:
            raise ReplayError(f"The items in table '{self._name}' have another layout.")
        return np.split(rows, ends[:-1], axis=1)
