"""What a policy network makes of an agent's observation before its first layer."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from tf_teach.agents.normalizers import Normalizer, Rows

MOST_COMPARED = 32
"""Longer observations get no comparisons, whose number grows with the square of the length."""
_SHARPNESS = 2.0


class Comparisons(tf.keras.layers.Layer):
    """For each two numbers in an observation: which is the larger, and whether they are close.

    Tasks often give positions and turn on their differences. From these inputs, what is learned in
    one place holds in every other.
    """

    def __init__(self, members: int, length: int) -> None:
        super().__init__()
        first, second = np.triu_indices(length, 1)
        each = np.eye(length, dtype=np.float32)
        self._pairing = each[:, first] - each[:, second]
        self._normalizer = Normalizer(members, len(first), centres=False)

    @classmethod
    def if_affordable(cls, members: int, length: int) -> Comparisons | None:
        return cls(members, length) if 2 <= length <= MOST_COMPARED else None

    def compare(self, x: tf.Tensor, rows: Rows) -> tf.Tensor:
        """[..., O] -> [..., O (O - 1)], in [-1, 1]."""
        sign = tf.tanh(_SHARPNESS * self._normalizer.standardize(x @ self._pairing, rows))
        return tf.concat([sign, 1 - 2 * tf.square(sign)], axis=-1)

    def observe(self, x: np.ndarray, seen: np.ndarray) -> None:
        """As `Normalizer.observe`."""
        self._normalizer.observe(x.reshape(-1, x.shape[-1]) @ self._pairing, seen)
