"""Plays a few random episodes before any training, to learn how an environment behaves."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import pickle
import random
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from gymnasium import spaces

from environments import python_variables
from environments.python_batch import Arrays, PythonBatch, Settings
from environments.python_factory import Factory
from environments.python_gymnasium import GymnasiumAsParallel
from environments.spaces import BadEnvironmentError, StateSpace, TeamSpaces, unsupported

NEVER_REPEATS = "no episode repeats, so nothing shows that they are independent"
MAX_STEPS = 100_000
_MAX_TRIAL_STEPS = 200
_STEPS_TO_MEASURE = 2_000  # An episode that outlasts these is taken to run to its limit.
# With no limit, an episode that outlasts those and either of these is taken to be endless.
_ENDLESS_STEPS, _ENDLESS_SECONDS = 20_000, 10


@dataclasses.dataclass(frozen=True)
class Trial:
    """What the trial episodes showed.

    Attributes:
        team: The agents' spaces.
        settings: How to play the environment.
        trace: A digest of a new copy's first episode; None if that is not always the same.
        shares: Why copies can't be trusted in one process; None if they can.
        typical_steps: The length of a random episode.
        fixed_steps: The length of every trial episode, if they all ended at the same step.
        renders: Whether it says that it renders to arrays.
        environments: The copies that played. Closing one may close what all of them use, so they
            stay open until the rest are closed.
    """

    team: TeamSpaces
    settings: Settings
    trace: str | None
    shares: str | None
    typical_steps: int
    fixed_steps: int | None
    renders: bool
    environments: contextlib.ExitStack


def run_trial(factory: Factory, max_steps: int | None, global_state: bool) -> Trial:
    """Raises what a broken environment raises.

    An episode is played alone, and then again between the steps of another copy. Any difference
    shows that they share something, wherever that is kept. Random play may never reach what is
    shared, so the variables that their code has in common are compared too.
    """
    with contextlib.ExitStack() as stack:

        def new_player() -> _Player:
            player = _Player(factory, max_steps or MAX_STEPS, global_state)
            stack.callback(player.batch.close)
            return player

        first = new_player()
        alone, _, again = (first.episode(seed) for seed in (0, 1, 0))
        obeys_seed, shares = alone == again, None
        limit = max_steps
        if not limit and isinstance(made := first.batch.copies[0], GymnasiumAsParallel):
            limit = made.time_limit and min(made.time_limit, MAX_STEPS)
        lengths = first.lengths[:2]
        if None in lengths:
            typical_steps = first.length(lengths.index(None), limit)
        else:
            typical_steps = sum(filter(None, lengths)) // 2
        try:
            second = new_player()
            same_in_any_copy = second.episode(0, first.disturb) == alone
            if not (same_in_any_copy or (obeys_seed and first.episode(0, second.disturb) == alone)):
                shares = "an episode changes when another copy plays"
        except Exception as error:  # It played well alone, so the second copy is the cause.
            same_in_any_copy, shares = False, f"a second copy raises {type(error).__name__}"
        first.snapshot()
        overwritten, constant = first.sort_variables()
        if shares and not obeys_seed:
            shares = NEVER_REPEATS
        if overwritten:
            shares = f"they all write to {overwritten[0]}"
        metadata = getattr(first.batch.copies[0], "metadata", None) or {}
        if metadata.get("shares_state"):
            shares = "its metadata says that they share state"
        repeats = obeys_seed if shares else same_in_any_copy
        limit = limit or MAX_STEPS
        if not repeats and len(set(first.lengths)) > 1:
            typical_steps = min(limit, _MAX_TRIAL_STEPS)  # A resumed run needs the same number.
        fixed_steps = lengths[0] if len(set(first.lengths)) == 1 else None
        settings = Settings(limit, first.state_space(), frozenset(constant), obeys_seed)
        renders = "rgb_array" in metadata.get("render_modes", ())
        trace = alone if repeats else None
        environments = stack.pop_all()
    return Trial(
        first.batch.team, settings, trace, shares, typical_steps, fixed_steps, renders, environments
    )


def first_trace(factory: Factory, max_steps: int) -> str:
    """What another process must get for `Trial.trace`."""
    player = _Player(factory, max_steps, global_state=False)
    with contextlib.closing(player.batch):
        return player.episode(0)


class _Player:
    """One copy of the environment, playing at random.

    Attributes:
        batch: Holds the copy.
        lengths: The steps that each `episode` took to end; None if it was left unfinished.
    """

    def __init__(self, factory: Factory, max_steps: int, global_state: bool) -> None:
        # An unseeded `default_rng()` gets the same entropy in every player, so that two copies of
        # an environment that uses one can still be compared.
        entropy = random.Random(0).getrandbits
        self._fixed_entropy = mock.patch.object(np.random.bit_generator, "randbits", entropy)
        with self._fixed_entropy:
            self.batch = PythonBatch(factory, Settings(max_steps))
        self.lengths: list[int | None] = []
        variables = self.batch.variables.items()
        self._variables = {label: x for label, x in variables if x.snapshot()}
        self._snapshots: list[dict[str, bytes | None]] = []
        self._observations: list[np.ndarray] = []
        self._states: list[np.ndarray] | None = [] if global_state else None
        self._state_space: StateSpace | None = None
        self._seeds = itertools.count(2)
        self._latest: Arrays | None = None

    def episode(self, seed: int, meanwhile: Callable[[], None] = lambda: None) -> str:
        """Plays an episode's start, calling `meanwhile` before each step, and returns a digest."""
        digest, length = hashlib.sha256(self._start(seed)), None
        self.snapshot()
        for steps in range(1, _MAX_TRIAL_STEPS + 1):
            meanwhile()
            digest.update(self._step())
            if self._latest.ended[0]:  # type: ignore[union-attr]
                length = steps
                break
        self.snapshot()
        self.lengths.append(length)
        self._latest = None
        return digest.hexdigest()

    def length(self, seed: int, limit: int | None) -> int:
        """Plays a long episode and records nothing. With no `limit`, it must end by itself."""
        self._generator = np.random.default_rng(seed)
        deadline = time.monotonic() + _ENDLESS_SECONDS
        with self._fixed_entropy:
            latest = self.batch.start([0], [seed])
            for steps in range(1, _ENDLESS_STEPS + 1):
                latest = self.batch.step([0], self._random_action(latest))
                if latest.ended[0]:
                    return steps
                if steps >= _STEPS_TO_MEASURE and (limit or time.monotonic() > deadline):
                    break
        if limit:
            return limit
        raise BadEnvironmentError(
            f"An episode of random play had not ended after {steps:,} steps. Give max_steps "
            "(PettingZoo.max_steps in gin), the step at which to cut episodes short."
        )

    def disturb(self) -> None:
        """Moves on by a step, in episodes of its own."""
        if self._latest is None or self._latest.ended[0]:
            self._start(next(self._seeds))
        self._step()

    def snapshot(self) -> None:
        """Notes the values of the variables that copies have in common."""
        self._snapshots.append({label: x.snapshot() for label, x in self._variables.items()})

    def sort_variables(self) -> tuple[list[str], list[str]]:
        """The labels of the variables that were overwritten, and of those left alone.

        The rest only grew, as a counter, log or cache does.
        """
        overwritten, constant = [], []
        for label in self._variables:
            history = [snapshot[label] for snapshot in self._snapshots]
            if len(set(history)) == 1:
                constant.append(label)
            elif None not in history:
                values = map(pickle.loads, history)  # type: ignore[arg-type]
                if not all(python_variables.only_grew(*x) for x in itertools.pairwise(values)):
                    overwritten.append(label)
        return overwritten, constant

    def state_space(self) -> StateSpace | None:
        """The space of `state()`, if that always worked and told more than the observations."""
        if not self._states:
            return None
        states, observations = np.array(self._states).T, np.array(self._observations).T
        observed = {history.tobytes() for history in observations}
        repeated = all(history.tobytes() in observed for history in states)
        return None if repeated and len(states) <= len(observations) else self._state_space

    def _start(self, seed: int) -> bytes:
        self._generator = np.random.default_rng(seed)
        return self._play(self.batch.start, [seed])

    def _step(self) -> bytes:
        assert self._latest
        return self._play(self.batch.step, self._random_action(self._latest))

    def _random_action(self, latest: Arrays) -> np.ndarray:
        team, mask = self.batch.team, latest.action_mask
        if team.discrete:
            return np.argmax(self._generator.random(mask.shape) + mask, axis=-1)
        return self._generator.uniform(*team.action_bounds(), mask.shape)

    def _play(self, method: Callable[..., Arrays], values: Any) -> bytes:
        with self._fixed_entropy:
            self._latest = arrays = method([0], values)
        self._observations.append(arrays.observation.ravel())
        self._read_state()
        return b"".join(field.tobytes() for field in arrays)

    def _read_state(self) -> None:
        if self._states is None:
            return
        environment = self.batch.copies[0]
        try:
            with self.batch.running():
                state = environment.state()
            self._state_space = self._state_space or StateSpace(_space_of(state, environment))
            flat = self._state_space.flatten(state)
            usable = not unsupported(self._state_space.space) and np.isfinite(flat).all()
        except Exception:  # Most environments have no `state()`, and they say so in many ways.
            usable = False
        if usable:
            self._states.append(flat)
        else:
            self._states = None


def _space_of(state: Any, environment: Any) -> spaces.Space:
    """The declared `state_space` if the state fits it, or else one of the state's shape."""
    with contextlib.suppress(AttributeError, BadEnvironmentError):
        StateSpace(environment.state_space).flatten(state)
        return environment.state_space
    if isinstance(state, dict):
        return spaces.Dict({key: _space_of(value, None) for key, value in state.items()})
    array = np.asarray(state)
    return spaces.Box(0, 255 if array.dtype == np.uint8 else 1, array.shape)
