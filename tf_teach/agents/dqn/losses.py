"""Q-learning's target, from tensors to tensors."""

from __future__ import annotations

import tensorflow as tf

from tf_teach.agents.masking import masked


def chosen_values(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """[..., A] values of the [...] actions taken."""
    return tf.reduce_sum(values * tf.one_hot(action, values.shape[-1]), axis=-1)


def best_values(values: tf.Tensor, action_mask: tf.Tensor) -> tf.Tensor:
    """What the target bootstraps from: the best of the [..., A] values that are allowed."""
    return tf.stop_gradient(tf.reduce_max(masked(values, action_mask), axis=-1))
