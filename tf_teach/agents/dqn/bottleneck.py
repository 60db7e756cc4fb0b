"""A Q-network that encodes its teammates' behaviour through an information bottleneck.

After Jin et al. 2021 (arXiv 2109.14188), whose abstract gives the principle: compress the
observations, but keep what tells of the other agents' behaviour. The bound, the inputs and the
target are our choices; docs/lala.md lists them.
"""

from __future__ import annotations

from collections.abc import Sequence

import gin
import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.agents.dqn.flat import FlatQNetwork
from tf_teach.agents.dqn.networks import View, apply_layers, mlp
from tf_teach.config import checks


def bottleneck_loss(
    mean: tf.Tensor, log_deviation: tf.Tensor, logits: tf.Tensor, shares: tf.Tensor, beta: float
) -> tf.Tensor:
    """The variational bound on -I(code; behaviour) + β I(code; observations), up to a constant.

    Args:
        mean: [..., Z], of the Gaussian code.
        log_deviation: [..., Z].
        logits: [..., A], the prediction of `shares` from a sampled code.
        shares: [..., A], the fraction of teammates that took each action.
        beta: The price of a nat in the code.
    """
    surprise = -tf.reduce_sum(shares * tf.nn.log_softmax(logits), axis=-1)
    rate = 0.5 * (tf.square(mean) + tf.exp(2 * log_deviation) - 1) - log_deviation
    return surprise + beta * tf.reduce_sum(rate, axis=-1)


def teammate_shares(action: tf.Tensor, active: tf.Tensor, actions: int) -> tf.Tensor:
    """[..., N] actions -> [..., N, A]: the fraction of each agent's active teammates on each."""
    taken = tf.one_hot(action, actions) * tf.cast(active, tf.float32)[..., None]
    others = tf.reduce_sum(taken, axis=-2, keepdims=True) - taken
    return tf.math.divide_no_nan(others, tf.reduce_sum(others, axis=-1, keepdims=True))


@gin.configurable(denylist=["spec"])
class BottleneckQNetwork(FlatQNetwork):
    """A `FlatQNetwork` that also gets a code of the observation and of its last change.

    Args:
        code_size: Z.
        widths: The encoder's hidden layers.
        beta: See `bottleneck_loss`.
        weight: The bottleneck loss's weight beside the TD loss.
    """

    remembers = True

    def __init__(
        self,
        spec: TeamSpec,
        code_size: int = 16,
        widths: Sequence[int] = (64,),
        beta: float = 1e-3,
        weight: float = 1.0,
    ) -> None:
        super().__init__(spec)
        checks.count("BottleneckQNetwork", code_size=code_size)
        checks.widths("BottleneckQNetwork", widths=widths)
        checks.non_negative("BottleneckQNetwork", beta=beta, weight=weight)
        self._beta, self._weight, self._actions = beta, weight, spec.action_size
        self._encoder = mlp(widths, 2 * code_size)
        self._decoder = tf.keras.layers.Dense(spec.action_size)
        self._decoder(tf.zeros([1, code_size]))  # Acting never calls it, so build it here.

    def own_values(self, view: View) -> tf.Tensor:
        return self._values(view, self._inputs(view, self._encode(view)[0]))

    def training_values(
        self, views: View, action: tf.Tensor, active: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        rows, team = views.as_rows(), [*active.shape, -1]
        mean, log_deviation = (tf.reshape(x, team) for x in self._encode(rows))
        code = mean + tf.exp(log_deviation) * tf.random.stateless_normal(mean.shape, seed)
        shares = teammate_shares(action, active, self._actions)
        loss = bottleneck_loss(mean, log_deviation, self._decoder(code), shares, self._beta)
        values = self._values(rows, self._inputs(rows, tf.reshape(mean, [-1, mean.shape[-1]])))
        return tf.reshape(values, team), self._weight * loss

    def _encode(self, view: View) -> list[tf.Tensor]:
        now, before = (self._standardized(view, x) for x in (view.observation, view.previous))
        return tf.split(apply_layers(self._encoder, tf.concat([now, now - before], -1)), 2, axis=-1)
