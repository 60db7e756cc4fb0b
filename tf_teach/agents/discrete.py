"""Learners of discrete actions whose gradient step another method can add a loss to."""

from __future__ import annotations

import abc
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.learner import Learner, Losses
from tf_teach.compute import replicas
from tf_teach.compute.compiled import Compiled

Metrics = dict[str, tf.Tensor]
Objective = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""(the learner's own loss, its [B, T, N, A] masked values) -> the loss to minimise."""


class DiscreteLearner(Learner):
    """Splits what it is given into batches of whole items, and takes a `step` on each.

    Its policy must have `action_values`.

    Attributes:
        block: The compiled loop of steps.
        batch_unit: Each replica's share of a batch is a multiple of this many items.
    """

    batch_unit = 1

    def __init__(self) -> None:
        self._replicas = replicas.Replicas()
        self.block = Compiled(self._update_block, xla=self._replicas.count == 1)

    @abc.abstractmethod
    def step(
        self, batch: Trajectory, seed: tf.Tensor, objective: Objective | None = None
    ) -> Metrics:
        """One gradient step, in a compiled graph."""

    @abc.abstractmethod
    def scale_rate(self, fraction: tf.Tensor) -> None:
        """Sets its learning rates to a fraction of their first values."""

    def update(self, trajectory: Trajectory, seed: np.ndarray, rate: float = 1.0) -> Losses:
        metrics = self.block(trajectory, seed, np.float32(rate))
        return {name: float(value) for name, value in metrics.items()}

    def _update_block(self, sample: Trajectory, seed: tf.Tensor, rate: tf.Tensor) -> Metrics:
        self.scale_rate(rate)
        batches = tf.nest.map_structure(
            lambda x: tf.reshape(x, [self.updates, -1, *x.shape[1:]]), sample
        )

        @tf.function(autograph=False)
        def step(index: tf.Tensor) -> Metrics:
            batch = tf.nest.map_structure(lambda x: tf.gather(x, index), batches)
            with self._replicas.strategy.scope():
                return self._replicas.run(
                    lambda share: self.step(share, seed + index), batch, self.batch_unit
                )

        names = step.get_concrete_function(tf.constant(0)).structured_outputs
        _, totals = tf.while_loop(
            lambda index, totals: index < self.updates,
            lambda index, totals: (index + 1, tf.nest.map_structure(tf.add, totals, step(index))),
            (tf.constant(0), dict.fromkeys(names, 0.0)),
        )
        return {name: total / self.updates for name, total in totals.items()}
