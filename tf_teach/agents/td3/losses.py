"""TD3's losses (HMAT's eqs. 1 and 2), from tensors to tensors. C counts critics."""

from __future__ import annotations

import tensorflow as tf

from environments.trajectory import Trajectory


def smoothed_action(action: tf.Tensor, noise: tf.Tensor, clip: float) -> tf.Tensor:
    """The target action of eq. 1, kept within [-1, 1]."""
    return tf.clip_by_value(action + tf.clip_by_value(noise, -clip, clip), -1.0, 1.0)


def critic_loss(
    values: tf.Tensor,
    next_values: tf.Tensor,
    reward: tf.Tensor,
    discount: tf.Tensor,
    weight: tf.Tensor,
) -> tf.Tensor:
    """Eq. 1: the batch's mean squared error, summed over twins and critics.

    `values` and `next_values` are [2, B, C], twins first; the rest are [B, C].
    """
    target = tf.stop_gradient(reward + discount * tf.reduce_min(next_values, axis=0))
    return tf.reduce_sum(tf.reduce_mean(weight * tf.square(values - target), axis=1))


def policy_loss(values: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
    """Eq. 2: minus the batch's mean value of the actors' own actions; [B, C] each."""
    return -tf.reduce_sum(tf.reduce_mean(weight * values, axis=0))


def squared_distance(x: tf.Tensor, target: tf.Tensor | float, weight: tf.Tensor) -> tf.Tensor:
    """The batch's mean squared error per dimension, summed over agents.

    `x` and `target` are [B, N, A]; `weight` is [B, N].
    """
    return tf.reduce_sum(tf.reduce_mean(weight[..., None] * tf.square(x - target), axis=[0, 2]))


def n_step_returns(
    trajectory: Trajectory, gamma: float, steps: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Looks up to `steps` ahead from each slot, but not past its episode or the trajectory.

    Returns:
        The discounted sum of rewards, [B, T, N]; the discount after them, which lacks the one
        gamma that the critic applies, [B, T, N]; and the observation to bootstrap from, [B, T].
    """

    def shifted(x: tf.Tensor, ahead: int) -> tf.Tensor:
        return tf.concat([x[:, ahead:], tf.zeros_like(x[:, :ahead])], axis=1)

    total, discount, reached = trajectory.reward, trajectory.discount, trajectory.played
    later = tf.range(1, reached.shape[1] + 1) + tf.zeros_like(reached, tf.int32)
    for ahead in range(1, min(steps, reached.shape[1])):
        reached &= shifted(trajectory.played, ahead)
        weight = tf.where(reached[..., None], gamma * discount, 0.0)
        total += weight * shifted(trajectory.reward, ahead)
        discount = tf.where(
            reached[..., None], weight * shifted(trajectory.discount, ahead), discount
        )
        later += tf.cast(reached, tf.int32)
    return total, discount, later
