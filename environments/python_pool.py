"""Shares a batch of Python episodes between this process and forked ones."""

from __future__ import annotations

import multiprocessing.util
import signal
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from environments.python_batch import Arrays, PythonBatch
from environments.spaces import BadEnvironmentError

_FORK = multiprocessing.get_context("fork")


class PythonPool:
    """`PythonBatch`'s `reset` and `step`, with the same results for any number of processes.

    Forking gives each process the factory as it is here, with its gin bindings or notebook state.

    Attributes:
        least_share: The fewest episodes that are worth a process.
    """

    def __init__(self, batch: PythonBatch, processes: int) -> None:
        self._batch, self.least_share = batch, 1
        self._helpers = [_Helper(batch) for _ in range(processes - 1)]
        self._cuts: list[int] = []

    def reset(self, seeds: Sequence[int]) -> Arrays:
        shares = min(max(len(seeds) // self.least_share, 1), 1 + len(self._helpers))
        self._cuts = [len(seeds) * share // shares for share in range(1, shares)]
        return self._call("reset", np.asarray(seeds))

    def step(self, actions: np.ndarray) -> Arrays:
        return self._call("step", actions)

    def limit_waits(self, seconds: float | None) -> None:
        """Makes a slower answer from another process a `TimeoutError`; None waits for ever."""
        for helper in self._helpers:
            helper.patience = seconds

    def close(self) -> None:
        for helper in self._helpers:
            helper.close()
        self._helpers = []

    def _call(self, method: str, argument: np.ndarray) -> Arrays:
        if not self._cuts:
            return getattr(self._batch, method)(argument)
        own, *others = np.split(argument, self._cuts)
        busy = self._helpers[: len(others)]
        for helper, share in zip(busy, others, strict=True):
            helper.ask(method, share)
        try:
            results = [getattr(self._batch, method)(own)]
        finally:  # Every answer is read, so that none is left over for the next call.
            answers = [helper.answer() for helper in busy]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return tuple(map(np.concatenate, zip(*results, *answers, strict=True)))  # type: ignore[return-value]


class _Helper:
    def __init__(self, batch: PythonBatch) -> None:
        self.patience: float | None = None
        self._pipe, theirs = _FORK.Pipe()
        self._process = _FORK.Process(target=_serve, args=(batch, theirs, self._pipe))
        self._process.start()
        theirs.close()
        self.close = multiprocessing.util.Finalize(
            self, _stop, (self._process, self._pipe), exitpriority=0
        )

    def ask(self, method: str, argument: np.ndarray) -> None:
        self._pipe.send((method, argument))

    def answer(self) -> Any:
        if self.patience is not None and not self._pipe.poll(self.patience):
            return TimeoutError()
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            return BadEnvironmentError("The environment ended a process that was stepping it.")


def _serve(inherited: PythonBatch, pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    # The parent needs this process to finish its step before it checkpoints.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    np.random.seed(time.time_ns() % 2**32)  # Forks would share draws from NumPy's global state.
    batch = None
    try:
        while request := pipe.recv():
            try:
                batch = batch or inherited.another()
                answer = getattr(batch, request[0])(request[1])
            except BadEnvironmentError as error:
                answer = error
            except Exception:
                answer = RuntimeError(f"The environment failed:\n{traceback.format_exc()}")
            pipe.send(answer)
    except (EOFError, ConnectionError):
        pass  # The parent is gone.
    if batch:
        batch.close()


def _stop(process: multiprocessing.process.BaseProcess, pipe: Connection) -> None:
    if process.is_alive():
        pipe.send(None)
        process.join(2)
        process.kill()
    process.join()
    pipe.close()
