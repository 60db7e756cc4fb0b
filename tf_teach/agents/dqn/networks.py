"""Q-networks that a whole team shares. An agent's values depend on its own `View` alone."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gin
import tensorflow as tf
from tf_agents.networks import network

from environments.interface import TeamSpec
from tf_teach.agents.masking import claims, log_demand, never_empty
from tf_teach.config import checks
from tf_teach.errors import ConfigError

Features = Callable[[tf.Tensor], tf.Tensor]
"""A function of observations, [..., O], for any leading dimensions."""


class View(NamedTuple):
    """What one agent knows when it acts. A team's views have leading dimensions [..., N].

    Attributes:
        observation: [O].
        previous: [O], its observation one step earlier; the current one at an episode's start.
        identity: [N], its one-hot number.
        action_mask: [A] bool, with at least one action allowed.
    """

    observation: tf.Tensor
    previous: tf.Tensor
    identity: tf.Tensor
    action_mask: tf.Tensor

    @classmethod
    def of_team(cls, observation: tf.Tensor, previous: tf.Tensor, action_mask: tf.Tensor) -> View:
        identity = tf.eye(observation.shape[-2]) + tf.zeros_like(observation[..., :1])
        return cls(observation, previous, identity, never_empty(action_mask))

    @classmethod
    def layout(cls, spec: TeamSpec) -> View:
        observation = tf.TensorSpec([spec.observation_size])
        mask = tf.TensorSpec([spec.action_size], tf.bool)
        return cls(observation, observation, tf.TensorSpec([spec.num_agents]), mask)


class QNetwork(network.Network):
    """A TF-Agents network from one agent's view to [A] values.

    Attributes:
        remembers: Whether it reads `View.previous`.
    """

    remembers = False

    def __init__(self, spec: TeamSpec) -> None:
        super().__init__(input_tensor_spec=View.layout(spec), state_spec=(), name="q_network")

    def call(self, view: View, step_type: Any = None, network_state: Any = ()) -> tuple[Any, Any]:
        return self.own_values(view), network_state

    @abc.abstractmethod
    def own_values(self, view: View) -> tf.Tensor:
        """[rows, A] from [rows] views, each row from the matching view alone."""

    def separate_values(self, views: View) -> tf.Tensor:
        """`own_values` for any leading dimensions. Some Keras layers take only one rank."""
        values = self.own_values(View(*(tf.reshape(x, [-1, x.shape[-1]]) for x in views)))
        return tf.reshape(values, [-1, *views.action_mask.shape[1:]])

    def team_values(self, views: View) -> tf.Tensor:
        """`own_values` of a whole team's [..., N] views, by a shorter route if there is one."""
        return self.separate_values(views)

    def training_values(
        self, views: View, action: tf.Tensor, active: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """`team_values` in an update, and a [..., N] loss of the network's own."""
        return self.team_values(views), tf.zeros(active.shape)


def mlp(widths: Sequence[int], outputs: int) -> list[tf.keras.layers.Layer]:
    """ReLU layers and a linear one, for `apply_layers`."""
    hidden = [tf.keras.layers.Dense(width, "relu") for width in widths]
    return [*hidden, tf.keras.layers.Dense(outputs)]


def apply_layers(layers: Sequence[tf.keras.layers.Layer], x: tf.Tensor) -> tf.Tensor:
    """Applies layers in turn to [..., F]."""
    for layer in layers:
        x = layer(x)
    return x


@gin.configurable(denylist=["spec"])
class FlatQNetwork(QNetwork):
    """An MLP on the observation.

    Args:
        widths: Its hidden layers.
        knows_identity: Whether it also gets the agent's number. Without it, agents with equal
            observations must act alike.
    """

    def __init__(
        self, spec: TeamSpec, widths: Sequence[int] = (128, 128), knows_identity: bool = True
    ) -> None:
        super().__init__(spec)
        checks.widths("FlatQNetwork", widths=widths)
        checks.flag("FlatQNetwork", knows_identity=knows_identity)
        self._knows_identity = knows_identity
        self._mlp = mlp(widths, spec.action_size)

    def own_values(self, view: View) -> tf.Tensor:
        identity = [view.identity] if self._knows_identity else []
        return apply_layers(self._mlp, tf.concat([view.observation, *identity], axis=-1))


class Contest(tf.keras.layers.Layer):
    """One round on an agent × choice grid, [..., N, A, F], which treats all rows and columns alike.

    In each channel an agent spreads one unit of claim over its choices. A cell is then changed
    by learned linear maps of its own claim and of all agents' demand for its choice.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._from_claim = tf.keras.layers.Dense(channels)
        self._from_demand = tf.keras.layers.Dense(channels, use_bias=False)

    def call(self, cells: tf.Tensor) -> tf.Tensor:
        claim = claims(cells)
        demand = tf.reduce_sum(claim, axis=-3, keepdims=True)
        return cells + self._from_claim(claim) + self._from_demand(log_demand(demand))


@gin.configurable(denylist=["spec"])
class EquivariantQNetwork(QNetwork):
    """`Contest` rounds on a grid of costs. Its weights fit any number of agents and choices.

    Args:
        grid: [..., O] -> [..., N, A]: each agent's cost of each choice, as one agent sees it,
            with that agent in row 0.
        own_row: [..., O] -> [..., A], row 0 of `grid`. Give it only if all agents see the same
            grid up to the order of its rows. Training then computes one grid for the team in
            place of N, with the same result.
        scale: A typical cost.
        channels: F.
        rounds: The number of `Contest` rounds.
        tied: Whether the rounds share their weights.
    """

    def __init__(
        self,
        spec: TeamSpec,
        grid: Features | None = None,
        own_row: Features | None = None,
        scale: float = 5.0,
        channels: int = 8,
        rounds: int = 8,
        tied: bool = True,
    ) -> None:
        super().__init__(spec)
        if not callable(grid):
            raise ConfigError("EquivariantQNetwork.grid must be a function, as @distance_grid is.")
        checks.positive("EquivariantQNetwork", scale=scale)
        checks.count("EquivariantQNetwork", channels=channels, rounds=rounds)
        checks.flag("EquivariantQNetwork", tied=tied)
        self._grid, self._own_row, self._scale, self._rounds = grid, own_row, scale, rounds
        self._embed = tf.keras.layers.Dense(channels, "relu")
        self._contests = [Contest(channels) for _ in range(1 if tied else rounds)]
        self._value = tf.keras.layers.Dense(1)

    def own_values(self, view: View) -> tf.Tensor:
        return self._grid_values(self._grid(view.observation))[..., 0, :]

    def team_values(self, views: View) -> tf.Tensor:
        if self._own_row is None:
            return self.own_values(views)
        return self._grid_values(self._own_row(views.observation))

    def _grid_values(self, costs: tf.Tensor) -> tf.Tensor:
        costs = costs / self._scale
        cells = self._embed(tf.stack([costs, tf.square(costs)], axis=-1))
        for contest in self._contests:
            cells = _repeated(contest, cells, self._rounds // len(self._contests))
        return self._value(cells)[..., 0]


def _repeated(layer: tf.keras.layers.Layer, x: tf.Tensor, times: int) -> tf.Tensor:
    """A graph loop runs as fast as the rounds written out, and compiles in half the time."""
    if times == 1:
        return layer(x)
    return tf.while_loop(lambda _: True, lambda x: [layer(x)], [x], maximum_iterations=times)[0]
