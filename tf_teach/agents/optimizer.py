"""The one optimiser."""

from __future__ import annotations

import tensorflow as tf

from tf_teach.policies.policy import Variables


class Adam(tf.keras.optimizers.Adam):
    """Keras's Adam over fixed weights, phrased so that XLA compiles it to fast CPU code.

    XLA updates a loop's variables in place, and its CPU code then handles one number at a time.
    So the update is computed on copies.
    """

    def __init__(
        self,
        weights: Variables,
        learning_rate: float,
        epsilon: float = 1e-8,
        max_norm: float | None = None,
        decay: float = 0.0,
    ) -> None:
        """`max_norm` clips the norm of all the gradients together.

        `decay` is AdamW's weight decay. It falls as the learning rate does, so that it biases the
        last weights little.
        """
        super().__init__(
            learning_rate, epsilon=epsilon, global_clipnorm=max_norm, jit_compile=False
        )
        trainable = {name: weight for name, weight in weights.items() if weight.trainable}
        self._first_rate, self._names = learning_rate, list(trainable)
        self._decay = decay
        self._trained = list(trainable.values())
        self.build(self._trained)

    @property
    def state(self) -> Variables:
        """Its step count and moments."""
        names = [f"{name}/{moment}" for name in self._names for moment in ("mean", "square")]
        return dict(zip(["iterations", *names], self.variables, strict=True))

    def restart(self) -> None:
        for variable in self.variables:
            variable.assign(tf.zeros_like(variable))

    def scale_rate(self, fraction: tf.Tensor) -> None:
        """Sets the learning rate to a fraction of its first value."""
        self.learning_rate.assign(self._first_rate * fraction)

    @property
    def rate_fraction(self) -> tf.Tensor:
        """What `scale_rate` last set."""
        return self.learning_rate / self._first_rate

    def step(self, loss: tf.Tensor, tape: tf.GradientTape) -> None:
        """`minimize`, for all its weights."""
        self.minimize(loss, list(self._trained), tape)

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable) -> None:
        index, gradient = self._index_dict[self._var_key(variable)], tf.convert_to_tensor(gradient)
        stored = (self._momentums[index], self._velocities[index], variable)
        mean, square, weight = map(_copied, stored)
        step = tf.cast(self.iterations + 1, tf.float32)
        rate = self.learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        mean += (gradient - mean) * (1 - self.beta_1)
        square += (tf.square(gradient) - square) * (1 - self.beta_2)
        if self._decay:
            weight *= 1 - self._decay * tf.square(self.learning_rate) / self._first_rate
        weight -= rate * mean / (tf.sqrt(square) + self.epsilon)
        for target, value in zip(stored, (mean, square, weight), strict=True):
            target.assign(value)


def clipped_adam(weights: Variables, learning_rate: float, decay: float = 0.0) -> Adam:
    """Keras's default Adam, with the gradients' norm clipped at 1."""
    return Adam(weights, learning_rate, epsilon=1e-7, max_norm=1.0, decay=decay)


def _copied(x: tf.Tensor) -> tf.Tensor:
    """`x`, in a form that XLA neither overwrites in place nor rearranges."""
    return x + 0 * x[(slice(1),) * x.shape.rank]
