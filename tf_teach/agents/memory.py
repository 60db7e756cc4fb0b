"""A recurrent cell, for tasks that hide things. H is the size of an agent's memory."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from environments.interface import select

WINDOW = 32
"""The steps that gradients flow back through. Memory itself lasts for the whole episode."""
_KEEPING = 2.0  # The gate's first bias. About 88% is kept each step, so gradients reach far back.


def gated_update(memory: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    """A GRU's step with no reset gate. `outputs`, [..., 2H], are linear in the input and memory."""
    gate, candidate = tf.split(outputs, 2, axis=-1)
    keep = tf.sigmoid(gate + _KEEPING)
    return keep * memory + (1 - keep) * tf.tanh(candidate)


def memories_along(
    step: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    first: tf.Tensor,
    inputs: tf.Tensor,
    played: tf.Tensor,
) -> tf.Tensor:
    """The [B, T + 1, N, H] memory before each observation of a trajectory.

    Args:
        step: ([B, N, H] memory, [B, N, F] inputs) -> the next memory.
        first: [B, N, H], as it was stored in replay.
        inputs: [B, T + 1, N, F].
        played: [B, T] bool. An episode starts after an empty slot, with a memory of zeros.
    """

    def advance(memory: tf.Tensor, slot: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return select(slot[1], step(memory, slot[0]), tf.zeros_like(memory))

    slots = tf.transpose(inputs[:, :-1], [1, 0, 2, 3]), tf.transpose(played)
    later = tf.transpose(tf.scan(advance, slots, first, parallel_iterations=1), [1, 0, 2, 3])
    return tf.concat([first[:, None], tf.ensure_shape(later, [*played.shape, None, None])], axis=1)
