"""Ring buffers of rows, in memory or in a file."""

from __future__ import annotations

import abc
import tempfile
from collections.abc import Iterator

import numpy as np

from tf_teach.errors import ReplayError

_BLOCK_BYTES = 2**23


def rows_per_block(row_bytes: int) -> int:
    """A table is saved, loaded and converted a block at a time, so it is never copied whole."""
    return max(_BLOCK_BYTES // row_bytes, 1)


class Ring(abc.ABC):
    """The last `capacity` rows of one table.

    Attributes:
        size: How many rows it holds.
        oldest: The slot of the oldest.
        draws: How many seeded samples it has given.
    """

    def __init__(self, name: str, capacity: int) -> None:
        self.name, self.capacity, self._width = name, capacity, 0
        self.clear()

    def clear(self) -> None:
        self.size = self.oldest = self.draws = 0

    def add(self, rows: np.ndarray) -> None:
        if self.size and rows.shape[1] != self._width:
            raise ReplayError(f"The items in table '{self.name}' have another layout.")
        self._width = rows.shape[1]
        for done, slot, count in self._spans(self.oldest + self.size, len(rows)):
            self._write(slot, rows[done : done + count])
        evicted = max(self.size + len(rows) - self.capacity, 0)
        self.oldest = (self.oldest + evicted) % self.capacity
        self.size += len(rows) - evicted

    def blocks(self) -> Iterator[np.ndarray]:
        """Every row, oldest first."""
        for _, slot, count in self._spans(self.oldest, self.size):
            yield self._read(slot, count)

    def check_not_empty(self) -> None:
        if not self.size:
            raise ReplayError(f"Replay table '{self.name}' is empty.")

    def _spans(self, first: int, total: int) -> Iterator[tuple[int, int, int]]:
        """Cuts `total` slots into blocks that don't wrap: (rows before, first slot, rows)."""
        done = 0
        while done < total:
            slot = (first + done) % self.capacity
            count = min(total - done, self.capacity - slot, rows_per_block(self._width))
            yield done, slot, count
            done += count

    @abc.abstractmethod
    def _write(self, slot: int, rows: np.ndarray) -> None: ...

    @abc.abstractmethod
    def _read(self, slot: int, count: int) -> np.ndarray: ...


class ArrayRing(Ring):
    """In memory, which is taken up only as the ring fills."""

    _rows = np.zeros((0, 0), np.uint8)

    def draw(self, generator: np.random.Generator, count: int) -> np.ndarray:
        self.check_not_empty()
        self.draws += 1
        # The slots in use needn't start at 0. If they do, or all are in use, a pick is its slot.
        ages = (generator.integers(self.size, size=count) - self.oldest) % self.size
        return self._rows[(self.oldest + ages) % self.capacity]

    def _write(self, slot: int, rows: np.ndarray) -> None:
        if self._rows.shape[1] != self._width:
            self._rows = np.zeros((self.capacity, self._width), np.uint8)
        self._rows[slot : slot + len(rows)] = rows

    def _read(self, slot: int, count: int) -> np.ndarray:
        return self._rows[slot : slot + count]


class FileRing(Ring):
    """In a temporary file with no name: no one else can open it, and it ends with the process."""

    def __init__(self, name: str, capacity: int) -> None:
        super().__init__(name, capacity)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def close(self) -> None:
        self._file.raw.close()  # Unlike the buffer's `close`, it doesn't retry a failed write.

    def _write(self, slot: int, rows: np.ndarray) -> None:
        try:
            self._file.seek(slot * self._width)
            self._file.write(np.ascontiguousarray(rows).data)
            self._file.flush()
        except OSError as error:
            raise ReplayError(
                f"Can't keep a copy of replay table '{self.name}' in {tempfile.gettempdir()}: "
                f"{error.strerror}. Make room there, or set TMPDIR to another folder, then run "
                "the same command to continue."
            ) from error

    def _read(self, slot: int, count: int) -> np.ndarray:
        self._file.seek(slot * self._width)
        return np.frombuffer(self._file.read(count * self._width), np.uint8).reshape(count, -1)
