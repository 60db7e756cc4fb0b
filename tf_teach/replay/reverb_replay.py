"""Replay from a Reverb server that lives as long as the run, and that only the run can reach."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import gin
import numpy as np

from tf_teach import stack
from tf_teach.config import checks
from tf_teach.errors import ReplayError
from tf_teach.replay.interface import Replay
from tf_teach.replay.rings import FileRing

if TYPE_CHECKING:
    from tf_teach.replay.client import Request

_MOST_SAMPLES_AHEAD, _MOST_BYTES_AHEAD = 16, 2**24
_MOST_FRESH_SHARE = 0.125
_LEAD = 0.5  # A request is made when this share of the last one's samples is still unused.


@dataclasses.dataclass
class _Prefetch:
    """Samples of `count` rows each that were asked for early, when their table had `size` rows.

    Attributes:
        left: How many are still unused.
        fresh: The rows added since.
    """

    request: Request
    count: int
    size: int
    left: int
    fresh: list[np.ndarray] = dataclasses.field(default_factory=list)


@gin.configurable
class ReverbReplay(Replay):
    """A request costs Reverb as much as several updates, so one fetches a table's next few samples.

    Rows added meanwhile take their fair share of each sample's places, so the draw stays uniform,
    and go to the server before the next request. The one difference is that a full table's oldest
    rows can be drawn for a little longer: up to an eighth of its capacity.

    Reverb writes its own checkpoints at about 30 MB/s, and can't list a table. So each row is
    also written to a temporary file, which only checkpoints read.
    """

    _rings: dict[str, FileRing]

    def __init__(self, deadline_seconds: float = 60.0) -> None:
        stack.require_reverb("ReverbReplay")
        checks.positive(self, deadline_seconds=deadline_seconds)
        self._deadline = deadline_seconds

    def add(self, name: str, rows: np.ndarray) -> None:
        self._rings[name].add(rows)
        self._added_since_sample[name] += len(rows)
        if not (queue := self._prefetched[name]):
            self._client.add(name, rows)
            return
        for prefetch in queue:
            prefetch.fresh.append(rows)
        if sum(map(len, queue[0].fresh)) > _MOST_FRESH_SHARE * self._rings[name].capacity:
            self._catch_up(name)

    def sample(self, name: str, count: int, width: int) -> np.ndarray:
        self._rings[name].check_not_empty()
        queue = self._prefetched[name]
        if queue and queue[0].count == count:
            prefetch = queue[0]
            prefetch.left -= 1
            start = prefetch.left * count
            rows = self._client.wait(name, prefetch.request)[start : start + count]
            fresh = np.concatenate([rows[:0], *prefetch.fresh])
            places = self._generator.integers(-prefetch.size, len(fresh), size=count)
            rows[places >= 0] = fresh[places[places >= 0]]
        else:
            self._catch_up(name)
            rows = self._client.wait(name, self._client.ask_for(name, count))
        self._prefetch(name, count, width)
        return rows

    def clear(self, name: str) -> None:
        super().clear(name)
        self._prefetched[name].clear()
        self._client.clear(name)

    def close(self) -> None:
        # Reverb crashes if its server stops under a sample from the same process.
        with contextlib.suppress(ReplayError):
            self._client.flush()
        self._client.close()
        self.server.stop()
        for ring in self._rings.values():
            ring.close()

    def _create(self, capacities: Mapping[str, int], seed: int) -> None:
        from tf_teach.replay import server  # It imports Reverb, which may not be installed.

        self.server, self._client = server.start_private(capacities, self._deadline)
        self._rings = {name: FileRing(name, capacity) for name, capacity in capacities.items()}
        self._prefetched: dict[str, list[_Prefetch]] = {name: [] for name in capacities}
        self._added_since_sample: collections.Counter[str] = collections.Counter()
        self._generator, self.repeatable = np.random.default_rng(seed), False

    def _prefetch(self, name: str, count: int, width: int) -> None:
        """Replaces samples that are running out, early enough that the learner need not wait."""
        ring, queue = self._rings[name], self._prefetched[name]
        # A request for n samples is made _LEAD * n samples early, so it serves until
        # (1 + _LEAD) * n samples later. The rows added in that time must fit in the fresh share.
        rounds = _MOST_FRESH_SHARE * ring.capacity // self._added_since_sample.pop(name, 1)
        fitting = (rounds + _LEAD) / (1 + _LEAD)
        samples = int(
            min(fitting, _MOST_SAMPLES_AHEAD, max(_MOST_BYTES_AHEAD / (count * width), 1))
        )
        if not samples:
            self._catch_up(name)
        elif sum(prefetch.left for prefetch in queue) <= _LEAD * samples:
            self._send_fresh(name)
            request = self._client.ask_for(name, samples * count)
            queue.append(_Prefetch(request, count, ring.size, samples))
        queue[:] = [prefetch for prefetch in queue if prefetch.left]

    def _catch_up(self, name: str) -> None:
        """Drops what was prefetched, and sends the server the rows that it lacks."""
        self._send_fresh(name)
        self._prefetched[name].clear()

    def _send_fresh(self, name: str) -> None:
        """Sends the rows added since the newest request. The server has all earlier ones."""
        if (queue := self._prefetched[name]) and queue[-1].fresh:
            self._client.add(name, np.concatenate(queue[-1].fresh))
