"""Seeded replay with no server, for runs that must repeat bit for bit."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

import gin
import numpy as np

from tf_teach.replay.interface import Replay
from tf_teach.replay.rings import ArrayRing


@gin.configurable
class InProcessReplay(Replay):
    """A draw depends only on the seed, the table's name and its history since the last `clear`."""

    _rings: dict[str, ArrayRing]

    def add(self, name: str, rows: np.ndarray) -> None:
        self._rings[name].add(rows)

    def sample(self, name: str, count: int, width: int) -> np.ndarray:
        ring = self._rings[name]
        generator = np.random.default_rng([self._seed, zlib.crc32(name.encode()), ring.draws])
        return ring.draw(generator, count)

    def _create(self, capacities: Mapping[str, int], seed: int) -> None:
        self._seed, self.repeatable = seed, True
        self._rings = {name: ArrayRing(name, capacity) for name, capacity in capacities.items()}
