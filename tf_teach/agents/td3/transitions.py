"""Turns trajectories into the transitions that a `Matd3Agent` trains on."""

from __future__ import annotations

from typing import Any, NamedTuple

import tensorflow as tf
from tf_agents.trajectories import PolicyStep, StepType, TimeStep, Transition

from environments.trajectory import Trajectory
from tf_teach.agents.td3.networks import Seen


class Transitions(NamedTuple):
    """One row for each slot. `then` is what was seen after the rewards that `reward` sums."""

    now: Seen
    then: Seen
    action: tf.Tensor
    reward: tf.Tensor
    discount: tf.Tensor
    active: tf.Tensor
    imitate: tf.Tensor
    advice: tf.Tensor

    @classmethod
    def of(cls, trajectory: Trajectory, later: tf.Tensor) -> Transitions:
        """`later` is [B, T]: the observation that each slot bootstraps from."""
        seen: Seen = trajectory.observation
        if not isinstance(trajectory.global_state, tuple):
            seen = seen, trajectory.global_state
        slots = cls(
            tf.nest.map_structure(lambda x: x[:, :-1], seen),
            tf.nest.map_structure(lambda x: tf.gather(x, later, batch_dims=1), seen),
            *(getattr(trajectory, name) for name in cls._fields[2:]),
        )
        return tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), slots)

    def arguments(self) -> dict[str, Any]:
        """For the agent's `train`."""
        rows = self.reward.shape[0]
        after = TimeStep(tf.fill([rows], StepType.MID), self.reward, tf.ones([rows]), self.then)
        return {
            "experience": Transition(
                after._replace(observation=self.now), PolicyStep(self.action), after
            ),
            "weights": self.active,
            "discount": self.discount,
            "imitate": self.imitate,
            "advice": self.advice,
        }
