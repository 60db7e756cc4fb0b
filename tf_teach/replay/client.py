"""Calls to a Reverb server, each with a deadline."""

from __future__ import annotations

import collections
import functools
import multiprocessing.pool
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import reverb
import tensorflow as tf

from tf_teach.compute.compiled import Compiled
from tf_teach.errors import ReplayError
from tf_teach.replay.interface import Store

Request = multiprocessing.pool.AsyncResult
_FAULTS = (RuntimeError, reverb.DeadlineExceededError, tf.errors.OpError)
_PAUSE_SECONDS = 0.2
_MOST_PENDING = 96  # From 100 unconfirmed items on, Reverb floods its log with warnings.


class ReverbClient(Store):
    """Every call goes, in order, through one thread. That gives each wait a deadline, which most
    of Reverb's calls lack, and lets the learner go on while a write is in flight. A call that
    fails is tried again until the deadline, so the server may restart.

    Attributes:
        while_waiting: Called now and then during a long wait. It may raise to end the wait.
    """

    def __init__(self, address: str, deadline_seconds: float) -> None:
        # gRPC would send even a loopback connection to the host in http_proxy.
        host = address.rpartition(":")[0]
        exempt = os.environ.get("no_grpc_proxy") or os.environ.get("no_proxy") or ""  # noqa: SIM112
        if host not in exempt.split(","):
            os.environ["no_grpc_proxy"] = f"{host},{exempt}".rstrip(",")  # noqa: SIM112
        self.address, self.deadline_seconds = address, deadline_seconds
        self.while_waiting: Callable[[], None] = lambda: None
        self._client = reverb.Client(address)
        self._writer: reverb.TrajectoryWriter | None = None
        self._thread, self._closed = multiprocessing.pool.ThreadPool(1), False
        self._writes: collections.deque[tuple[str, Request]] = collections.deque()
        self._draw = Compiled(self._draw_rows, xla=False)

    def add(self, name: str, rows: np.ndarray) -> None:
        self._writes.append((name, self.submit(functools.partial(self._write, name, rows))))
        while self._writes and self._writes[0][1].ready():
            self.wait(*self._writes.popleft())

    def sample(self, name: str, count: int, width: int) -> np.ndarray:
        return self.wait(name, self.ask_for(name, count, width))

    def ask_for(self, name: str, count: int, width: int) -> Request:
        """Starts `sample`, for `wait` to finish."""
        return self.submit(lambda: self._draw(name, count, width).numpy())

    def clear(self, name: str) -> None:
        self.call(name, lambda: self._client.reset(name))

    def size(self, name: str) -> int:
        return self.sizes(name)[name]

    def sizes(self, needed: str) -> dict[str, int]:
        """The rows in every table. An error names the table `needed`."""
        tables = self.call(needed, self._client.server_info)
        return {name: table.current_size for name, table in tables.items()}

    def checkpoint(self) -> str:
        """Has the server write its tables, and returns the folder on its machine."""
        return self.call("checkpoint", self._client.checkpoint)

    def close(self) -> None:
        self._closed = True
        self._thread.terminate()
        if self._writer:
            self._writer.close()

    def submit(self, function: Callable[[], Any]) -> Request:
        return self._thread.apply_async(self._until_it_works, (function,))

    def call(self, name: str, function: Callable[[], Any]) -> Any:
        """Waits for the writes in flight, then for `function`, and returns its result."""
        while self._writes:
            self.wait(*self._writes.popleft())
        return self.wait(name, self.submit(function))

    def wait(self, name: str, request: Request) -> Any:
        """The result of a request about table `name`."""
        give_up = time.monotonic() + self.deadline_seconds
        fault = None
        while not fault and time.monotonic() < give_up:
            try:
                return request.get(_PAUSE_SECONDS)
            except multiprocessing.TimeoutError:
                self.while_waiting()
            except _FAULTS as error:
                fault = error
        raise ReplayError(
            f"Replay table '{name}' at {self.address} gave no answer in "
            f"{self.deadline_seconds:g} s: it is empty, or its server is not running."
        ) from fault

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

    def _draw_rows(self, name: str, count: int, width: int) -> tf.Tensor:
        # A long-lived iterator prefetches, and would hand out rows from before a `clear`. This
        # asks for exactly `count` rows, at the time of the call.
        dataset = reverb.TrajectoryDataset(
            self.address,
            name,
            dtypes=tf.float32,
            shapes=tf.TensorShape([width]),
            max_in_flight_samples_per_worker=count,
            num_workers_per_iterator=1,
            rate_limiter_timeout_ms=int(1000 * self.deadline_seconds),
            max_samples=count,
        )
        return dataset.batch(count, drop_remainder=True).get_single_element().data
