"""Collects experience in unrolls of a fixed length."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, TimeStep
from environments.rollout import Position, unroll
from environments.trajectory import Trajectory
from tf_teach.compute.compiled import Compiled
from tf_teach.policies.policy import Policy, Variables


class Tally(NamedTuple):
    """What was played.

    Attributes:
        episodes: How many ended.
        steps: In the task's own steps.
        total_return: Of the episodes that ended, each averaged over the agents.
    """

    episodes: Any = 0.0
    steps: Any = 0.0
    total_return: Any = 0.0


def play(
    environment: BatchedEnvironment,
    policy: Policy,
    position: Position,
    slots: int,
    noise: Any = (),
    reset_seed: tf.Tensor | None = None,
    limit: tf.Tensor | None = None,
) -> tuple[Trajectory, tf.Tensor, Position]:
    """One unroll, in a compiled graph, with its `Tally` as a vector and the position after it."""

    def act(time_step: TimeStep, state: Any, t: tf.Tensor) -> Any:
        return policy.act(time_step, state, tf.nest.map_structure(lambda x: tf.gather(x, t), noise))

    played = unroll(environment, act, position, slots, reset_seed, limit)
    finished = tf.cast(played.finished, tf.float32)
    steps = tf.cast(played.trajectory.played, tf.float32) * environment.horizon
    returns = finished * tf.reduce_mean(played.returns, axis=-1)
    tally = tf.stack([tf.reduce_sum(x) for x in (finished, steps, returns)])
    return played.trajectory, tally, played.position


class Collector:
    """Steps `copies` of an environment.

    If an episode always fits in `unroll_steps`, each unroll is one whole episode in each copy.
    Otherwise the copies carry on from one unroll to the next, and reset when they end.

    Attributes:
        environment: What it plays in.
        copies: B.
        slots: T.
        continues: Whether episodes carry on between unrolls.
        variables: The episodes in progress, for checkpoints.
    """

    def __init__(
        self, environment: BatchedEnvironment, policy: Policy, copies: int, unroll_steps: int | None
    ) -> None:
        """`policy` says how the state of the policies that it will play is laid out."""
        self.environment, self.copies, self._policy = environment, copies, policy
        self.slots = min(unroll_steps or environment.spec.max_steps, environment.spec.max_steps)
        self.continues = self.slots < environment.spec.max_steps
        self.variables: Variables = {}
        if self.continues:
            self.environment, self._begun = environment.independent_copy(), False
            traced = tf.function(self._start, autograph=False).get_concrete_function(
                tf.zeros(2, "int32")
            )
            self._layout = traced.structured_outputs
            self.variables = {
                f"position/{index}": tf.Variable(tf.zeros(x.shape, _stored(x)), trainable=False)
                for index, x in enumerate(tf.nest.flatten(self._layout))
            }
            self._begin = Compiled(
                lambda seed: self._keep(self._start(seed)), environment.compilable
            )

    def prepare(self, seed: np.ndarray, fresh: bool) -> None:
        """Starts new episodes if `fresh`. A Python environment's also don't outlive its process."""
        if self.continues and (fresh or not (self._begun or self.environment.compilable)):
            self._begin(seed)
            self._begun = True

    def unroll(
        self, policy: Policy, seed: tf.Tensor, noise: Any, limit: tf.Tensor | None = None
    ) -> tuple[Trajectory, tf.Tensor]:
        """The next unroll, of at most `limit` slots, and its `Tally` as a vector.

        Call it in a compiled graph.
        """
        if not self.continues:
            start = self._start(seed)
            return play(self.environment, policy, start, self.slots, noise, limit=limit)[:2]
        parts = zip(self.variables.values(), tf.nest.flatten(self._layout), strict=True)
        position = tf.nest.pack_sequence_as(self._layout, [tf.cast(v, x.dtype) for v, x in parts])
        trajectory, tally, position = play(
            self.environment, policy, position, self.slots, noise, seed + 3, limit
        )
        self._keep(position)
        return trajectory, tally

    def _start(self, seed: tf.Tensor) -> Position:
        start = self.environment.reset(seed, self.copies)
        return Position.at_start(start, self._policy.initial_state(self.copies))

    def _keep(self, position: Position) -> None:
        for variable, x in zip(self.variables.values(), tf.nest.flatten(position), strict=True):
            variable.assign(tf.cast(x, variable.dtype))


def _stored(x: tf.Tensor) -> tf.DType:
    """TensorFlow keeps int32 variables off a GPU, where XLA could not reach them."""
    return tf.int64 if x.dtype == tf.int32 else x.dtype
