"""Value decomposition: who learns as a team, and how their values add up."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.normalizers import Normalizer
from tf_teach.policies.policy import Variables

_LEAST_CORRELATION = 0.2
_WIDTH = 32


class Alliances:
    """Two agents are allies if their rewards rise and fall together, or if neither has varied.

    Attributes:
        allies: [N, N] float32, 1 for allies and 0 for the rest.
        moments: [4, N, N] float64 sums over the steps on which agents i and j both acted: of 1, of
            i's reward, of its square, and of the two rewards' product.
    """

    def __init__(self, agents: int, always: bool) -> None:
        """With `always`, all agents are allies whatever their rewards."""
        self.allies = tf.Variable(np.ones((agents, agents), np.float32), trainable=False)
        self.moments = tf.Variable(np.zeros((4, agents, agents)), trainable=False)
        self._always = always

    @property
    def variables(self) -> Variables:
        return {"allies": self.allies, "moments": self.moments}

    def restart(self) -> None:
        self.allies.assign(tf.ones_like(self.allies))
        self.moments.assign(tf.zeros_like(self.moments))

    def observe(self, sample: Trajectory) -> None:
        if self._always:
            return
        acted = sample.active.reshape(-1, sample.active.shape[-1]).astype(float)
        reward = sample.reward.reshape(acted.shape) * acted
        sums = [acted.T @ acted, reward.T @ acted, (reward**2).T @ acted, reward.T @ reward]
        self.moments.assign(moments := self.moments.numpy() + sums)
        mean, square, product = moments[1:] / np.maximum(moments[0], 1)
        variance = square - mean**2
        variance[variance <= 1e-12 * square] = 0  # What is left of a constant is rounding.
        spread = np.sqrt(variance * variance.T)
        together = (spread > 0) & (product - mean * mean.T > _LEAST_CORRELATION * spread)
        self.allies.assign((together | (variance + variance.T == 0)).astype(np.float32))


class Qmix(tf.keras.layers.Layer):
    """QMIX: the team's value rises with each agent's, by weights that the global state sets.

    It is the agents' mean, which is VDN, plus a monotonic network that starts near 0.
    """

    def __init__(self, spec: TeamSpec) -> None:
        super().__init__()
        self.normalizer = Normalizer(1, spec.state_size)
        self._sizes = [spec.num_agents * _WIDTH, _WIDTH, _WIDTH, 1]
        self._hidden = tf.keras.layers.Dense(2 * _WIDTH, "relu")
        small = tf.keras.initializers.VarianceScaling(0.01)
        self._weights = tf.keras.layers.Dense(sum(self._sizes), kernel_initializer=small)
        self(tf.zeros([1, 1, spec.num_agents]), tf.zeros([1, 1, spec.state_size]))

    def call(self, values: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """[B, T, 1] from [B, T, N] values and the [B, T, S] state."""
        weights = self._weights(self._hidden(self.normalizer.standardize(state)))
        first, bias, second, baseline = tf.split(weights, self._sizes, axis=-1)
        first = tf.reshape(tf.abs(first), [*values.shape, _WIDTH])
        hidden = tf.nn.elu(tf.reduce_mean(values[..., None] * first, axis=-2) + bias)
        mixed = tf.reduce_sum(hidden * tf.abs(second), axis=-1, keepdims=True) + baseline
        return tf.reduce_mean(values, axis=-1, keepdims=True) + mixed
