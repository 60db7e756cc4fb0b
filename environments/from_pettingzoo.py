"""Any PettingZoo parallel environment or Gymnasium environment, behind the batched interface."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments import python_faults, python_transfer
from environments.interface import BatchedEnvironment, State, TeamSpec, TimeStep, select
from environments.python_batch import DTYPES, Arrays, PythonBatch, Settings
from environments.python_factory import Factory
from environments.python_pool import PythonPool
from environments.python_trial import MAX_STEPS, run_trial
from environments.python_workers import Workers

_MOST_FRAMES = 300
_MOST_PROCESSES_BY_DEFAULT = 8
_ISOLATED_BATCH_SIZE = 16


@gin.configurable
class PettingZoo(BatchedEnvironment):
    """The same rollouts and learners drive it, through Python calls in place of XLA.

    The episodes live in Python objects, so one batch is played at a time, and `reset` drops the
    last. `independent_copy` gives a second batch.
    """

    compilable = False

    def __init__(
        self,
        factory: str | Callable[..., Any] = gin.REQUIRED,
        max_steps: int | None = None,
        arguments: Mapping[str, Any] | None = None,
        processes: int | None = None,
        global_state: bool = True,
    ) -> None:
        """
        Args:
            factory: Makes the environment: a callable, 'module:name', 'path/to/file.py:name' or a
                Gymnasium id.
            max_steps: Episodes that are still running after this many steps are truncated. It is
                needed only if they don't end by themselves.
            arguments: Keyword arguments for the factory.
            processes: How many step the episodes. By default, one for each core, up to 8, for
                batches that are slow enough to gain. Copies that share state get one each anyway.
            global_state: Whether centralised critics see the environment's `state()`, if it has
                one that adds to the agents' observations.
        """
        if max_steps is not None and not (type(max_steps) is int and 1 <= max_steps <= MAX_STEPS):
            raise ValueError(f"PettingZoo.max_steps must be 1 to {MAX_STEPS}, not {max_steps!r}.")
        if processes is not None and (type(processes) is not int or processes < 1):
            raise ValueError(f"PettingZoo.processes must be 1 or more, not {processes!r}.")
        if not isinstance(global_state, bool):
            raise ValueError(
                f"PettingZoo.global_state must be True or False, not {global_state!r}."
            )
        self._factory = Factory.find(factory, arguments)
        parcels = python_transfer.pack(self._factory)  # Before any episode changes a variable.
        self._trial = trial = run_trial(self._factory, max_steps, global_state)
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(trial.environments)
        if trial.shares:
            trial.environments.close()  # They may hold what a worker's copy needs, such as a port.
        if not trial.settings.obeys_seed:
            warnings.warn(
                "The environment plays differently when it is reset with the same seed, so runs "
                "may not repeat. Seed its generators in reset(seed).",
                stacklevel=1,
            )

        team, state_space = trial.team, trial.settings.state_space
        self.agent_spaces = team.agents
        low, high = (None, None) if team.discrete else team.action_bounds()
        self.spec = TeamSpec(
            tuple(str(agent.name) for agent in team.agents),
            team.observation_size,
            team.action_size,
            trial.settings.max_steps,
            low,
            high,
            first_choice=tuple(
                0 if x.joint else int(getattr(x.action_space, "start", 0)) for x in team.agents
            ),
            choice_parts=team.choice_parts(),
            state_size=state_space.size if state_space else 0,
            fixed_steps=trial.fixed_steps,
        )
        # What it does in a first episode is part of its identity: its rules may lie in any file.
        sizes = self.spec.max_steps, self.spec.state_size, trial.typical_steps
        self.cache_key = [self._factory.function, arguments, *sizes, trial.trace]

        workers = Workers(parcels, trial.settings, trial.trace)
        self._cleanup.callback(workers.close)
        count, eager = processes or _default_processes(), processes is not None
        self._new_pool = functools.partial(PythonPool, self._factory, trial, workers, count, eager)
        self._open_pool()

    @property
    def max_batch_size(self) -> int | None:  # type: ignore[override]
        return _ISOLATED_BATCH_SIZE if self._pool.shares else None

    @property
    def typical_steps(self) -> int:
        return self._trial.typical_steps

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        def reset(key: np.ndarray) -> Arrays:
            return self._pool.reset(episode_seeds(key, batch_size))

        return (), self._call(reset, [seed], batch_size)

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        return (), self._call(self._pool.step, [action], action.shape[0])

    def restart(
        self, state: State, time_step: TimeStep, seed: tf.Tensor, ended: tf.Tensor
    ) -> tuple[State, TimeStep]:
        def restart(key: np.ndarray, which: np.ndarray) -> Arrays:
            return self._pool.restart(episode_seeds(key, len(which)), which)

        ended = tf.convert_to_tensor(ended)
        return (), tf.cond(
            tf.reduce_any(ended),
            lambda: select(ended, self._call(restart, [seed, ended], ended.shape[0]), time_step),
            lambda: time_step,
        )

    def independent_copy(self) -> PettingZoo:
        other = copy.copy(self)
        other._cleanup = self._cleanup.enter_context(contextlib.ExitStack())
        other._open_pool()
        return other

    def film(self, seed: np.ndarray, actions: np.ndarray) -> list[np.ndarray]:
        """Replays the first episode of `reset(seed, ...)` with [T, N, ...] actions, as RGB frames.

        Long episodes skip steps evenly. Returns none if the environment does not render to arrays.
        """
        if not self._trial.renders:
            return []
        arguments = {**self._factory.arguments, "render_mode": "rgb_array"}
        factory = dataclasses.replace(self._factory, arguments=arguments)
        try:
            batch = PythonBatch(factory, Settings(self.spec.max_steps))
        except TypeError as error:
            if "render_mode" in str(error):
                return []
            raise
        with contextlib.closing(batch):
            latest, frames = batch.start([0], episode_seeds(seed, 1)), []
            stride = len(actions) // _MOST_FRAMES + 1
            for step in range(len(actions) + 1):
                last = step == len(actions) or latest.ended[0]
                if last or step % stride == 0:
                    with batch.running():
                        frames.append(np.array(batch.copies[0].render()))
                if last:
                    break
                latest = batch.step([0], actions[step][None])
        return [frame for frame in frames if frame.ndim == 3]

    def close(self) -> None:
        self._cleanup.close()

    def _open_pool(self) -> None:
        self._pool = self._new_pool()
        self._cleanup.callback(self._pool.close)

    def _call(
        self, function: Callable[..., Arrays], inputs: list[tf.Tensor], batch_size: int
    ) -> TimeStep:
        spec = self.spec
        team = [batch_size, spec.num_agents]
        shapes = dict.fromkeys(Arrays._fields, team) | {
            "observation": [*team, spec.observation_size],
            "action_mask": [*team, spec.action_size],
            "global_state": [batch_size, spec.state_size],
            "ended": [batch_size],
        }
        dtypes = list(map(tf.as_dtype, DTYPES))
        fields = tf.numpy_function(python_faults.remembered(function), inputs, dtypes)
        for field, shape in zip(fields, shapes.values(), strict=True):
            field.set_shape(shape)
        time_step = TimeStep(**dict(zip(shapes, fields, strict=True)))
        return time_step if spec.state_size else time_step._replace(global_state=())


def episode_seeds(key: np.ndarray, count: int) -> list[int]:
    """What each copy is reset with, for one stateless seed."""
    return np.random.default_rng(key.view(np.uint32)).integers(2**31, size=count).tolist()


def _default_processes() -> int:
    cores = int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or len(os.sched_getaffinity(0))
    return min(cores, _MOST_PROCESSES_BY_DEFAULT)
