"""Running statistics that make a learner indifferent to the units of a task.

They are a network's own non-trainable weights, so checkpoints, exports and teammates carry them.
Each has M rows, one for each agent or one for all. Until its first update a row changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.compute import replicas

Rows = Callable[[tf.Tensor], tf.Tensor]
"""Picks from an [M, 1, F] weight the rows that an input needs, in a shape that broadcasts."""

_ENOUGH_SLOTS, _ENOUGH_ITEMS = 512, 8
_LIMIT = 5.0  # In standard deviations. A number that rarely changes would otherwise be huge.


class Normalizer(tf.keras.layers.Layer):
    """Standardises each of F numbers. One that has never varied becomes 0.

    Attributes:
        count: [M, 1, 1] samples seen. A row with -1 is never updated, and changes nothing.
        mean: [M, 1, F].
        deviation: [M, 1, F], the standard deviation.
    """

    @replicas.mirrored
    def __init__(self, members: int, size: int, centres: bool = True) -> None:
        """Unless it `centres`, the mean stays 0, and the deviation is from that."""
        super().__init__()
        self._centres = centres
        self.count, self.mean, self.deviation = (
            self.add_weight(name, (members, 1, width), initializer=first, trainable=False)
            for name, width, first in [
                ("count", 1, "zeros"),
                ("mean", size, "zeros"),
                ("deviation", size, "ones"),
            ]
        )

    def standardize(self, x: tf.Tensor, rows: Rows = tf.convert_to_tensor) -> tf.Tensor:
        limit = tf.where(rows(self.count) > 0, _LIMIT, np.inf)
        z = (x - rows(self.mean)) * tf.math.divide_no_nan(1.0, rows(self.deviation))
        return tf.maximum(tf.minimum(z, limit), -limit)

    def restart(self) -> None:
        for weight, first in zip(self.weights, (0, 0, 1), strict=True):
            weight.assign(np.full(weight.shape, first, np.float32))

    def observe(self, x: np.ndarray, seen: np.ndarray) -> None:
        """Counts [..., N, F] samples where [..., N] `seen`. A single row pools all N."""
        rows, size = self.count.shape[0], x.shape[-1]
        x, seen = x.reshape(-1, rows, size), seen.reshape(-1, rows)
        count, mean, deviation = (weight.numpy()[:, 0].astype(float) for weight in self.weights)
        weight = seen * (count.T >= 0)
        added, x = weight.sum(axis=0)[:, None], x.astype(float)
        total = np.maximum(count + added, 1)
        moved = (count * mean + np.einsum("bm,bmf->mf", weight, x)) / total * self._centres
        squares = np.einsum("bm,bmf->mf", weight, np.square(x - moved))
        variance = (count * (deviation**2 + (mean - moved) ** 2) + squares) / total
        after = count + added, moved, np.sqrt(np.abs(variance))
        for variable, old, new in zip(self.weights, (count, mean, deviation), after, strict=True):
            variable.assign(np.where(added > 0, new, old)[:, None].astype(np.float32))


class RewardNormalizer(tf.keras.layers.Layer):
    """Centres and scales rewards, in a way that changes no best policy.

    Each step is charged a constant. That alone would change what it is worth to end an episode, so
    a terminal step is also charged for all the steps that would have followed. Then every value
    moves alike. The constant is the one that makes the mean 0.
    """

    def __init__(self, members: int, gamma: float) -> None:
        super().__init__()
        self._means, self._centred = Normalizer(members, 2), Normalizer(members, 1, centres=False)
        self._gamma = gamma

    def standardize(self, trajectory: Trajectory) -> Trajectory:
        centred = trajectory.reward - self._charge() * self._charged_steps(trajectory)
        reward = tf.math.divide_no_nan(centred, self._centred.deviation[:, 0, 0])
        return trajectory._replace(reward=tf.where(trajectory.active, reward, 0.0))

    def observe(self, trajectory: Trajectory, seen: np.ndarray) -> None:
        """Counts a NumPy trajectory's rewards where [B, T, N] `seen`."""
        reward, steps = trajectory.reward, self._charged_steps(trajectory)
        self._means.observe(np.stack([reward, steps], axis=-1), seen)
        self._centred.observe((reward - self._charge().numpy() * steps)[..., None], seen)

    def _charge(self) -> tf.Tensor:
        return tf.math.divide_no_nan(*tf.unstack(self._means.mean[:, 0], axis=-1))

    def _charged_steps(self, trajectory: Trajectory) -> tf.Tensor:
        if self._gamma == 1:  # They would never end, so nothing is charged.
            return 0 * trajectory.discount
        return 1 + (1 - trajectory.discount) * (self._gamma / (1 - self._gamma))


def first_items(sample: Trajectory) -> Trajectory:
    """Enough of a random sample for one update of the observations' statistics."""
    count = max(_ENOUGH_SLOTS // sample.played.shape[1], _ENOUGH_ITEMS)
    return tf.nest.map_structure(lambda x: x[:count], sample)


def restart_statistics(*networks: tf.keras.layers.Layer) -> None:
    """Restarts every `Normalizer` within the networks."""
    for network in networks:
        for layer in (network, *network.submodules):
            if isinstance(layer, Normalizer):
                layer.restart()


def copy_statistics(source: tf.keras.layers.Layer, *copies: tf.keras.layers.Layer) -> None:
    """Gives networks of the same kind, such as targets, the source's non-trainable weights."""
    for copy in copies:
        pairs = zip(copy.non_trainable_weights, source.non_trainable_weights, strict=True)
        for weight, original in pairs:
            weight.assign(original)
