"""A Q-network for tasks in which agents compete for choices that each have a cost."""

from __future__ import annotations

from collections.abc import Callable

import gin
import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.agents.dqn.networks import QNetwork, View
from tf_teach.agents.masking import claims, log_demand
from tf_teach.config import checks
from tf_teach.errors import ConfigError

Features = Callable[[tf.Tensor], tf.Tensor]
"""A function of observations, [..., O], for any leading dimensions."""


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
