"""Sub-goal spaces: what a manager asks for, and how its worker is told and paid."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import gin
import numpy as np
import tensorflow as tf

from tf_teach.config import checks
from tf_teach.errors import ConfigError


@gin.configurable
class Subgoals:
    """A box of sub-goals. The worker sees where it is and the goal, and is paid minus the squared
    distance between them.
    """

    def __init__(
        self,
        low: Sequence[float] = gin.REQUIRED,
        high: Sequence[float] = gin.REQUIRED,
        achieved: Sequence[int] | Callable[[tf.Tensor], tf.Tensor] = gin.REQUIRED,
        context: Sequence[int] = (),
    ) -> None:
        """
        Args:
            low: The G lower bounds.
            high: The G upper bounds.
            achieved: The sub-goal that an observation has reached: G indices into it, or a
                TensorFlow function from [..., O] to [..., G].
            context: Indices of other observed numbers that the worker needs, such as its velocity.
        """
        self.low, self.high = np.array(low, np.float32), np.array(high, np.float32)
        self._achieved, self._context = achieved, tuple(context)
        boxed = self.low.ndim == 1 and self.low.shape == self.high.shape
        if not (boxed and np.all((self.low < self.high) & np.isfinite(self.high - self.low))):
            raise ConfigError(
                f"{type(self).__name__}.low and high must be finite lists of one length, with low "
                f"below high, not {low!r} and {high!r}."
            )

    def check(self, observation_size: int) -> None:
        """Refuses a map that doesn't fit observations of this size."""
        name = type(self).__name__
        indices = [*self._context, *(() if callable(self._achieved) else self._achieved)]
        if not set(indices) <= set(range(observation_size)):
            raise ConfigError(f"{name} indexes {indices} in {observation_size} observed numbers.")
        size = self.achieved(tf.zeros((1, 1, observation_size))).shape[-1]
        if size != len(self.low):
            raise ConfigError(f"{name}.achieved gives {size} numbers, not {len(self.low)}.")

    def achieved(self, observation: tf.Tensor) -> tf.Tensor:
        if callable(self._achieved):
            return self._achieved(observation)
        return tf.stack([observation[..., index] for index in self._achieved], axis=-1)

    def worker_input(self, observation: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        context = [observation[..., index, None] for index in self._context]
        return tf.concat([*self._aim(observation, goal), *context], axis=-1)

    def worker_reward(self, before: tf.Tensor, after: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        return -tf.reduce_sum(tf.square(self.achieved(after) - goal), axis=-1)

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        """Brings the worker's outputs into [-1, 1]."""
        return tf.tanh(outputs)

    def _aim(self, observation: tf.Tensor, goal: tf.Tensor) -> list[tf.Tensor]:
        return [self.achieved(observation), goal]


@gin.configurable
class Headings(Subgoals):
    """Sub-goals for a body that should travel straight at them.

    A worker paid for distance saturates each axis and so moves only along diagonals, which loses
    the fine steering that pushing needs. This one sees the heading to its goal, is paid for
    matching it, and scales its whole action into bounds instead of clipping each axis.
    """

    def __init__(
        self,
        low: Sequence[float] = gin.REQUIRED,
        high: Sequence[float] = gin.REQUIRED,
        achieved: Sequence[int] | Callable[[tf.Tensor], tf.Tensor] = gin.REQUIRED,
        context: Sequence[int] = (),
        slowing_distance: float = 0.2,
        top_speed: float = 0.08,
    ) -> None:
        """The body should slow within `slowing_distance`, from `top_speed` a step on each axis."""
        super().__init__(low, high, achieved, context)
        checks.positive(self, slowing_distance=slowing_distance, top_speed=top_speed)
        self._slowing_distance, self._top_speed = slowing_distance, top_speed

    def worker_reward(self, before: tf.Tensor, after: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        velocity = (self.achieved(after) - self.achieved(before)) / self._top_speed
        return -tf.reduce_sum(tf.square(velocity - self._aim(before, goal)[0]), axis=-1)

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs / tf.maximum(tf.reduce_max(tf.abs(outputs), axis=-1, keepdims=True), 1.0)

    def _aim(self, observation: tf.Tensor, goal: tf.Tensor) -> list[tf.Tensor]:
        return [self.squash((goal - self.achieved(observation)) / self._slowing_distance)]
