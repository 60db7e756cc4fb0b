"""Learners of discrete actions whose gradient step another method can add a loss to."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.learner import Learner, Losses, ReplaySettings
from tf_teach.agents.windows import draw
from tf_teach.compute import replicas
from tf_teach.compute.compiled import Compiled
from tf_teach.policies.policy import Policy

Metrics = dict[str, tf.Tensor]
Objective = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""(the learner's own loss, its [B, T, N, A] masked values) -> the loss to minimise."""

_SAMPLED_UNROLLS = 128


@dataclasses.dataclass(frozen=True)
class Sampling:
    """What a discrete learner's updates are made from.

    Attributes:
        updates: Updates in a block.
        batch_size: Windows in an update.
        window: Consecutive steps in a window.
        replay_steps: The replay's capacity.
        replay_windows: If set, replay holds this many windows, in place of unrolls.
        rewarded_share: See `windows.draw`. It falls as learning rates do, since it biases values.
    """

    updates: int = 8
    batch_size: int = 8
    window: int = 3
    replay_steps: int = 100_000
    replay_windows: int | None = None
    rewarded_share: float = 0.0

    def updated(self, **settings: Any) -> Sampling:
        """With those settings that are not None."""
        return dataclasses.replace(self, **{name: x for name, x in settings.items() if x})


class DiscreteLearner(Learner):
    """Cuts what it is given into batches of windows, and takes a `step` on each.

    Its policy must have `action_values`.

    Attributes:
        sampling: Sets `replay`, `updates` and `batch_size`.
        block: The compiled loop of steps.
        batch_unit: Each replica's share of a batch is a multiple of this many windows.
        ever_allowed: [N, A] bool, the actions that some step has allowed each agent. Put it among
            the `variables`.
    """

    batch_unit = 1

    def __init__(self, policy: Policy, sampling: Sampling) -> None:
        self.policy, self.sampling = policy, sampling
        self.updates, self.batch_size = sampling.updates, sampling.batch_size
        steps = None if sampling.replay_windows else sampling.replay_steps
        self.replay = ReplaySettings(_SAMPLED_UNROLLS, None, steps, None, sampling.replay_windows)
        # Replay has a policy's state only for an item's start, so its windows must be items.
        if sampling.replay_windows or tf.nest.flatten(policy.initial_state(1)):
            self.replay = dataclasses.replace(
                self.replay, sample_size=self.updates * self.batch_size, window=sampling.window
            )
        self.ever_allowed = tf.Variable(
            np.zeros((policy.spec.num_agents, policy.spec.action_size), bool), trainable=False
        )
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

    def sampling_with(self, **settings: int | None) -> Sampling:
        """Its `sampling`, with those of a method's settings that are not None."""
        return self.sampling.updated(**settings)

    def observe(self, sample: Trajectory) -> None:
        """Updates running statistics from a fair sample of replay, before a block of steps."""

    @property
    def usual_mask(self) -> np.ndarray:
        return self.ever_allowed.numpy()

    def update(self, trajectory: Trajectory, seed: np.ndarray, rate: float = 1.0) -> Losses:
        allowed = trajectory.action_mask[:, :-1] & trajectory.active[..., None]
        self.ever_allowed.assign(self.usual_mask | allowed.any(axis=(0, 1)))
        self.observe(trajectory)
        window, share = self.sampling.window, rate * self.sampling.rewarded_share
        if share or not self.replay.window:
            slots = None if self.replay.window else window
            trajectory = draw(trajectory, slots, self.updates * self.batch_size, share, seed)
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
