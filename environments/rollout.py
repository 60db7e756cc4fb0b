"""Plays a batch of whole episodes inside one TensorFlow graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from environments.interface import BatchedEnvironment, State, TimeStep

Policy = Callable[[TimeStep, Any, tf.Tensor], tuple[tf.Tensor, Any, Any]]
"""(time step, carry, step index) -> (action, next carry, extras to record).

Draw a whole episode's random numbers before the rollout and `tf.gather` them by step: that is
several times cheaper than drawing inside the loop.
"""


class Episodes(NamedTuple):
    """A batch of episodes, padded to T = `spec.max_steps`.

    Attributes:
        observation: [B, T + 1, N, O], the observation after the last action included.
        action_mask: [B, T + 1, N, A] bool.
        state: The environment's states, [B, T + 1, ...].
        action: [B, T, N, A] or [B, T, N].
        reward: [B, T, N], zero in padding.
        discount: [B, T, N]. 0 where the agent terminated and in padding; 1 where it was truncated.
        active: [B, T, N] bool. False in padding, which starts after the agent's last step.
        extras: What the policy recorded, [B, T, ...].
    """

    observation: tf.Tensor
    action_mask: tf.Tensor
    state: State
    action: tf.Tensor
    reward: tf.Tensor
    discount: tf.Tensor
    active: tf.Tensor
    extras: Any

    @property
    def returns(self) -> tf.Tensor:
        """[B, N] undiscounted returns."""
        return tf.reduce_sum(self.reward, axis=1)

    @property
    def lengths(self) -> tf.Tensor:
        """[B] int32 steps until the last agent left."""
        return tf.reduce_sum(tf.cast(tf.reduce_any(self.active, axis=2), tf.int32), axis=1)

    @property
    def final_state(self) -> State:
        """The state in which each episode ended, [B, ...]."""
        lengths = self.lengths
        return tf.nest.map_structure(lambda x: tf.gather(x, lengths, batch_dims=1), self.state)


def rollout(
    environment: BatchedEnvironment, policy: Policy, start: tuple[State, TimeStep], carry: Any = ()
) -> Episodes:
    """Plays from `start`, which `environment.reset` returned, until every episode has ended.

    Call it inside `tf.function(jit_compile=environment.compilable)`. What the caller does not
    use is pruned from the graph.
    """
    steps = environment.spec.max_steps

    def advance(t: tf.Tensor, loop: Any) -> tuple[Any, Any]:
        state, time_step, carry, active, running = loop
        action, carry, extras = policy(time_step, carry, t)
        state, after = environment.step(state, action)
        if isinstance(after.acting, tuple):
            paid, acting = active, active & ~after.terminated & ~after.truncated
            running = tf.reduce_any(acting, axis=1)
        else:
            paid, running = running[:, None], running & ~after.ended
            acting = after.acting & running[:, None]
        record = Episodes(
            observation=after.observation,
            action_mask=after.action_mask,
            state=state,
            action=action,
            reward=tf.where(paid, after.reward, 0.0),
            discount=tf.cast(active & ~after.terminated, tf.float32),
            active=active,
            extras=extras,
        )
        return (state, after, carry, acting, running), record

    first_state, first = start
    everyone = tf.ones_like(first.terminated)
    acting = everyone if isinstance(first.acting, tuple) else first.acting
    loop = tf.nest.map_structure(
        tf.convert_to_tensor, (first_state, first, carry, acting, everyone[:, 0])
    )
    # Tracing one step ahead of the loop gives the records' shapes; the loop reuses that trace.
    traced = tf.function(advance, autograph=False)
    layout = traced.get_concrete_function(tf.constant(0), loop).structured_outputs[1]
    tapes = [
        tf.TensorArray(x.dtype, size=steps, element_shape=x.shape) for x in tf.nest.flatten(layout)
    ]

    def body(t: tf.Tensor, loop: Any, tapes: list[tf.TensorArray]) -> tuple[Any, ...]:
        loop, record = traced(t, loop)
        values = tf.nest.flatten(record)
        return t + 1, loop, [tape.write(t, x) for tape, x in zip(tapes, values, strict=True)]

    _, _, tapes = tf.while_loop(
        lambda t, loop, tapes: tf.reduce_any(loop[-1]),
        body,
        (tf.constant(0), loop, tapes),
        maximum_iterations=steps,
        parallel_iterations=1,
    )
    played = tf.nest.pack_sequence_as(layout, [_batch_major(tape.stack(), steps) for tape in tapes])
    return played._replace(
        observation=_prepend(first.observation, played.observation),
        action_mask=_prepend(first.action_mask, played.action_mask),
        state=tf.nest.map_structure(_prepend, first_state, played.state),
    )


def _batch_major(x: tf.Tensor, steps: int) -> tf.Tensor:
    x = tf.ensure_shape(x, [steps, *x.shape[1:]])
    return tf.transpose(x, [1, 0, *range(2, x.shape.rank)])


def _prepend(first: tf.Tensor, rest: tf.Tensor) -> tf.Tensor:
    return tf.concat([first[:, None], rest], axis=1)
