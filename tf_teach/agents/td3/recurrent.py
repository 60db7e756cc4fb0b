"""MATD3 with memory, which learns from sequences."""

from __future__ import annotations

from typing import Any, NamedTuple

import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.memory import memories_along
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.agents.td3.transitions import Transitions


class Sequences(NamedTuple):
    """The arguments of `Transitions.of`, before any memory is known."""

    trajectory: Trajectory
    later: tf.Tensor

    def arguments(self) -> dict[str, Any]:
        """For the agent's `train`."""
        return {"experience": self}


class RecurrentAgent(Matd3Agent):
    """Each loss replays the agents' memories along `Sequences`, so that its gradient reaches back.

    It then treats them as more numbers in the observations. Their `noise` is [B, T, N, A].
    """

    def critic_loss(self, *inputs: Any) -> tf.Tensor:  # type: ignore[override]
        return super().critic_loss(*self._remembered(inputs)[0])

    def actor_loss(self, *inputs: Any) -> tf.Tensor:  # type: ignore[override]
        return super().actor_loss(*self._remembered(inputs)[1])

    def _loss_inputs(self, experience: Any, *weights: Any, **extras: Any) -> tuple[tuple, tuple]:
        if not isinstance(experience, Sequences):
            return super()._loss_inputs(experience, *weights, **extras)
        return (experience, extras["noise"]), (experience, extras["noise"])

    def _remembered(self, inputs: tuple) -> tuple[tuple, tuple]:
        if not isinstance(inputs[0], Sequences):
            return inputs, inputs
        (trajectory, later), noise = inputs
        first, observation = trajectory.policy_state[:, 0], trajectory.observation
        memory = memories_along(self.actors.remember, first, observation, trajectory.played)
        memory = tf.where(self._learning[:, None] > 0, memory, tf.stop_gradient(memory))
        longer = trajectory._replace(observation=tf.concat([observation, memory], axis=-1))
        noise = tf.reshape(noise, [-1, *noise.shape[2:]])
        return super()._loss_inputs(**Transitions.of(longer, later).arguments(), noise=noise)
