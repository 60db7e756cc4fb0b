"""Turns advised episodes and their rewards into the teacher's own trajectories."""

from __future__ import annotations

import tensorflow as tf

from environments.trajectory import Trajectory


def along_episode(
    advised: Trajectory, features: tf.Tensor, action: tf.Tensor, reward: tf.Tensor
) -> Trajectory:
    """Each decision leads to the next.

    `features` are [B, T + 1, K, F]; `action` is [B, T, K, ·]; `reward` is [B, T].
    """
    goes_on = tf.reduce_max(advised.discount, axis=-1)
    return _for_each_pair(features, action, reward, goes_on, advised.played)


def across_update(
    played: tf.Tensor,
    before: tf.Tensor,
    after: tf.Tensor,
    action: tf.Tensor,
    reward: tf.Tensor,
    discount: tf.Tensor,
) -> Trajectory:
    """The paper's experience: each decision leads to itself, as the updated students see it.

    So each is an episode of one step, and takes two slots. `before` and `after` are [B, T, K, F]
    features; `played`, `reward` and `discount` are [B, T].
    """

    def alternate(even: tf.Tensor, odd: tf.Tensor | None = None) -> tf.Tensor:
        both = tf.stack([even, tf.zeros_like(even) if odd is None else odd], axis=2)
        return tf.reshape(both, [even.shape[0], -1, *even.shape[2:]])

    features = tf.concat([alternate(before, after), after[:, -1:]], axis=1)
    return _for_each_pair(features, *map(alternate, (action, reward, discount, played)))


def _for_each_pair(
    features: tf.Tensor,
    action: tf.Tensor,
    reward: tf.Tensor,
    discount: tf.Tensor,
    played: tf.Tensor,
) -> Trajectory:
    active = tf.broadcast_to(played[..., None], action.shape[:3])
    reward, discount = (tf.where(active, x[..., None], 0.0) for x in (reward, discount))
    return Trajectory(features, action, reward, discount, active, played, tf.zeros_like(reward))
