"""Q-networks that a whole team shares. An agent's values depend on its own `View` alone."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tf_agents.networks import network

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.masking import never_empty
from tf_teach.agents.memory import gated_update


class View(NamedTuple):
    """What one agent knows when it acts. A team's views have leading dimensions [..., N].

    Attributes:
        observation: [O].
        previous: [O], its observation one step earlier; the current one at an episode's start.
        identity: [N], its one-hot number.
        action_mask: [A] bool, with at least one action allowed.
        memory: [H], of its earlier observations, if the network has a `memory`.
    """

    observation: tf.Tensor
    previous: tf.Tensor
    identity: tf.Tensor
    action_mask: tf.Tensor
    memory: tf.Tensor = ()

    @classmethod
    def of_team(cls, observation: tf.Tensor, previous: tf.Tensor, action_mask: tf.Tensor) -> View:
        identity = tf.eye(observation.shape[-2]) + tf.zeros_like(observation[..., :1])
        return cls(observation, previous, identity, never_empty(action_mask))

    @classmethod
    def layout(cls, spec: TeamSpec, memory_size: int = 0) -> View:
        observation = tf.TensorSpec([spec.observation_size])
        mask = tf.TensorSpec([spec.action_size], tf.bool)
        memory = tf.TensorSpec([memory_size]) if memory_size else ()
        return cls(observation, observation, tf.TensorSpec([spec.num_agents]), mask, memory)

    def as_rows(self) -> View:
        """With one leading dimension."""
        return tf.nest.map_structure(lambda x: tf.reshape(x, [-1, x.shape[-1]]), self)


class QNetwork(network.Network):
    """A TF-Agents network from one agent's view to [A] values.

    Attributes:
        remembers: Whether it reads `View.previous`.
        memory: What carries `View.memory` from step to step, if it reads that.
    """

    remembers = False

    def __init__(self, spec: TeamSpec, memory_size: int = 0) -> None:
        super().__init__(View.layout(spec, memory_size), state_spec=(), name="q_network")
        self.memory = Memory(memory_size) if memory_size else None

    def call(self, view: View, step_type: Any = None, network_state: Any = ()) -> tuple[Any, Any]:
        return self.own_values(view), network_state

    @abc.abstractmethod
    def own_values(self, view: View) -> tf.Tensor:
        """[rows, A] from [rows] views, each row from the matching view alone."""

    def separate_values(self, views: View) -> tf.Tensor:
        """`own_values` for any leading dimensions. Some Keras layers take only one rank."""
        values = self.own_values(views.as_rows())
        return tf.reshape(values, [-1, *views.action_mask.shape[1:]])

    def team_values(self, views: View) -> tf.Tensor:
        """`own_values` of a whole team's [..., N] views, by a shorter route if there is one."""
        return self.separate_values(views)

    def training_values(
        self, views: View, action: tf.Tensor, active: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`team_values` in an update, and a [..., N] loss of the network's own."""
        return self.team_values(views), tf.zeros(active.shape)

    def memory_inputs(self, views: View) -> tf.Tensor:
        """[..., F]: what goes into its memory."""
        return views.observation

    def observe(self, sample: Trajectory) -> None:
        """Updates its running statistics, if it keeps any."""


class Memory(tf.keras.layers.Layer):
    """A recurrent cell with `size` numbers."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self._gates = size, tf.keras.layers.Dense(2 * size)

    def step(self, memory: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        return gated_update(memory, self._gates(tf.concat([inputs, memory], axis=-1)))


def mlp(widths: Sequence[int], outputs: int) -> list[tf.keras.layers.Layer]:
    """ReLU layers and a linear one, for `apply_layers`."""
    hidden = [tf.keras.layers.Dense(width, "relu") for width in widths]
    return [*hidden, tf.keras.layers.Dense(outputs)]


def apply_layers(layers: Sequence[tf.keras.layers.Layer], x: tf.Tensor) -> tf.Tensor:
    """Applies layers in turn to [..., F]."""
    for layer in layers:
        x = layer(x)
    return x
