"""Plays a batch of episodes inside one TensorFlow graph.

Call these inside `tf.function(jit_compile=environment.compilable)`. What the caller does not use
is pruned from the graph.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from environments.interface import BatchedEnvironment, State, TimeStep, select
from environments.trajectory import PER_OBSERVATION, Trajectory

Act = Callable[[TimeStep, Any, tf.Tensor], tuple[tf.Tensor, Any, Any]]
"""(time step, policy state, slot number) -> (action, next policy state, extras to record).

The time step's `acting` is always filled in.
"""


class Position(NamedTuple):
    """Where each of B episodes stands.

    Attributes:
        state: The environment's.
        time_step: The last one.
        policy_state: [B, ...], all zeros at an episode's start.
        acting: [B, N] bool: the agents that act next.
        running: [B] bool: the episode has not ended.
        steps: [B] int32, played in this episode.
        returns: [B, N], earned in this episode.
    """

    state: State
    time_step: TimeStep
    policy_state: Any
    acting: tf.Tensor
    running: tf.Tensor
    steps: tf.Tensor
    returns: tf.Tensor

    @classmethod
    def at_start(cls, start: tuple[State, TimeStep], policy_state: Any = ()) -> Position:
        """From what `environment.reset` returned."""
        state, first = start
        everyone, zeros = tf.ones_like(first.terminated), tf.zeros_like(first.reward)
        acting = everyone if isinstance(first.acting, tuple) else first.acting
        steps = tf.zeros_like(zeros[:, 0], tf.int32)
        position = cls(state, first, policy_state, acting, everyone[:, 0], steps, zeros)
        return tf.nest.map_structure(tf.convert_to_tensor, position)


class Unroll(NamedTuple):
    """What `unroll` returns.

    Attributes:
        trajectory: What was played.
        position: Where the next unroll continues.
        finished: [B, T] bool: the slots in which an episode ended.
        returns: [B, T, N]: the episode's return so far, which may have begun in an earlier unroll.
    """

    trajectory: Trajectory
    position: Position
    finished: tf.Tensor
    returns: tf.Tensor


def rollout(
    environment: BatchedEnvironment, act: Act, start: tuple[State, TimeStep], policy_state: Any = ()
) -> Trajectory:
    """Records one whole episode in each copy, padded to T = `spec.max_steps`."""
    position = Position.at_start(start, policy_state)
    return unroll(environment, act, position, environment.spec.max_steps).trajectory


def play_to_end(environment: BatchedEnvironment, act: Act, position: Position) -> Position:
    """Finishes each episode and records nothing, so memory doesn't depend on its length."""

    def body(t: tf.Tensor, before: Position) -> tuple[tf.Tensor, Position]:
        after, _ = _step(environment, act, before, t)
        return t + 1, after._replace(state=select(before.running, after.state, before.state))

    return tf.while_loop(
        lambda t, position: tf.reduce_any(position.running),
        body,
        (tf.constant(0), position),
        parallel_iterations=1,
    )[1]


def unroll(
    environment: BatchedEnvironment,
    act: Act,
    position: Position,
    slots: int,
    reset_seed: tf.Tensor | None = None,
    limit: tf.Tensor | None = None,
) -> Unroll:
    """Records T = `slots` slots. Those from number `limit` on stay empty.

    With a `reset_seed`, a copy whose episode has ended starts another. Without one it stays idle,
    and the unroll stops early once all copies are.
    """
    resets = reset_seed is not None
    if resets:
        seeds = tf.random.split(reset_seed, slots, alg="philox")

    @tf.function(autograph=False)
    def advance(t: tf.Tensor, before: Position) -> tuple[Position, Any]:
        after, record = _step(environment, act, before, t)
        tally = before.running & ~after.running, after.returns
        if resets:
            after = _restart(environment, after, tf.gather(seeds, t), ~before.running)
        return after, (record._replace(**_seen_at(after)), *tally)

    # Tracing one step ahead of the loop gives the records' shapes; the loop reuses that trace.
    layout = advance.get_concrete_function(tf.constant(0), position).structured_outputs[1]
    tapes = [
        tf.TensorArray(x.dtype, size=slots, element_shape=x.shape) for x in tf.nest.flatten(layout)
    ]

    def body(t: tf.Tensor, position: Position, tapes: list[tf.TensorArray]) -> tuple[Any, ...]:
        position, record = advance(t, position)
        values = tf.nest.flatten(record)
        return t + 1, position, [tape.write(t, x) for tape, x in zip(tapes, values, strict=True)]

    def goes_on(t: tf.Tensor, position: Position, tapes: list[tf.TensorArray]) -> tf.Tensor:
        return (t < (slots if limit is None else limit)) & (
            resets or tf.reduce_any(position.running)
        )

    _, last, tapes = tf.while_loop(
        goes_on,
        body,
        (tf.constant(0), position, tapes),
        maximum_iterations=slots,
        parallel_iterations=1,
    )
    stacked = [_batch_major(tape.stack(), slots) for tape in tapes]
    played, finished, returns = tf.nest.pack_sequence_as(layout, stacked)
    first, rest = _seen_at(position), {name: getattr(played, name) for name in PER_OBSERVATION}
    whole = tf.nest.map_structure(lambda x, xs: tf.concat([x[:, None], xs], axis=1), first, rest)
    trajectory = played._replace(**whole, imitate=tf.zeros_like(played.reward))
    return Unroll(trajectory, last, finished, returns)


def _step(
    environment: BatchedEnvironment, act: Act, before: Position, t: tf.Tensor
) -> tuple[Position, Trajectory]:
    """One slot. Its record lacks the fields that `_seen_at` gives."""
    told = before.time_step._replace(acting=before.acting)
    action, policy_state, extras = act(told, before.policy_state, t)
    state, after = environment.step(before.state, action)
    if isinstance(after.acting, tuple):
        paid, acting = before.acting, before.acting & ~after.terminated & ~after.truncated
        running = tf.reduce_any(acting, axis=1)
    else:
        paid, acting, running = before.running[:, None], after.acting, before.running & ~after.ended
        gone = before.time_step.terminated & ~before.acting
        after = after._replace(terminated=after.terminated | gone)
    steps = before.steps + tf.cast(before.running, tf.int32)
    running &= steps < environment.spec.max_steps
    reward = tf.where(paid, after.reward, 0.0)
    discount = tf.cast(paid & ~after.terminated, tf.float32)
    acting, returns = acting & running[:, None], before.returns + reward
    return (
        Position(state, after, policy_state, acting, running, steps, returns),
        Trajectory((), action, reward, discount, before.acting, before.running, (), extras=extras),
    )


def _restart(
    environment: BatchedEnvironment, position: Position, seed: tf.Tensor, ended: tf.Tensor
) -> Position:
    def restarted() -> Position:
        start = environment.restart(position.state, position.time_step, seed, ended)
        fresh = Position.at_start(
            start, tf.nest.map_structure(tf.zeros_like, position.policy_state)
        )
        return select(ended, fresh, position)

    return tf.cond(tf.reduce_any(ended), restarted, lambda: position)


def _seen_at(position: Position) -> dict[str, Any]:
    fields = position._asdict() | position.time_step._asdict()
    return {name: fields[name] for name in PER_OBSERVATION}


def _batch_major(x: tf.Tensor, slots: int) -> tf.Tensor:
    x = tf.ensure_shape(x, [slots, *x.shape[1:]])
    return tf.transpose(x, [1, 0, *range(2, x.shape.rank)])
