"""Exploration. Continuous actions span [-1, 1]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep
from tf_teach.policies.policy import Policy, PolicyStep


def standard_normal(uniform: tf.Tensor) -> tf.Tensor:
    """From uniform draws in [-1, 1], so that one draw serves every kind of noise."""
    return 2**0.5 * tf.math.erfinv(uniform * (1 - 1e-6))


def among(agents: Sequence[int], count: int) -> np.ndarray:
    """[N, 1] float32: 1 for the listed agents of `count`."""
    return np.isin(np.arange(count), agents).astype(np.float32)[:, None]


class GaussianPolicy(Policy):
    """Adds noise with standard deviation `stddev` to the actions of some `agents`."""

    def __init__(self, policy: Policy, stddev: float, agents: Sequence[int]) -> None:
        super().__init__(policy.spec, policy.variables)
        self._policy, self._stddev = policy, stddev
        self._explores = among(agents, policy.spec.num_agents)

    def initial_state(self, batch_size: int) -> Any:
        return self._policy.initial_state(batch_size)

    def noise(
        self, seed: tf.Tensor, shape: Sequence[int], scale: Any = 1.0, random_share: Any = 0.0
    ) -> Any:
        shape = [3, *shape, self.spec.num_agents, self.spec.action_size]
        normal, uniform, coin = tf.unstack(tf.random.stateless_uniform(shape, seed + 1, -1, 1))
        at_random = (coin[..., :1] + 1) / 2 < random_share * self._explores
        return scale * self._stddev * self._explores * standard_normal(normal), uniform, at_random

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        step, (offset, uniform, at_random) = self._policy.act(time_step, state), noise
        noisy = tf.clip_by_value(step.action + offset, -1.0, 1.0)
        return step._replace(action=tf.where(at_random, uniform, noisy))


class UniformPolicy(Policy):
    """Acts uniformly at random."""

    def noise(self, seed: tf.Tensor, shape: Sequence[int], *unused: Any, **also: Any) -> Any:
        shape = [*shape, self.spec.num_agents, self.spec.action_size]
        return tf.random.stateless_uniform(shape, seed, -1, 1)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        if not self.spec.discrete:
            return PolicyStep(noise)
        allowed = tf.where(time_step.action_mask, noise, -2.0)
        return PolicyStep(tf.argmax(allowed, axis=-1, output_type=tf.int32))
