"""Reshaping that keeps static sizes."""

from __future__ import annotations

import numpy as np
import tensorflow as tf


def flatten(x: tf.Tensor, axis: int) -> tf.Tensor:
    """Merges the dimensions from `axis` on. The batch size may be unknown."""
    batch = x.shape[0] or -1
    return tf.reshape(x, [batch, *x.shape[1:axis], int(np.prod(x.shape[axis:]))])
