"""Replay from a Reverb server that lives as long as the run."""

from __future__ import annotations

import collections
import dataclasses
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import gin
import numpy as np

from tf_teach.config import checks
from tf_teach.replay import server
from tf_teach.replay.client import Request, ReverbClient
from tf_teach.replay.interface import Replay

_MOST_SAMPLES_AHEAD, _MOST_BYTES_AHEAD = 16, 2**24
_MOST_FRESH_SHARE = 0.125
_LEAD = 0.5  # A request is made when this share of the last one's samples is still unused.


@dataclasses.dataclass
class _Ahead:
    """Samples that were asked for early, when their table had `size` rows.

    Attributes:
        left: How many are still unused.
        fresh: The rows added since.
    """

    request: Request
    shape: tuple[int, int]
    size: int
    left: int
    fresh: list[np.ndarray] = dataclasses.field(default_factory=list)


@gin.configurable
class ReverbReplay(Replay):
    """A request costs Reverb as much as several updates, so one fetches a table's next few samples.

    Rows added meanwhile take their fair share of each sample's places, so the draw stays uniform,
    and go to the server before the next request. The one difference is that a full table's oldest
    rows linger for that long: up to an eighth of its capacity.
    """

    def __init__(self, deadline_seconds: float = 60.0) -> None:
        checks.positive(self, deadline_seconds=deadline_seconds)
        self._deadline = deadline_seconds

    def open(self, capacities: Mapping[str, int], seed: int, saved: Path | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="tf_teach-reverb-")
        tables = [server.uniform_table(*table) for table in capacities.items()]
        self.server = server.start(tables, Path(self._scratch.name), saved)
        self._client = ReverbClient(f"{server.LOOPBACK}:{self.server.port}", self._deadline)
        self._capacities, self._sizes = capacities, self._client.sizes("', '".join(capacities))
        self._ahead: dict[str, list[_Ahead]] = {name: [] for name in capacities}
        self._added_since_sample: collections.Counter[str] = collections.Counter()
        self._generator = np.random.default_rng(seed)

    def add(self, name: str, rows: np.ndarray) -> None:
        self._sizes[name] = min(self._sizes[name] + len(rows), self._capacities[name])
        self._added_since_sample[name] += len(rows)
        if not (queue := self._ahead[name]):
            self._client.add(name, rows)
            return
        for ahead in queue:
            ahead.fresh.append(rows)
        if sum(map(len, queue[0].fresh)) > _MOST_FRESH_SHARE * self._capacities[name]:
            self._catch_up(name)

    def sample(self, name: str, count: int, width: int) -> np.ndarray:
        queue = self._ahead[name]
        if queue and queue[0].shape == (count, width):
            ahead = queue[0]
            ahead.left -= 1
            rows = self._client.wait(name, ahead.request).reshape(-1, count, width)[ahead.left]
            fresh = np.concatenate([rows[:0], *ahead.fresh])
            places = self._generator.integers(-ahead.size, len(fresh), size=count)
            rows[places >= 0] = fresh[places[places >= 0]]
        else:
            self._catch_up(name)
            rows = self._client.sample(name, count, width)
        self._ask_ahead(name, count, width)
        return rows

    def clear(self, name: str) -> None:
        self._ahead[name].clear()
        self._sizes[name] = 0
        self._client.clear(name)

    def size(self, name: str) -> int:
        self._catch_up(name)
        return self._client.size(name)

    def save(self, directory: Path) -> None:
        for name in self._capacities:
            self._catch_up(name)
        shutil.move(self._client.checkpoint(), directory)

    def close(self) -> None:
        # Reverb crashes if its server stops under a sample from the same process.
        self._client.submit(lambda: None).wait(self._deadline)
        self._client.close()
        self.server.stop()
        self._scratch.cleanup()

    def _ask_ahead(self, name: str, count: int, width: int) -> None:
        """Replaces samples that are running out, early enough that the learner need not wait."""
        queue, added = self._ahead[name], self._added_since_sample.pop(name, 1)
        # The most samples whose lead, rounded down, and use both fit in the lingering allowed.
        room = (_MOST_FRESH_SHARE * self._capacities[name] // added + _LEAD) / (1 + _LEAD)
        samples = int(
            min(room, _MOST_SAMPLES_AHEAD, max(_MOST_BYTES_AHEAD / (4 * count * width), 1))
        )
        if not samples:
            self._catch_up(name)
        elif sum(ahead.left for ahead in queue) <= _LEAD * samples:
            self._send_fresh(name)
            request = self._client.ask_for(name, samples * count, width)
            queue.append(_Ahead(request, (count, width), self._sizes[name], samples))
        queue[:] = [ahead for ahead in queue if ahead.left]

    def _catch_up(self, name: str) -> None:
        """Drops what was fetched ahead, and sends the server the rows that it lacks."""
        self._send_fresh(name)
        self._ahead[name].clear()

    def _send_fresh(self, name: str) -> None:
        """The server has every row from before the newest request."""
        if (queue := self._ahead[name]) and queue[-1].fresh:
            self._client.add(name, np.concatenate(queue[-1].fresh))
