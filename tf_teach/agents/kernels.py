"""A matrix product and Adam, phrased so that XLA compiles them to fast CPU code.

Both compute what the plain versions do. They rely on the flags in `compute/devices.py`.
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


class Adam(tf.keras.optimizers.Adam):
    """Keras's update, for variables of rank 3, made on copies.

    XLA updates a loop's variables in place, and its CPU code then handles one number at a time.
    """

    def __init__(self, learning_rate: float) -> None:
        super().__init__(learning_rate, epsilon=1e-8, jit_compile=False)

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable) -> None:
        index = self._index_dict[self._var_key(variable)]
        stored = (self._momentums[index], self._velocities[index], variable)
        mean, square, weight = map(_copied, stored)
        step = tf.cast(self.iterations + 1, tf.float32)
        rate = self.learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        mean += (gradient - mean) * (1 - self.beta_1)
        square += (tf.square(gradient) - square) * (1 - self.beta_2)
        weight -= rate * mean / (tf.sqrt(square) + self.epsilon)
        for target, value in zip(stored, (mean, square, weight), strict=True):
            target.assign(value)


def _transposed(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [0, 2, 1])


def _copied(x: tf.Tensor) -> tf.Tensor:
    """`x`, in a form that XLA neither overwrites in place nor rearranges."""
    return x + 0 * x[:1, :1, :1]
