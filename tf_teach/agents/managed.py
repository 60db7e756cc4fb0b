"""A task as its managers see it: one step is one decision, and every action spans [-1, 1]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, State, TeamSpec, TimeStep
from tf_teach.agents.worker import Worker, to_units
from tf_teach.errors import ConfigError


class _Progress(NamedTuple):
    state: State
    last: TimeStep
    steps: tf.Tensor


class Managed(BatchedEnvironment):
    """With a worker, an action is a sub-goal that it follows for `horizon` steps, and the reward
    is their sum. Without one, an action is the task's own, rescaled.

    Attributes:
        task: The environment underneath.
        worker: The frozen worker, or None.
        horizon: The task's steps per decision.
    """

    def __init__(
        self,
        task: BatchedEnvironment,
        worker: Worker | None = None,
        horizon: int = 1,
        clock: bool = False,
        rotations: Sequence[float] = (),
    ) -> None:
        """
        Args:
            task: An environment with continuous actions.
            worker: Follows the sub-goals.
            horizon: Steps per decision.
            clock: Adds the share of time left to each observation. The time limit is then part
                of the task, and so a termination.
            rotations: Degrees by which each agent's body turns the goals it is given.
        """
        spec = task.spec
        self.task, self.worker, self.horizon, self._clock = task, worker, horizon, clock
        self.compilable = task.compilable
        size = len(worker.subgoals.low) if worker else spec.action_size
        bound = np.ones((spec.num_agents, size), np.float32)
        decisions = -(-spec.max_steps // horizon)
        self.spec = TeamSpec(
            spec.agents, spec.observation_size + clock, size, decisions, -bound, bound
        )
        self._angles = np.radians(rotations, dtype=np.float32) if any(rotations) else None
        if self._angles is not None and size != 2:
            raise ConfigError(f"A rotation needs goals of 2 dimensions; these have {size}.")

    @property
    def shape(self) -> tuple[int, int, int]:
        """(N, O, G), as learners take it."""
        return self.spec.num_agents, self.spec.observation_size, self.spec.action_size

    def observe(self, observation: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
        """What managers see, from the task's [B, N, O] observations after [B] steps."""
        if not self._clock:
            return observation
        left = 1 - tf.cast(steps, tf.float32)[:, None, None] / self.task.spec.max_steps
        return tf.concat([observation, left + tf.zeros_like(observation[..., :1])], axis=-1)

    def goal(self, action: tf.Tensor) -> tf.Tensor:
        """The [B, N, G] sub-goal, or primitive action, that a decision means, in its own units."""
        if self._angles is not None:
            x, y = tf.unstack(action, axis=-1)
            cos, sin = np.cos(self._angles), np.sin(self._angles)
            action = tf.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)
        if self.worker:
            return to_units(action, self.worker.subgoals.low, self.worker.subgoals.high)
        return self._in_task_units(action)

    def follow(self, observation: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        """The task's action that pursues `goal`."""
        return self._in_task_units(self.worker.act(observation, goal)) if self.worker else goal

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        progress = _Progress(*self.task.reset(seed, batch_size), tf.zeros([batch_size], tf.int32))
        return progress, self._seen(progress)

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        goal = self.goal(action)

        def advance(progress: _Progress) -> tuple[_Progress]:
            last = progress.last
            inner, after = self.task.step(progress.state, self.follow(last.observation, goal))
            steps = progress.steps + 1
            out_of_time = (steps >= self.task.spec.max_steps)[:, None]
            # An agent that has left keeps the observation and the ending that it left with.
            playing = ~(last.terminated | last.truncated)
            after = last._replace(
                observation=tf.where(playing[..., None], after.observation, last.observation),
                reward=last.reward + tf.where(playing, after.reward, 0.0),
                terminated=last.terminated
                | playing & (after.terminated | out_of_time & self._clock),
                truncated=last.truncated | playing & (after.truncated | out_of_time),
            )
            return (_Progress(inner, after, steps),)

        state = state._replace(last=state.last._replace(reward=tf.zeros_like(state.last.reward)))
        if self.horizon == 1:
            (state,) = advance(state)
        else:
            (state,) = tf.while_loop(
                lambda _: True, advance, (state,), maximum_iterations=self.horizon
            )
        return state, self._seen(state)

    def _seen(self, progress: _Progress) -> TimeStep:
        observation, reward, terminated, truncated, *_ = progress.last
        observation = self.observe(observation, progress.steps)
        return self.time_step(observation, reward, terminated, truncated)

    def _in_task_units(self, action: tf.Tensor) -> tf.Tensor:
        spec = self.task.spec
        return to_units(action, np.asarray(spec.action_low), np.asarray(spec.action_high))
