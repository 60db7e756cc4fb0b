"""Calls to a Reverb server, each with a deadline."""

from __future__ import annotations

import collections
import functools
import multiprocessing.pool
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import reverb
import tensorflow as tf

from tf_teach.errors import ReplayError
from tf_teach.replay.interface import Store
from tf_teach.terminal import variables

Request = multiprocessing.pool.AsyncResult
_FAULTS = (RuntimeError, reverb.DeadlineExceededError, tf.errors.OpError)
_PAUSE_SECONDS = 0.2
_MOST_PENDING = 48  # From 50 unconfirmed items on, Reverb floods its log with warnings.
_MOST_BYTES_IN_FLIGHT = 2**25
_ROWS_TO_CONVERT_AT_ONCE = 64


def version_1_queue(name: str) -> str:
    """The server's queue of a table's format 1 rows, which only a client can convert."""
    return f"{name} (format 1)"


class ReverbClient(Store):
    """Every call goes, in order, through one thread and one connection. That gives each wait a
    deadline, which most of Reverb's calls lack, and lets the learner go on while a write is in
    flight. A call that fails is tried again until the deadline, so the server may restart.

    Attributes:
        while_waiting: Called now and then during a long wait. It may raise to end the wait.
        converts: Whether this client takes the server's format 1 rows. Only one may.
    """

    def __init__(self, address: str, deadline_seconds: float) -> None:
        self.address, self.deadline_seconds, self.converts = address, deadline_seconds, True
        self.while_waiting: Callable[[], None] = lambda: None
        self._writer: reverb.TrajectoryWriter | None = None
        self._thread, self._closed = multiprocessing.pool.ThreadPool(1), False
        self._writes: collections.deque[tuple[str, Request, int]] = collections.deque()
        self._last_sizes: dict[str, int] = {}
        self._last_progress = 0.0
        self._client = self.connect(reverb.Client)

    def connect(self, factory: Callable[[str], Any]) -> Any:
        """Makes a client of any kind from the address, such that it ignores `http_proxy`."""
        exempt = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy", "")  # noqa: SIM112
        host = self.address.rpartition(":")[0].strip("[]")
        with variables.overridden(no_grpc_proxy=f"{host},{exempt}".rstrip(",")):
            return self.wait(None, self._submit(lambda: factory(self.address)))

    def add(self, name: str, rows: np.ndarray) -> None:
        request = self._submit(functools.partial(self._write, name, rows))
        self._writes.append((name, request, rows.nbytes))
        while self._writes and (
            self._writes[0][1].ready()
            or sum(size for _, _, size in self._writes) > _MOST_BYTES_IN_FLIGHT
        ):
            self.wait(*self._writes.popleft()[:2])

    def sample(self, name: str, count: int, width: int) -> np.ndarray:
        if not (self._last_sizes.get(name) or self.size(name)):  # Reverb would wait for a row.
            raise ReplayError(f"Replay table '{name}' at {self.address} is empty.")
        return self.wait(name, self.ask_for(name, count))

    def ask_for(self, name: str, count: int) -> Request:
        """Starts `sample`, for `wait` to finish."""
        return self._submit(functools.partial(self._draw, name, count))

    def clear(self, name: str) -> None:
        self.call(name, lambda: self._client.reset(name))
        self._last_sizes[name] = 0
        if self._last_sizes.pop(queue := version_1_queue(name), 0):
            self.clear(queue)

    def size(self, name: str) -> int:
        return self.sizes(name)[name]

    def sizes(self, needed: str | None = None) -> dict[str, int]:
        """The rows in every table. An error names the table `needed`."""
        tables = self.call(needed, self._client.server_info)
        self._last_sizes = {name: table.current_size for name, table in tables.items()}
        return self._last_sizes

    def take_version_1(self, name: str) -> Iterator[np.ndarray]:
        queue = version_1_queue(name)
        while self.converts and (left := (self._last_sizes or self.sizes(name)).get(queue)):
            yield self.wait(name, self.ask_for(queue, min(left, _ROWS_TO_CONVERT_AT_ONCE)))
            self.sizes(name)

    def checkpoint(self) -> str:
        """Has the server write its tables, however long that takes, and returns its folder."""
        try:
            return self._client.checkpoint()
        except RuntimeError as error:
            raise ReplayError(f"Reverb could not write its checkpoint: {error}") from error

    def close(self) -> None:
        self._closed = True
        self._thread.terminate()
        if self._writer:
            self._writer.close()

    def flush(self) -> None:
        """Waits for every call so far."""
        self.call(None, lambda: None)

    def call(self, name: str | None, function: Callable[[], Any]) -> Any:
        """Waits for the writes in flight, then for `function`, and returns its result."""
        while self._writes:
            self.wait(*self._writes.popleft()[:2])
        return self.wait(name, self._submit(function))

    def wait(self, name: str | None, request: Request) -> Any:
        """The result of a request about table `name`. A long write doesn't count as silence."""
        subject = f"replay table '{name}'" if name else "replay"
        started = time.monotonic()
        while time.monotonic() - max(started, self._last_progress) < self.deadline_seconds:
            try:
                return request.get(_PAUSE_SECONDS)
            except multiprocessing.TimeoutError:
                self.while_waiting()
            except _FAULTS as error:
                raise ReplayError(f"The {subject} at {self.address} failed: {error}") from error
        raise ReplayError(
            f"The {subject} at {self.address} gave no answer in {self.deadline_seconds:g} s: "
            "its server is stopped, busy or out of reach."
        )

    def _submit(self, function: Callable[[], Any]) -> Request:
        return self._thread.apply_async(self._until_it_works, (function,))

    def _until_it_works(self, function: Callable[[], Any]) -> Any:
        give_up = time.monotonic() + self.deadline_seconds
        while True:
            try:
                return function()
            except _FAULTS:
                if self._closed or time.monotonic() > give_up:
                    raise
                if self._writer:
                    self._writer.close()
                self._writer = None
                time.sleep(_PAUSE_SECONDS)

    def _write(self, name: str, rows: np.ndarray) -> None:
        writer = self._writer = self._writer or self._client.trajectory_writer(1)
        for start in range(0, len(rows), _MOST_PENDING):
            for row in rows[start : start + _MOST_PENDING]:
                writer.append({name: row})
                writer.create_item(name, 1.0, writer.history[name][-1])
            writer.end_episode(timeout_ms=int(1000 * self.deadline_seconds))
            self._last_progress = time.monotonic()

    def _draw(self, name: str, count: int) -> np.ndarray:
        # Reverb's public ways don't fit. `Client.sample` fetches one item at a time. A dataset
        # opens a connection of its own, and one that is kept hands out rows from before a `clear`.
        sampler = self._client._client.NewSampler(name, count, count)
        return np.stack([sampler.GetNextTrajectory()[-1] for _ in range(count)])
