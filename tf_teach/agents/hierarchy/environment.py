"""A task as its managers see it: one step is one decision, and every action spans [-1, 1]."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, State, TimeStep, select
from tf_teach.agents.hierarchy.worker import Worker, to_units
from tf_teach.errors import ConfigError


class _Progress(NamedTuple):
    state: State
    last: TimeStep
    steps: tf.Tensor


class HierarchicalEnvironment(BatchedEnvironment):
    """With a worker, an action is a sub-goal that it follows for `horizon` steps, and the reward
    is their sum. Without one, an action is the task's own, rescaled.

    Attributes:
        task: The environment underneath.
        worker: The frozen worker, or None.
    """

    def __init__(
        self,
        task: BatchedEnvironment,
        worker: Worker | None = None,
        clock: bool = False,
        rotations: Sequence[float] = (),
    ) -> None:
        """
        Args:
            task: An environment with continuous actions.
            worker: Follows the sub-goals.
            clock: Adds the share of time left to each observation. The time limit is then part
                of the task, and so a termination.
            rotations: Degrees by which each agent's body turns the goals it is given.
        """
        spec, self.task, self.worker, self._clock = task.spec, task, worker, clock
        self.compilable, self.max_batch_size = task.compilable, task.max_batch_size
        self.horizon = worker.horizon if worker else 1
        size = len(worker.subgoals.low) if worker else spec.action_size
        self.spec = dataclasses.replace(
            spec.with_unit_actions(size),
            observation_size=spec.observation_size + clock,
            max_steps=-(-spec.max_steps // self.horizon),
            fixed_steps=spec.fixed_steps and -(-spec.fixed_steps // self.horizon),
        )
        self._angles = np.radians(rotations, dtype=np.float32) if any(rotations) else None
        if self._angles is not None and size != 2:
            raise ConfigError(f"A rotation needs goals of 2 dimensions; these have {size}.")

    @property
    def typical_steps(self) -> int:
        return -(-self.task.typical_steps // self.horizon)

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

    def restart(
        self, state: State, time_step: TimeStep, seed: tf.Tensor, ended: tf.Tensor
    ) -> tuple[State, TimeStep]:
        start = self.task.restart(state.state, state.last, seed, ended)
        progress = select(ended, _Progress(*start, tf.zeros_like(state.steps)), state)
        return progress, self._seen(progress)

    def independent_copy(self) -> BatchedEnvironment:
        other = copy.copy(self)
        other.task = self.task.independent_copy()
        return other

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        goal, last = self.goal(action), state.last
        last = last._replace(reward=tf.zeros_like(last.reward))
        if not isinstance(last.acting, tuple):  # An agent that has ended may return.
            going_on = tf.zeros_like(last.terminated)
            last = last._replace(terminated=going_on, truncated=going_on)
        state = state._replace(last=last)
        if self.horizon == 1:
            state = self._task_step(state, goal)
        else:
            (state,) = tf.while_loop(
                lambda _: True,
                lambda progress: (self._task_step(progress, goal),),
                (state,),
                maximum_iterations=self.horizon,
            )
        return state, self._seen(state)

    def _task_step(self, progress: _Progress, goal: tf.Tensor) -> _Progress:
        """Adds one of the task's steps to the decision. What has ended stays as it ended."""
        last, steps = progress.last, progress.steps + 1
        state, after = self.task.step(progress.state, self.follow(last.observation, goal))
        out_of_time = (steps >= self.task.spec.max_steps)[:, None]
        if isinstance(last.acting, tuple):
            counts = ~(last.terminated | last.truncated)
            running = tf.reduce_any(counts, axis=1)
        else:
            running, counts = ~last.ended, ~last.ended[:, None]
        after = select(running, after, last)._replace(
            observation=tf.where(counts[..., None], after.observation, last.observation),
            reward=last.reward + tf.where(counts, after.reward, 0.0),
            terminated=last.terminated | counts & (after.terminated | out_of_time & self._clock),
            truncated=last.truncated | counts & (after.truncated | out_of_time),
        )
        return _Progress(state, after, steps)

    def _seen(self, progress: _Progress) -> TimeStep:
        last = progress.last
        return last._replace(observation=self.observe(last.observation, progress.steps))

    def _in_task_units(self, action: tf.Tensor) -> tf.Tensor:
        spec = self.task.spec
        return to_units(action, np.asarray(spec.action_low), np.asarray(spec.action_high))
