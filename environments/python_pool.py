"""Decides which process plays each episode of a batch."""

from __future__ import annotations

import itertools
import threading
import time
import warnings
from collections.abc import Sequence

import numpy as np

from environments.python_batch import Arrays, PythonBatch
from environments.python_factory import Factory
from environments.python_trial import NEVER_REPEATS, Trial
from environments.python_workers import NoWorkersError, Worker, Workers
from environments.spaces import BadEnvironmentError

MAX_ISOLATED_EPISODES = 256
_SECONDS_BEFORE_WORKERS = 1.0  # A run that has stepped for less is too small to need any.
_LEAST_SHARE_SECONDS = 0.001  # A shorter step of a share is not worth the wait for another process.
_HERE = None  # In place of a worker: this process.


class PythonPool:
    """A batch of episodes, with the same results however they are spread over processes.

    Independent copies are divided between this process and some workers. Copies that share state
    get a worker each. If the environment can't be played in a worker, they take turns at one copy,
    in which an episode is replayed from its seed for each step.

    Attributes:
        shares: Why copies can't be trusted in one process; None if they can.
    """

    def __init__(
        self, factory: Factory, trial: Trial, source: Workers, processes: int, eager: bool
    ) -> None:
        """With `eager`, all `processes` are used at once; otherwise only as they pay off."""
        self._factory, self._trial, self._source = factory, trial, source
        self._processes, self._eager = processes, eager
        self.shares = trial.shares
        self._local: PythonBatch | None = None
        self._workers: list[Worker] = []  # For independent copies.
        self._single: list[Worker] = []  # For one copy each.
        self._starting: threading.Thread | None = None
        self._seats: dict[int, tuple[Worker | None, int]] = {}  # Each episode's process and copy.
        self._taking_turns = False
        self._seconds, self._steps = 0.0, 0  # Of the steps taken in this process.

    def reset(self, seeds: Sequence[int]) -> Arrays:
        """Starts a new batch."""
        self._seeds = list(seeds)
        self._actions: list[list[np.ndarray]] = [[] for _ in seeds]
        self._latest: Arrays | None = None
        self._seats, self._taking_turns = {}, False
        return self.restart(seeds, np.ones(len(seeds), bool))

    def restart(self, seeds: Sequence[int], which: np.ndarray) -> Arrays:
        """Starts a new episode where `which` is true."""
        episodes = np.flatnonzero(which).tolist()
        for episode in episodes:
            self._seeds[episode], self._actions[episode] = seeds[episode], []
        self._seat(episodes)
        return self._advance("start", episodes, np.asarray(seeds)[episodes])

    def step(self, actions: np.ndarray) -> Arrays:
        """Steps the episodes that have not ended. The others pay nothing and raise no flag."""
        assert self._latest, "Call reset first."
        episodes = np.flatnonzero(~self._latest.ended).tolist()
        actions = actions[episodes]
        for episode, action in zip(episodes, actions, strict=True):
            self._actions[episode].append(action)
        if len(episodes) < len(self._seeds):
            fields = ("reward", "terminated", "truncated")
            blank = {name: np.zeros_like(getattr(self._latest, name)) for name in fields}
            self._latest = self._latest._replace(**blank)
        return self._advance("step", episodes, actions)

    def close(self) -> None:
        for worker in self._workers + self._single:
            worker.close()
        if self._local:
            self._local.close()

    def _advance(self, method: str, episodes: list[int], values: np.ndarray) -> Arrays:
        if self._taking_turns:
            answers = [([episode], self._replay(episode)) for episode in episodes]
        else:
            answers, changed = self._play(method, episodes, values)
            if changed and not self.shares:
                self._latest = self._merged(answers)
                answers = self._separate(changed, episodes)
        self._latest = self._merged(answers)
        return self._latest

    def _play(
        self, method: str, episodes: list[int], values: np.ndarray
    ) -> tuple[list[tuple[list[int], Arrays]], str | None]:
        """Each process's episodes and their arrays, and a watched variable that changed."""
        rows: dict[Worker | None, list[int]] = {}
        for row, episode in enumerate(episodes):
            rows.setdefault(self._seats[episode][0], []).append(row)
        results = {}
        for worker in sorted(rows, key=lambda x: x is _HERE):  # This process goes last.
            copies = [self._seats[episodes[row]][1] for row in rows[worker]]
            share = values[rows[worker]]
            request = method, copies, share.tolist() if method == "start" else share
            if worker:
                worker.ask(*request)
            else:
                batch, began = self._here(), time.perf_counter()
                results[worker] = batch.play(*request)
                if method == "step":
                    self._seconds += time.perf_counter() - began
                    self._steps += len(copies)
        results |= {worker: worker.answer() for worker in rows if worker}
        answers = [([episodes[row] for row in rows[x]], results[x][0]) for x in results]
        return answers, next((changed for _, changed in results.values() if changed), None)

    def _merged(self, answers: list[tuple[list[int], Arrays]]) -> Arrays:
        """The whole batch's arrays. They are new ones, since TensorFlow keeps those it is given."""
        count = len(self._seeds)
        if len(answers) == 1 and len(answers[0][0]) == count:
            return answers[0][1]
        if self._latest:
            merged = Arrays._make(field.copy() for field in self._latest)
        else:
            merged = Arrays._make(np.zeros((count, *x.shape[1:]), x.dtype) for x in answers[0][1])
        if answers:
            episodes = np.concatenate([episodes for episodes, _ in answers])
            for field, *parts in zip(merged, *(arrays for _, arrays in answers), strict=True):
                field[episodes] = np.concatenate(parts)
        return merged

    def _separate(self, variable: str, episodes: list[int]) -> list[tuple[list[int], Arrays]]:
        """Moves the episodes apart, after one wrote to a variable that the trial saw none write.

        Until this step they were undisturbed, so replaying their actions gives what they should be.
        """
        self.shares = f"they all write to {variable}"
        if not self._trial.settings.obeys_seed:
            return []  # They can't be replayed, so they move as they end.
        assert self._latest
        moving = sorted({*episodes, *np.flatnonzero(~self._latest.ended).tolist()})
        self._seat(moving)
        replayed = {episode: self._replay(episode) for episode in moving}
        return [([episode], replayed[episode]) for episode in episodes]

    def _replay(self, episode: int) -> Arrays:
        """Plays an episode from its seed to where it stands."""
        answers, _ = self._play("start", [episode], np.array([self._seeds[episode]]))
        for action in self._actions[episode]:
            answers, _ = self._play("step", [episode], action[None])
        return answers[0][1]

    def _seat(self, episodes: list[int]) -> None:
        """Picks a process and a copy for episodes that are about to start."""
        if self.shares and self._seat_apart(episodes):
            return
        hosts = [_HERE, *self._useful_workers()]
        taken = set(self._seats.values())
        for episode in episodes:
            host = hosts[episode % len(hosts)]
            if episode not in self._seats or self._seats[episode][0] is not host:
                seats = ((host, copy) for copy in itertools.count(episode // len(hosts)))
                self._seats[episode] = next(seat for seat in seats if seat not in taken)
                taken.add(self._seats[episode])

    def _seat_apart(self, episodes: list[int]) -> bool:
        """Seats episodes where no other can disturb them. False if they must risk it."""
        count = len(self._seeds)
        if len(self._single) < count and not self._taking_turns:
            try:
                if count > MAX_ISOLATED_EPISODES:
                    raise NoWorkersError(f"{count} is over the limit of {MAX_ISOLATED_EPISODES}")
                self._single += self._source.start(count - len(self._single))
            except NoWorkersError as error:
                fault = f"Each copy of the environment needs a process, since {self.shares}, but"
                if self._trial.settings.obeys_seed:
                    warnings.warn(f"{fault} {error}. They take turns, slowly.", stacklevel=1)
                    self._taking_turns = True
                elif self.shares == NEVER_REPEATS:
                    warnings.warn(f"{fault} {error}. They share this one.", stacklevel=1)
                    self.shares = None
                    return False
                else:
                    raise BadEnvironmentError(f"{fault} {error}.") from None
        if self._taking_turns:
            self._seats = dict.fromkeys(range(count), (_HERE, 0))
        else:
            self._seats |= {episode: (self._single[episode], 0) for episode in episodes}
        return True

    def _useful_workers(self) -> list[Worker]:
        """The workers that are ready and worth using for this batch. It starts them when due."""
        wanted = self._processes - 1
        if not self._eager:
            if self._seconds < _SECONDS_BEFORE_WORKERS:
                return []
            batch_seconds = len(self._seeds) * self._seconds / self._steps
            wanted = min(wanted, int(batch_seconds / _LEAST_SHARE_SECONDS) - 1)
        if wanted < 1 or len(self._seeds) == 1:
            return []
        if not self._starting:
            self._starting = threading.Thread(target=self._start_workers, daemon=True)
            self._starting.start()
            if self._eager:
                self._starting.join()
        return self._workers[:wanted]

    def _start_workers(self) -> None:
        try:
            self._workers = self._source.start(self._processes - 1)
        except Exception as error:
            if not self._source.closed:
                warnings.warn(f"The environment stays in one process: {error}.", stacklevel=1)

    def _here(self) -> PythonBatch:
        self._local = self._local or PythonBatch(self._factory, self._trial.settings)
        return self._local
