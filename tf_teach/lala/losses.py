"""The paper's equations 1 to 4, and two further terms, as pure functions.

Decisions and advice are [B, T, N, A] distributions, and `active` is [B, T, N] bool. `on_advice`
and `on_agent` are the discriminators' logits that a set is the advisor's, [N, sets]. `occupied` is
false for the sets that are all padding.
"""

from __future__ import annotations

import tensorflow as tf

from tf_teach.agents.masking import active_mean
from tf_teach.compute import replicas
from tf_teach.lala.conflicts import Conflicts

_TINY = 1e-8


def advisor_loss(
    advice: tf.Tensor, decisions: tf.Tensor, active: tf.Tensor, conflicts: Conflicts
) -> tf.Tensor:
    """Equation 1: temporal discontinuity, spatial conflict and the label term, all summed."""
    decisions = tf.stop_gradient(decisions)
    continuity = tf.reduce_sum(advice[:, :-1] * advice[:, 1:], axis=-1)
    # Each temporal edge is counted from both of its ends.
    temporal = 2 * _sum(tf.nn.softplus(-continuity), active[:, :-1] & active[:, 1:])

    overlap = tf.reduce_sum(advice[:, :, :, None] * conflicts.opposed(advice)[:, :, None], axis=-1)
    pairs = active[..., None] & active[:, :, None] & ~tf.eye(active.shape[2], dtype=tf.bool)
    spatial = _sum(tf.nn.softplus(overlap), pairs)

    confidence = tf.where(active, tf.reduce_max(decisions, axis=-1), -1.0)
    most_confident = tf.one_hot(tf.argmax(confidence, axis=-1), active.shape[2], True, False)
    middle = (advice + decisions) / 2
    divergence = (_relative_entropy(advice, middle) + _relative_entropy(decisions, middle)) / 2
    return temporal + spatial + _sum(divergence, most_confident & active)


def discriminator_loss(on_advice: tf.Tensor, on_agent: tf.Tensor, occupied: tf.Tensor) -> tf.Tensor:
    """Equation 2, [N]: -E[log D(advice) + log(1 - D(agent))]."""
    return -_expectation(tf.math.log_sigmoid(on_advice) + tf.math.log_sigmoid(-on_agent), occupied)


def agent_loss(
    own_loss: tf.Tensor, on_agent: tf.Tensor, occupied: tf.Tensor, weight: float
) -> tf.Tensor:
    """Equation 3, averaged over the agents: the learner's own loss + λ E[log(1 - D(agent))]."""
    return own_loss + weight * tf.reduce_mean(
        _expectation(tf.math.log_sigmoid(-on_agent), occupied)
    )


def boosted_advisor_loss(
    equation_1: tf.Tensor, on_advice: tf.Tensor, occupied: tf.Tensor, weight: float
) -> tf.Tensor:
    """Equation 4: equation 1 - μ Σ_i E[log D_i(advice)]."""
    return equation_1 - weight * tf.reduce_sum(
        _expectation(tf.math.log_sigmoid(on_advice), occupied)
    )


def distillation_loss(advice: tf.Tensor, logits: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    """The mean KL divergence from the advice to the decisions that have these logits."""
    advice = tf.stop_gradient(advice)
    terms = advice * (tf.math.log(advice + _TINY) - tf.nn.log_softmax(logits))
    return active_mean(tf.reduce_sum(terms, axis=-1), active)


def expected_cost(advice: tf.Tensor, cost: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    """What following the advice would cost, over all vertices. `cost` is [B, T, N, A]."""
    return _sum(tf.reduce_sum(advice * cost, axis=-1), active)


def _relative_entropy(p: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(p * (tf.math.log(p + _TINY) - tf.math.log(q + _TINY)), axis=-1)


def _sum(x: tf.Tensor, where: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.where(where, x, 0.0))


def _expectation(x: tf.Tensor, occupied: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(occupied, tf.float32)
    sets = replicas.total(tf.reduce_sum(weights, -1))
    return tf.math.divide_no_nan(tf.reduce_sum(weights * x, -1), sets)
