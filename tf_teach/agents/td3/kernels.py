"""A matrix product, phrased so that XLA compiles it to fast CPU code.

It computes what the plain version does, and relies on the flags in `compute/devices.py`.
"""

from __future__ import annotations

import tensorflow as tf


def product(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """[M, B, I] times [M, I, O]."""
    if kernel.shape[2] == 1:  # XLA vectorises this sum, and not a matrix times a vector.
        return tf.reduce_sum(x * _transposed(kernel), axis=2, keepdims=True)
    return _matrix_product(x, kernel)


@tf.custom_gradient
def _matrix_product(x: tf.Tensor, kernel: tf.Tensor) -> tuple:
    """XLA's own vectorised product takes no transposed operand, and Eigen's is half as fast. So the
    gradient transposes explicitly: the kernel, or the batch's tensors where those are smaller.
    """

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        _, inputs, outputs = kernel.shape
        if inputs * outputs <= (x.shape[1] or 0) * (inputs + outputs):
            to_x = upstream @ _transposed(kernel)
        else:
            # The maximum changes nothing, but stops XLA from folding the transposes back in.
            to_x = _transposed(tf.maximum(kernel @ _transposed(upstream), tf.float32.min))
        return to_x, _transposed(x) @ upstream

    return x @ kernel, gradient


def _transposed(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [0, 2, 1])
