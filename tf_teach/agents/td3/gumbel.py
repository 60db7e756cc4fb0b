"""TD3 for an action that starts with a yes or no, through a Gumbel-softmax."""

from __future__ import annotations

import tensorflow as tf

from tf_teach.agents.td3.agent import Matd3Agent


def straight_through_gumbel(logit: tf.Tensor, normal: tf.Tensor) -> tf.Tensor:
    """A 0 or 1 sample with the gradient of its softmax at temperature 1.

    With two choices, the difference of their Gumbel noises is logistic; it is made from `normal`.
    """
    uniform = tf.clip_by_value(tf.math.erfc(-normal / 2**0.5) / 2, 1e-6, 1 - 1e-6)
    soft = tf.sigmoid(logit + tf.math.log(uniform / (1 - uniform)))
    return soft + tf.stop_gradient(tf.round(soft) - soft)


class GumbelAgent(Matd3Agent):
    """The actor's first output is the logit of a yes."""

    def _target_actions(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        goal = super()._target_actions(outputs, noise)[..., 1:]
        return tf.concat([tf.cast(outputs[..., :1] > 0, tf.float32), goal], axis=-1)

    def _actions_for_gradient(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        when = straight_through_gumbel(outputs[..., :1], noise[..., :1])
        return tf.concat([when, tf.tanh(outputs[..., 1:])], axis=-1)
