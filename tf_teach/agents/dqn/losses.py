"""Q-learning's targets and losses, from tensors to tensors."""

from __future__ import annotations

import tensorflow as tf

from tf_teach.agents.masking import masked
from tf_teach.compute import replicas


def chosen_values(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """[..., A] values of the [...] actions taken."""
    return tf.reduce_sum(values * tf.one_hot(action, values.shape[-1]), axis=-1)


def best_values(values: tf.Tensor, action_mask: tf.Tensor, chooser: tf.Tensor) -> tf.Tensor:
    """What a target bootstraps from: [..., A] `values` at the allowed action that `chooser` rates
    highest. In double Q-learning those are the target network's values and the learner's.
    """
    return chosen_values(values, tf.argmax(masked(chooser, action_mask), axis=-1))


def lambda_returns(
    reward: tf.Tensor, discount: tf.Tensor, after: tf.Tensor, active: tf.Tensor, decay: float
) -> tf.Tensor:
    """Peng's Q(λ) targets: a mean of the returns of 1, 2... steps, each `decay` times as weighty.

    All are [B, T, N]. `after` is the value after each step. A return bootstraps in full at the
    window's end, and before a slot that is not `active`.
    """
    rewards, discounts, values, goes_on = (
        tf.unstack(x, axis=1) for x in (reward, discount, after, active)
    )
    returns = [rewards[-1] + discounts[-1] * values[-1]]
    for t in reversed(range(len(rewards) - 1)):
        later = values[t] + tf.where(goes_on[t + 1], decay * (returns[0] - values[t]), 0.0)
        returns.insert(0, rewards[t] + discounts[t] * later)
    return tf.stop_gradient(tf.stack(returns, axis=1))


def team_errors(errors: tf.Tensor, active: tf.Tensor, allies: tf.Tensor) -> tf.Tensor:
    """VDN: each agent's TD error becomes the mean of its active allies', its own included.

    `errors` and `active` are [..., N]; `allies` is [N, N], 1 or 0.
    """
    weight = tf.cast(active, tf.float32)[..., None, :] * allies
    total = tf.reduce_sum(weight * tf.where(active, errors, 0.0)[..., None, :], axis=-1)
    return tf.math.divide_no_nan(total, tf.reduce_sum(weight, axis=-1))


def imitation_loss(logits: tf.Tensor, advice: tf.Tensor) -> tf.Tensor:
    """The cross-entropy of [..., A] masked logits to the [...] advised actions."""
    return -chosen_values(tf.nn.log_softmax(logits), advice)


def action_information(logits: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    """How much an agent's softmax choice tells of its observation: their mutual information over
    a batch, in nats, averaged over the N agents. `logits` are [B, T, N, A]; `active` is [B, T, N].
    """
    weight = tf.cast(active, tf.float32)[..., None]
    weight = tf.math.divide_no_nan(weight, replicas.total(tf.reduce_sum(weight, axis=[0, 1])))
    log_chance = tf.nn.log_softmax(logits)
    joint = weight * tf.exp(log_chance)
    usual = tf.stop_gradient(replicas.total(tf.reduce_sum(joint, axis=[0, 1])))
    return tf.reduce_sum(joint * (log_chance - tf.math.log(usual + 1e-8))) / active.shape[-1]
