"""The one record of experience, which every learner and method reads."""

from __future__ import annotations

from typing import Any, NamedTuple

import tensorflow as tf

from environments.interface import State


class Trajectory(NamedTuple):
    """T consecutive slots of B copies of an environment.

    A slot holds one step, or none. Empty slots are the padding after a last episode, and the one
    slot between two episodes, which leads from the last observation of one to the first of the
    next. So each observation is held once. A field that doesn't apply is ().

    Attributes:
        observation: [B, T + 1, N, O], the observation after the last action included.
        action: [B, T, N, A] or [B, T, N].
        reward: [B, T, N], zero in empty slots.
        discount: [B, T, N]. 0 where the agent terminated and in empty slots; 1 if it was truncated.
        active: [B, T, N] bool: the agent acted.
        played: [B, T] bool: the slot holds a step.
        imitate: [B, T, N]: how much to imitate the action; above 0 where it was advice.
        action_mask: [B, T + 1, N, A] bool. Replay keeps it for discrete actions.
        global_state: [B, T + 1, S].
        policy_state: [B, T + 1, ...], before each observation. Replay keeps the first, [B, 1, ...].
        state: The environment's states, [B, T + 1, ...]. Replay doesn't keep them.
        extras: What the policy recorded, [B, T, ...]. Learners don't get it.
        advice: Like `action`: what to imitate in its place. Replay doesn't keep it.
    """

    observation: tf.Tensor
    action: tf.Tensor
    reward: tf.Tensor
    discount: tf.Tensor
    active: tf.Tensor
    played: tf.Tensor
    imitate: tf.Tensor
    action_mask: tf.Tensor = ()
    global_state: tf.Tensor = ()
    policy_state: Any = ()
    state: State = ()
    extras: Any = ()
    advice: tf.Tensor = ()

    @property
    def returns(self) -> tf.Tensor:
        """[B, N] undiscounted sums of the rewards."""
        return tf.reduce_sum(self.reward, axis=1)

    @property
    def lengths(self) -> tf.Tensor:
        """[B] int32 steps played."""
        return tf.reduce_sum(tf.cast(self.played, tf.int32), axis=1)


PER_OBSERVATION = ("observation", "action_mask", "global_state", "policy_state", "state")
"""The fields that have T + 1 entries."""
