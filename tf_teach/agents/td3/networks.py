"""Decentralised actors and centralised critics, as TF-Agents networks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tf_agents.networks import network

from environments.interface import TeamSpec
from tf_teach.agents.td3.stacked_mlp import StackedMlp
from tf_teach.compute.shapes import flatten

Seen = Any
"""What critics see: [B, N, O] observations, paired with the [B, S] global state if there is one."""


def seen_spec(spec: TeamSpec) -> Seen:
    observation = tf.TensorSpec((spec.num_agents, spec.observation_size))
    return (observation, tf.TensorSpec([spec.state_size])) if spec.state_size else observation


class Actors(network.Network):
    """Each agent's action in [-1, 1], from its own observation."""

    def __init__(
        self, spec: TeamSpec, hidden: Sequence[int], shared: bool = False, name: str = "actors"
    ) -> None:
        """`shared` actors all have the same weights."""
        super().__init__(seen_spec(spec), name=name)
        sizes = [spec.observation_size, *hidden, spec.action_size]
        self.mlp = StackedMlp(1 if shared else spec.num_agents, sizes)

    def outputs(self, observation: tf.Tensor, members: tuple[int, ...] | None = None) -> tf.Tensor:
        """[B, M, A] before squashing: agent `members[m]`'s network on `observation[:, m]`."""
        return swap(self.mlp(swap(observation), members))

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.tanh(outputs)

    def act(self, observation: tf.Tensor, members: tuple[int, ...] | None = None) -> tf.Tensor:
        return self.squash(self.outputs(observation, members))

    def call(self, seen: Seen, step_type: Any = (), network_state: Any = ()) -> Any:
        return self.act(tf.nest.flatten(seen)[0]), network_state


class Critics(network.Network):
    """Each agent's value of the whole team's observations and actions, and the global state."""

    def __init__(
        self, spec: TeamSpec, hidden: Sequence[int], shared: bool = False, name: str = "critics"
    ) -> None:
        """A `shared` critic is one critic, of the team's mean reward."""
        actions = tf.TensorSpec((spec.num_agents, spec.action_size))
        super().__init__((seen_spec(spec), actions), name=name)
        self.mlp = StackedMlp(1 if shared else spec.num_agents, self._sizes(spec, hidden))

    def values(
        self, seen: Seen, actions: tf.Tensor, members: tuple[int, ...] | None = None
    ) -> tf.Tensor:
        """[B, M] values of joint actions [B, M, N, A], or of [B, 1, N, A] for all."""
        return swap(self._outputs(seen, actions, members))[..., 0]

    def call(self, inputs: Any, step_type: Any = (), network_state: Any = ()) -> Any:
        seen, action = inputs
        return self.values(seen, action[:, None]), network_state

    def _sizes(self, spec: TeamSpec, hidden: Sequence[int]) -> list[int]:
        each = spec.observation_size + spec.action_size
        return [spec.num_agents * each + spec.state_size, *hidden, 1]

    def _outputs(
        self, seen: Seen, actions: tf.Tensor, members: tuple[int, ...] | None
    ) -> tf.Tensor:
        """[M, B, outputs]."""
        observation, *state = (
            tf.tile(flatten(x, 1)[None], [actions.shape[1], 1, 1]) for x in tf.nest.flatten(seen)
        )
        return self.mlp(tf.concat([observation, swap(flatten(actions, 2)), *state], -1), members)


def swap(x: tf.Tensor) -> tf.Tensor:
    """Between the batch first, as elsewhere, and the members first, as in `StackedMlp`."""
    return tf.transpose(x, [1, 0, 2])
