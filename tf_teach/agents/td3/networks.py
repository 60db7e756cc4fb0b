"""Decentralised actors and centralised critics, as TF-Agents networks.

With a memory of size H, an observation here is the task's O numbers and then those H.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.networks import network

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.inputs import Comparisons
from tf_teach.agents.memory import gated_update
from tf_teach.agents.normalizers import Normalizer, RewardNormalizer, first_items
from tf_teach.agents.td3.settings import Td3Settings
from tf_teach.agents.td3.stacked_mlp import StackedMlp, rows_of
from tf_teach.compute.shapes import flatten

Seen = Any
"""What critics see: [B, N, O] observations, paired with the [B, S] global state if there is one."""
Members = tuple[int, ...] | None


def seen_spec(spec: TeamSpec, memory: int) -> Seen:
    observation = tf.TensorSpec((spec.num_agents, spec.observation_size + memory))
    return (observation, tf.TensorSpec([spec.state_size])) if spec.state_size else observation


class Actors(network.Network):
    """Each agent's action in [-1, 1], from its own observation.

    Attributes:
        memory: The recurrent cells, or None.
    """

    def __init__(
        self, spec: TeamSpec, settings: Td3Settings, shared: bool = False, name: str = "actors"
    ) -> None:
        """`shared` actors all have the same weights."""
        super().__init__(seen_spec(spec, settings.memory), name=name)
        count, size, memory = (
            1 if shared else spec.num_agents,
            spec.observation_size,
            settings.memory,
        )
        sizes = [size, *settings.actor_hidden, spec.action_size]
        self.mlp, self._size = StackedMlp(count, sizes), size
        self._normalizer = Normalizer(count, size) if settings.normalize_observations else None
        self._comparisons = Comparisons.if_affordable(count, size) if settings.comparisons else None
        if self._comparisons:
            self._from_comparisons = StackedMlp(count, [size * (size - 1), sizes[1]])
        self.memory = StackedMlp(count, [size + memory, 2 * memory]) if memory else None
        if memory:
            self._from_memory = StackedMlp(count, [memory, sizes[1]])

    def outputs(self, observation: tf.Tensor, members: Members = None) -> tf.Tensor:
        """[B, M, A] before squashing: agent `members[m]`'s network on `observation[:, m]`."""
        own, memory = swap(observation[..., : self._size]), swap(observation[..., self._size :])
        others = [self._from_memory(memory, members)] if self.memory else []
        if self._comparisons:
            compared = self._comparisons.compare(own, rows_of(members))
            others.append(self._from_comparisons(compared, members))
        return swap(self.mlp(self.standardized(own, members), members, others))

    def standardized(self, observation: tf.Tensor, members: Members = None) -> tf.Tensor:
        """Of [M, B, O]."""
        if not self._normalizer:
            return observation
        return self._normalizer.standardize(observation, rows_of(members))

    def remember(
        self, memory: tf.Tensor, observation: tf.Tensor, members: Members = None
    ) -> tf.Tensor:
        """The next [B, M, H] memory, from the task's own [B, M, O] observations."""
        assert self.memory
        inputs = tf.concat([self.standardized(swap(observation), members), swap(memory)], axis=-1)
        return gated_update(memory, swap(self.memory(inputs, members)))

    def observe(self, sample: Trajectory, learning: np.ndarray) -> None:
        """Updates the running statistics of the agents that are `learning`, [N] bool."""
        for statistics in (self._normalizer, self._comparisons):
            if statistics:
                sample = first_items(sample)
                statistics.observe(sample.observation[:, :-1], sample.active & learning)

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.tanh(outputs)

    def act(self, observation: tf.Tensor, members: Members = None) -> tf.Tensor:
        return self.squash(self.outputs(observation, members))

    def call(self, seen: Seen, step_type: Any = (), network_state: Any = ()) -> Any:
        return self.act(tf.nest.flatten(seen)[0]), network_state


class Critics(network.Network):
    """Each agent's value of the whole team's observations and actions, and the global state.

    Attributes:
        reward_normalizer: The units of the values, or None. It is here to go where they go.
    """

    def __init__(
        self, spec: TeamSpec, settings: Td3Settings, shared: bool = False, name: str = "critics"
    ) -> None:
        """A `shared` critic is one critic, of the team's mean reward."""
        actions = tf.TensorSpec((spec.num_agents, spec.action_size))
        super().__init__((seen_spec(spec, settings.memory), actions), name=name)
        count, self._size = 1 if shared else spec.num_agents, spec.observation_size
        self._splits = [spec.num_agents * spec.observation_size, spec.state_size]
        inputs, outputs = self._sizes(spec)
        sizes = [sum(self._splits) + inputs, *settings.critic_hidden, outputs]
        self.mlp = StackedMlp(count, sizes)
        normalizes = settings.normalize_observations
        self._normalizer = Normalizer(count, sum(self._splits)) if normalizes else None
        normalizes = settings.normalizes_rewards
        self.reward_normalizer = (
            RewardNormalizer(count, settings.discount(spec)) if normalizes else None
        )
        memory = spec.num_agents * settings.memory
        self._from_memory = StackedMlp(count, [memory, sizes[1]]) if memory else None

    def values(self, seen: Seen, actions: tf.Tensor, members: Members = None) -> tf.Tensor:
        """[B, M] values of joint actions [B, M, N, A], or of [B, 1, N, A] for all."""
        return swap(self._outputs(seen, actions, members))[..., 0]

    def observe(self, sample: Trajectory, learning: np.ndarray) -> None:
        """Updates the inputs' running statistics, for the agents that are `learning`."""
        if self._normalizer:
            sample = first_items(sample)
            parts = [sample.observation, *tf.nest.flatten(sample.global_state)]
            x = np.concatenate([x[:, :-1].reshape(*sample.played.shape, -1) for x in parts], -1)
            seen = sample.played[..., None] & (learning if self.mlp.members > 1 else True)
            self._normalizer.observe(
                np.broadcast_to(x[:, :, None], (*seen.shape, x.shape[-1])), seen
            )

    def call(self, inputs: Any, step_type: Any = (), network_state: Any = ()) -> Any:
        seen, action = inputs
        return self.values(seen, action[:, None]), network_state

    def _sizes(self, spec: TeamSpec) -> tuple[int, int]:
        """Those of the actions that it takes, and of its output."""
        return spec.num_agents * spec.action_size, 1

    def _outputs(self, seen: Seen, actions: tf.Tensor, members: Members) -> tf.Tensor:
        """[M, B, outputs]."""
        observation, *state = tf.nest.flatten(seen)
        x = tf.concat([flatten(observation[..., : self._size], 1), *state], axis=-1)[None]
        if self._normalizer:
            x = self._normalizer.standardize(x, rows_of(members))
        count = max(x.shape[0], actions.shape[1])
        x, actions = (
            tf.tile(y, [count // y.shape[0], 1, 1]) for y in (x, swap(flatten(actions, 2)))
        )
        others = []
        if self._from_memory:
            others.append(
                self._from_memory(flatten(observation[..., self._size :], 1)[None], members)
            )
        own, state = tf.split(x, self._splits, axis=-1)
        return self.mlp(tf.concat([own, actions, state], axis=-1), members, others)


def swap(x: tf.Tensor) -> tf.Tensor:
    """Between the batch first, as elsewhere, and the members first, as in `StackedMlp`."""
    return tf.transpose(x, [1, 0, 2])
