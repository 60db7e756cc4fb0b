"""Operations on the choices that are allowed, and the agents that are active."""

from __future__ import annotations

import tensorflow as tf

from tf_teach.compute import replicas

FORBIDDEN = -1e9
"""The value or logit of a masked action. It is finite, so that 0 times it is 0."""

_SMALLEST_DEMAND = 0.03


def masked(values: tf.Tensor, action_mask: tf.Tensor) -> tf.Tensor:
    return tf.where(action_mask, values, FORBIDDEN)


def never_empty(action_mask: tf.Tensor) -> tf.Tensor:
    """An empty mask, as in padding or after an agent's last step, allows every action."""
    return action_mask | ~tf.reduce_any(action_mask, axis=-1, keepdims=True)


def active_mean(x: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    """The mean of `x` where `active`, or 0 if nowhere. A replica gets its share of it."""
    total = tf.reduce_sum(tf.where(active, x, 0.0))
    return tf.math.divide_no_nan(total, replicas.total(tf.reduce_sum(tf.cast(active, tf.float32))))


def claims(cells: tf.Tensor) -> tf.Tensor:
    """The softmax of [..., A, F] over A. `tf.nn.softmax` would transpose twice."""
    weights = tf.exp(cells - tf.stop_gradient(tf.reduce_max(cells, axis=-2, keepdims=True)))
    return weights / tf.reduce_sum(weights, axis=-2, keepdims=True)


def log_demand(demand: tf.Tensor) -> tf.Tensor:
    """The logarithm of summed `claims`, which stays finite for a choice that nobody claims."""
    return tf.math.log(demand + _SMALLEST_DEMAND)
