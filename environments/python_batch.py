"""Copies of a PettingZoo parallel environment in one process, stepped into padded arrays."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import gin
import numpy as np

from environments import python_variables
from environments.python_episode import Episode
from environments.python_factory import Factory, exit_error
from environments.python_generators import GENERATOR_TYPES, SharedGenerators, reseed
from environments.spaces import BadEnvironmentError, StateSpace, TeamSpaces

# TensorFlow may step two batches at once, and the global generators can serve only one.
_TURN = threading.RLock()
_WATCHING: weakref.WeakSet[PythonBatch] = weakref.WeakSet()


class Arrays(NamedTuple):
    """The fields of a `TimeStep`, with a row for each episode."""

    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    action_mask: np.ndarray
    global_state: np.ndarray
    acting: np.ndarray
    ended: np.ndarray


DTYPES = Arrays(np.float32, np.float32, bool, bool, bool, np.float32, bool, bool)  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to play an environment. The trial episodes decide all but the first.

    Attributes:
        max_steps: Where an episode is truncated.
        state_space: The space of `state()`, or None not to call it.
        watched: Labels of shared variables that no episode is expected to change.
        obeys_seed: Whether the seed given to `reset` decides an episode.
    """

    max_steps: int
    state_space: StateSpace | None = None
    watched: frozenset[str] = frozenset()
    obeys_seed: bool = True


class PythonBatch:
    """Holds one episode in each of its copies, which are numbered and made as they are needed.

    Each episode runs as if `random.seed(seed)` and `np.random.seed(seed)` came before its reset and
    nothing else drew from them.

    Attributes:
        team: The agents' spaces.
        copies: The environments, by number.
        variables: What the copies' code has in common, by label.
        changed: The label of a watched variable, once any environment here has changed one.
    """

    def __init__(self, factory: Factory, settings: Settings) -> None:
        self._factory, self._settings = factory, settings
        self._generators = SharedGenerators()
        self._episodes: dict[int, Episode] = {}
        self._streams: dict[int, list[Any]] = {}
        with self.running():
            first = factory.make()
            self.copies, self.team = {0: first}, TeamSpaces(first)
        roots = [factory.function, first, getattr(first, "unwrapped", None)]
        self.variables = python_variables.reachable(roots, factory.arguments)
        values = [variable.get() for variable in self.variables.values()]
        self._generators = SharedGenerators(x for x in values if type(x) in GENERATOR_TYPES)
        self._watched = {x: self.variables[x] for x in settings.watched & self.variables.keys()}
        self.changed: str | None = None
        if self._watched:
            with _TURN:
                _WATCHING.add(self)

    def play(self, method: str, copies: Sequence[int], values: Any) -> tuple[Arrays, str | None]:
        """Calls `start` or `step`, and also returns `changed`."""
        return getattr(self, method)(copies, values), self.changed

    def start(self, copies: Sequence[int], seeds: Sequence[int]) -> Arrays:
        """Starts an episode in each of these copies."""
        settings, generators = self._settings, self._generators
        with self.running(seed=None):
            for copy, seed in zip(copies, seeds, strict=True):
                if copy not in self.copies:
                    generators.seed(0)  # As for the first copy, so that all are made alike.
                    self.copies[copy] = self._factory.make()
                environment = self.copies[copy]
                if copy not in self._episodes and not settings.obeys_seed:
                    _seed_apart(environment, seed)
                generators.seed(seed)
                self._episodes[copy] = Episode(
                    environment, seed, self.team, settings.state_space, settings.max_steps
                )
                self._streams[copy] = generators.take()
        return self._arrays(copies)

    def step(self, copies: Sequence[int], actions: np.ndarray) -> Arrays:
        """Steps the episodes in these copies, none of which has ended."""
        own = [agent.actions(actions[:, index]) for index, agent in enumerate(self.team.agents)]
        generators, streams = self._generators, self._streams
        with self.running(seed=None):
            for row, copy in enumerate(copies):
                generators.put(streams[copy])
                self._episodes[copy].step(own, row)
                streams[copy] = generators.take()
        return self._arrays(copies)

    @contextlib.contextmanager
    def running(self, seed: int | None = 0) -> Iterator[None]:
        """Runs the user's code in its gin scope, and then gives the caller's generators back."""
        with _TURN, gin.config_scope(self._factory.scope):
            before = {batch: batch._snapshots() for batch in _WATCHING if not batch.changed}
            callers = self._generators.take()
            try:
                if seed is not None:
                    self._generators.seed(seed)
                yield
            except SystemExit as request:
                raise exit_error(request) from request
            finally:
                self._generators.put(callers)
            for batch, old in before.items():
                if (new := batch._snapshots()) != old:
                    batch.changed = min(label for label in old if old[label] != new[label])

    def close(self) -> None:
        _WATCHING.discard(self)
        while self.copies:
            getattr(self.copies.popitem()[1], "close", lambda: None)()

    def _snapshots(self) -> dict[str, bytes | None]:
        return {label: variable.snapshot() for label, variable in self._watched.items()}

    def _arrays(self, copies: Sequence[int]) -> Arrays:
        episodes = [self._episodes[copy] for copy in copies]
        arrays = Arrays._make(
            np.array([getattr(episode, name) for episode in episodes], dtype)
            for name, dtype in zip(Arrays._fields, DTYPES, strict=True)
        )
        for name in ("observation", "reward", "global_state"):
            values = getattr(arrays, name)
            if values.size and not np.isfinite(values).all():
                raise self._not_finite(name, values)
        if self.team.discrete and (empty := ~arrays.action_mask.any(axis=-1)).any():
            rows, agents = np.nonzero(empty)
            if (stuck := agents[arrays.acting[empty]]).size:
                name = self.team.agents[stuck[0]].name
                raise BadEnvironmentError(f"{name}'s action_mask allows nothing.")
            arrays.action_mask[rows, agents] = self.team.choices[agents]
        return arrays

    def _not_finite(self, field: str, values: np.ndarray) -> BadEnvironmentError:
        place = tuple(np.argwhere(~np.isfinite(values))[0])
        whose = "state()"
        if field != "global_state":
            whose = f"{self.team.agents[place[1]].name}'s {field}"
        where = "" if field == "reward" else f" at index {place[-1]}"
        return BadEnvironmentError(
            f"{whose} is {values[place]}{where}. It must be a finite number in float32's range."
        )


def _seed_apart(environment: Any, seed: int) -> None:
    """Copies whose constructor seeds their generator alike would repeat each other's episodes."""
    attributes = getattr(getattr(environment, "unwrapped", environment), "__dict__", {})
    for index, value in enumerate(attributes.values()):
        if type(value) in GENERATOR_TYPES:
            reseed(value, hash((index, seed)) % 2**32)
