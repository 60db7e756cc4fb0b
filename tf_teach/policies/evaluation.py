"""The one evaluator: it scores any policy on whole episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, TimeStep
from environments.rollout import Position, play_to_end, rollout
from environments.trajectory import Trajectory
from tf_teach.compute.compiled import Compiled
from tf_teach.compute.seeds import derive_seed
from tf_teach.policies.policy import Policy


class Scores(NamedTuple):
    """The results of E episodes.

    Attributes:
        returns: [E, N].
        lengths: [E], in the task's own steps.
        success: [E] bool, or () if the task doesn't define it.
    """

    returns: np.ndarray
    lengths: np.ndarray
    success: Any

    @property
    def mean_return(self) -> float:
        """Over episodes and agents."""
        return float(self.returns.mean(dtype=float))

    @property
    def steps(self) -> int:
        return int(self.lengths.sum())


class Evaluator:
    """Plays a fixed number of episodes, in equal batches, compiling once.

    Attributes:
        episodes: How many.
        batch_size: How many are played at once.
        batches: How many batches that takes.
    """

    def __init__(
        self,
        environment: BatchedEnvironment,
        policy: Policy,
        episodes: int,
        max_batch_size: int | None = None,
        most_steps: float = np.inf,
    ) -> None:
        """After its first batch, it stops early if another is likely to pass `most_steps`."""
        largest = min(max_batch_size or episodes, environment.max_batch_size or episodes)
        self.episodes, self.batches = episodes, -(-episodes // largest)
        self.batch_size = -(-episodes // self.batches)
        self._environment, self._policy, self._most_steps = environment, policy, most_steps
        self._play = Compiled(self._play_batch, environment.compilable and policy.compilable)

    def __call__(self, seed: np.ndarray) -> Scores:
        """Plays from the starts that a seed decides."""
        return self.play([seed, *(derive_seed(*seed, batch) for batch in range(1, self.batches))])

    def play(self, seeds: Sequence[np.ndarray] | np.ndarray) -> Scores:
        """Plays with one seed for each batch."""
        batches, steps = [], 0
        for seed in seeds:
            batches.append(self._play(seed))
            steps += np.sum(batches[-1].lengths)
            if steps * (1 + 1 / len(batches)) > self._most_steps:
                break
        return tf.nest.map_structure(lambda *x: np.concatenate(x)[: self.episodes], *batches)

    def _play_batch(self, seed: tf.Tensor) -> Scores:
        environment, policy, count = self._environment, self._policy, self.batch_size

        def act(time_step: TimeStep, state: Any, t: tf.Tensor) -> Any:
            return policy.act(time_step, state, policy.noise(seed + t + 1, [count]))

        start = Position.at_start(environment.reset(seed, count), policy.initial_state(count))
        end = play_to_end(environment, act, start)
        success = environment.success(end.state)
        return Scores(
            end.returns, end.steps * environment.horizon, () if success is None else success
        )


def record(
    environment: BatchedEnvironment, policy: Policy, seed: np.ndarray, count: int
) -> Trajectory:
    """Plays `count` whole episodes of a policy that needs no noise, to draw them."""

    def play(seed: tf.Tensor) -> Trajectory:
        start, state = environment.reset(seed, count), policy.initial_state(count)
        return rollout(environment, lambda step, state, _: policy.act(step, state), start, state)

    return Compiled(play, environment.compilable)(seed)
