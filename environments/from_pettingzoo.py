"""Any PettingZoo parallel environment, behind the batched interface."""

from __future__ import annotations

import functools
import math
import os
import pkgutil
import timeit
from collections.abc import Callable, Mapping
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments import python_faults
from environments.interface import BatchedEnvironment, State, TeamSpec, TimeStep
from environments.python_batch import Arrays, PythonBatch, bounds
from environments.python_pool import PythonPool
from environments.spaces import BadEnvironmentError

MAX_STEPS = 100_000
_MOST_PROCESSES_BY_DEFAULT = 8
_FORK_PATIENCE = 5.0
_LEAST_SHARE_SECONDS = 0.001  # A shorter step of a share is not worth the wait for another process.


@gin.configurable
class PettingZoo(BatchedEnvironment):
    """The same rollouts and learners drive it, through Python calls in place of XLA.

    The episodes live in Python objects, so one batch is played at a time.
    """

    compilable = False

    def __init__(
        self,
        factory: str | Callable[..., Any] = gin.REQUIRED,
        max_steps: int = gin.REQUIRED,
        arguments: Mapping[str, Any] | None = None,
        processes: int | None = None,
    ) -> None:
        """
        Args:
            factory: Makes the environment. A name such as 'mpe2.simple_spread_v4:parallel_env'.
            max_steps: Episodes that are still running after this many steps are truncated.
            arguments: Keyword arguments for the factory.
            processes: How many step the episodes. By default, one for each core, up to 8, for
                batches that are slow enough to gain.
        """
        if not isinstance(max_steps, int) or not 1 <= max_steps <= MAX_STEPS:
            raise ValueError(f"PettingZoo.max_steps must be 1 to {MAX_STEPS}, not {max_steps!r}.")
        by_default = processes is None
        if processes is None:
            cores = int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or len(os.sched_getaffinity(0))
            processes = min(cores, _MOST_PROCESSES_BY_DEFAULT)
        if not isinstance(processes, int) or processes < 1:
            raise ValueError(f"PettingZoo.processes must be 1 or more, not {processes!r}.")
        try:
            function = pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"PettingZoo.factory '{factory}' was not found: {error}.") from error
        self._make = functools.partial(function, **(arguments or {}))
        self._batch = batch = PythonBatch(self._make)
        actions = [agent.action_space for agent in batch.agents]
        self.spec = TeamSpec(
            tuple(str(agent.agent) for agent in batch.agents),
            batch.observation_size,
            batch.action_size,
            max_steps,
            *((None, None) if batch.agents[0].discrete else bounds(actions, batch.action_size)),
            first_choice=tuple(int(getattr(space, "start", 0)) for space in actions),
        )
        # What it does in a first episode is part of its identity: its rules may lie in any file.
        self.cache_key = [function, arguments, max_steps, self._try_episodes(batch, 1)]
        self._pool = PythonPool(batch, processes)
        if processes > 1:
            self._try_the_pool(processes, by_default)

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        return self._call(
            lambda key: self._pool.reset(episode_seeds(key, batch_size)), seed, batch_size
        )

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        return self._call(self._pool.step, action, action.shape[0])

    def film(self, seed: np.ndarray, actions: np.ndarray) -> list[np.ndarray]:
        """Replays the first episode of `reset(seed, ...)` with [T, N, ...] actions, as RGB frames.

        Returns none if the environment does not render to arrays.
        """
        if "rgb_array" not in getattr(self._make(), "metadata", {}).get("render_modes", ()):
            return []
        environment = self._make(render_mode="rgb_array")
        batch = PythonBatch(lambda: environment)
        batch.reset(episode_seeds(seed, 1))
        frames = [environment.render()]
        for action in actions:
            batch.step(action[None])
            frames.append(environment.render())
        batch.close()
        return frames

    def close(self) -> None:
        self._pool.close()
        self._batch.close()

    def _call(
        self, function: Callable[[np.ndarray], Arrays], argument: tf.Tensor, batch_size: int
    ) -> tuple[State, TimeStep]:
        dtypes = [tf.float32, tf.float32, tf.bool, tf.bool, tf.bool]
        fields = tf.numpy_function(python_faults.remembered(function), [argument], dtypes)
        team = [batch_size, self.spec.num_agents]
        shapes = [[*team, self.spec.observation_size], *[team] * 3, [*team, self.spec.action_size]]
        for field, shape in zip(fields, shapes, strict=True):
            field.set_shape(shape)
        return (), TimeStep(*fields)

    def _try_the_pool(self, processes: int, by_default: bool) -> None:
        spent = timeit.timeit(lambda: self._try_episodes(self._batch, 1), number=1)
        self._pool.limit_waits(_FORK_PATIENCE + 10 * spent)
        try:
            self._try_episodes(self._pool, processes)
            self._pool.limit_waits(None)
        except (TimeoutError, RuntimeError, BadEnvironmentError):
            # One that needs threads, as TensorFlow does, hangs or fails in a forked process.
            self._pool.close()
        if by_default:
            self._pool.least_share = math.ceil(_LEAST_SHARE_SECONDS * self.spec.max_steps / spent)

    def _try_episodes(self, batch: PythonBatch | PythonPool, count: int) -> list[np.ndarray]:
        """Plays at random, so that a broken environment is refused before any training."""
        generator, spec = np.random.default_rng(0), self.spec
        observation, *_, mask = batch.reset(range(count))
        trace = [observation]
        for _ in range(spec.max_steps):
            if spec.action_low is None or spec.action_high is None:
                action = np.argmax(generator.random(mask.shape) + mask, axis=-1)
            else:
                action = generator.uniform(spec.action_low, spec.action_high, mask.shape)
            observation, reward, *_, mask = batch.step(action)
            trace += [observation, reward]
        return trace


def episode_seeds(key: np.ndarray, count: int) -> list[int]:
    """What each copy is reset with, for one stateless seed."""
    return np.random.default_rng(key.view(np.uint32)).integers(2**31, size=count).tolist()
