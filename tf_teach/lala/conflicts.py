"""Which of two agents' decisions conflict."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tf_teach.agents.masking import active_mean
from tf_teach.errors import ConfigError

ConflictRule = Callable[[int, int], float]
"""(one agent's action, another's) -> whether they conflict, or how much, from 0 to 1."""


class Conflicts:
    """A conflict rule as a linear map. With no rule, equal choices conflict, for any A."""

    def __init__(self, rule: ConflictRule | None = None, actions: int = 0) -> None:
        self.matrix = None
        if rule is None:
            return
        if not callable(rule):
            raise ConfigError("Lala.conflict_rule must be a function of two actions, as @name.")
        matrix = np.array([[rule(a, b) for b in range(actions)] for a in range(actions)], "float32")
        if not ((matrix >= 0) & (matrix <= 1)).all() or (matrix != matrix.T).any():
            raise ConfigError("Lala.conflict_rule must be symmetric, with values from 0 to 1.")
        self.matrix = matrix

    def opposed(self, decisions: tf.Tensor, axis: int = -1) -> tf.Tensor:
        """For each action along `axis`, the chance that it conflicts with the decision."""
        if self.matrix is None:
            return decisions
        channels = "f" * (-1 - axis)
        return tf.einsum(f"...a{channels},ab->...b{channels}", decisions, self.matrix)

    def rate(self, decisions: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
        """The share of active agents whose likeliest action conflicts with another's.

        `decisions` are [..., N, A] probabilities or values, and `active` is [..., N].
        """
        chosen = tf.one_hot(tf.argmax(decisions, axis=-1), decisions.shape[-1])
        chosen *= tf.cast(active, tf.float32)[..., None]
        others = tf.reduce_sum(chosen, axis=-2, keepdims=True) - chosen
        clashes = tf.reduce_sum(chosen * self.opposed(others), axis=-1)
        return active_mean(tf.cast(clashes > 0, tf.float32), active)
