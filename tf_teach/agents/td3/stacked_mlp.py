"""Several MLPs of one shape, applied in batched matrix products."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from tf_teach.agents.normalizers import Rows
from tf_teach.agents.td3.kernels import product
from tf_teach.compute import replicas


class StackedMlp(tf.keras.layers.Layer):
    """ReLU networks. Every weight has the members on its first axis, so giving one agent
    another's network is copying a row.
    """

    @replicas.mirrored
    def __init__(self, members: int, sizes: Sequence[int]) -> None:
        """`sizes` are the widths of the input, the hidden layers and the output."""
        super().__init__()
        self.members = members
        self._kernels, self._biases = [], []
        add = functools.partial(self.add_weight, initializer="zeros")
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
            self._kernels.append(add(f"kernel_{layer}", (members, inputs, outputs)))
            self._biases.append(add(f"bias_{layer}", (members, 1, outputs)))

    def randomize(self, generator: np.random.Generator) -> None:
        """Draws new weights, uniform within 1/√fan-in, in place."""
        for kernel, bias in zip(self._kernels, self._biases, strict=True):
            bound = kernel.shape[1] ** -0.5
            for weight in (kernel, bias):
                weight.assign(generator.uniform(-bound, bound, weight.shape).astype(np.float32))

    def call(
        self, x: tf.Tensor, members: Sequence[int] | None = None, others: Sequence[tf.Tensor] = ()
    ) -> tf.Tensor:
        """[M, B, input] to [M, B, output], through the M `members` or all of them.

        An input of [1, B, input] goes to every member; a stack of one takes every input. `others`
        are added to the first layer's outputs.
        """
        for layer, weights in enumerate(zip(self._kernels, self._biases, strict=True)):
            x = tf.nn.relu(x) if layer else x
            kernel, bias = map(rows_of(members), weights)
            if kernel.shape[0] == 1:
                rows = product(tf.reshape(x, [1, -1, x.shape[-1]]), kernel)
                x = tf.reshape(rows, [x.shape[0], -1, rows.shape[-1]]) + bias
            else:
                x = product(tf.tile(x, [kernel.shape[0] // x.shape[0], 1, 1]), kernel) + bias
            x = x if layer else sum(others, x)
        return x


def rows_of(members: Sequence[int] | None) -> Rows:
    """Picks some members' rows of a stacked weight. A single row serves them all."""

    def rows(weight: tf.Tensor) -> tf.Tensor:
        if members is None or weight.shape[0] == 1 or members == tuple(range(weight.shape[0])):
            return tf.convert_to_tensor(weight)
        return tf.stack([weight[member] for member in members])

    return rows


def randomize(networks: Iterable[tf.keras.layers.Layer], seed: np.ndarray) -> None:
    """Draws new weights for every `StackedMlp` within the networks."""
    generator = np.random.default_rng(seed)
    for network in networks:
        for layer in network.submodules:
            if isinstance(layer, StackedMlp):
                layer.randomize(generator)
