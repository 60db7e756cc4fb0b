"""DualGCN, the advisor's network: the agents' decisions in, advised decisions out."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence

import gin
import tensorflow as tf

from tf_teach.agents.masking import claims, log_demand, masked
from tf_teach.config import checks
from tf_teach.lala.conflicts import Conflicts
from tf_teach.lala.decision_graph import NeighbourMeans, decision_graph, spatial_degree

_SMALLEST_PROBABILITY = 1e-8


class DualGcn(tf.keras.layers.Layer):
    """Adds a learned correction to the log of each decision.

    Attributes:
        actions: The A that its weights fit, or None if they fit any.
    """

    def __init__(self, actions: int | None) -> None:
        super().__init__()
        self.actions = actions
        self._means = NeighbourMeans()

    def call(
        self,
        decisions: tf.Tensor,
        action_mask: tf.Tensor,
        active: tf.Tensor,
        causal: tf.Tensor | bool = False,
    ) -> tf.Tensor:
        """[B, T, N, A] decisions and mask, [B, T, N] `active` -> [B, T, N, A] advice."""
        logits = tf.math.log(decisions + _SMALLEST_PROBABILITY)
        correction = self._correction(logits, action_mask, active, causal)
        return tf.nn.softmax(masked(logits + correction, action_mask))

    @abc.abstractmethod
    def _correction(
        self, logits: tf.Tensor, action_mask: tf.Tensor, active: tf.Tensor, causal: tf.Tensor | bool
    ) -> tf.Tensor:
        """[B, T, N, A]."""

    def _neighbours(
        self, active: tf.Tensor, causal: tf.Tensor | bool
    ) -> Callable[[tf.Tensor], Sequence[tf.Tensor]]:
        """A function from [B, T, N, F] features to their temporal and spatial means."""
        graph, degree = decision_graph(active, causal), spatial_degree(active)
        return lambda features: self._means(graph, features, degree)


@gin.configurable(denylist=["actions", "conflicts"])
class FlatDualGcn(DualGcn):
    """The paper's: GraphSAGE layers on the whole decision vector, with two neighbour sets.

    Args:
        widths: Its graph layers.
    """

    def __init__(
        self, actions: int, conflicts: Conflicts, widths: Sequence[int] = (64, 64)
    ) -> None:
        super().__init__(actions)
        checks.widths("FlatDualGcn", widths=widths)
        self._updates = [tf.keras.layers.Dense(width, "relu") for width in widths]
        self._readout = tf.keras.layers.Dense(actions)

    def _correction(
        self, logits: tf.Tensor, action_mask: tf.Tensor, active: tf.Tensor, causal: tf.Tensor | bool
    ) -> tf.Tensor:
        neighbours, state = self._neighbours(active, causal), tf.exp(logits)
        for update in self._updates:
            state = update(tf.concat([state, *neighbours(state)], axis=-1))
        return self._readout(state)


@gin.configurable(denylist=["actions", "conflicts"])
class EquivariantDualGcn(DualGcn):
    """The same small network for every action, so one set of weights serves any N and A.

    A vertex holds F channels for each action. In each round it turns every channel into a
    distribution over actions, its claim, and sends that to its neighbours.

    Args:
        channels: F.
        rounds: Its graph layers.
    """

    def __init__(
        self, actions: int, conflicts: Conflicts, channels: int = 4, rounds: int = 4
    ) -> None:
        super().__init__(None if conflicts.matrix is None else actions)
        checks.count("EquivariantDualGcn", channels=channels, rounds=rounds)
        self._conflicts, self._channels = conflicts, channels
        self._embed = tf.keras.layers.Dense(channels, use_bias=False)
        self._updates = [tf.keras.layers.Dense(channels, use_bias=False) for _ in range(rounds)]
        self._readout = tf.keras.layers.Dense(1, use_bias=False)

    def _correction(
        self, logits: tf.Tensor, action_mask: tf.Tensor, active: tf.Tensor, causal: tf.Tensor | bool
    ) -> tf.Tensor:
        neighbours = self._cell_neighbours(active, causal, logits)
        degree = spatial_degree(active)[..., None, None]
        change = 0.1 * self._embed(logits[..., None])
        for update in self._updates:
            claim = claims(masked(logits[..., None] + change, action_mask[..., None]))
            temporal, spatial = neighbours(claim)
            # The mean times the degree is the demand on a choice, which does not shrink with N.
            demand = self._conflicts.opposed(tf.nn.relu(spatial * degree), axis=-2)
            change += update(tf.concat([claim, temporal, log_demand(demand)], axis=-1))
        return self._readout(change)[..., 0]

    def _cell_neighbours(
        self, active: tf.Tensor, causal: tf.Tensor | bool, logits: tf.Tensor
    ) -> Callable[[tf.Tensor], list[tf.Tensor]]:
        """`_neighbours` for [B, T, N, A, F]."""
        episodes, steps, agents, actions = tf.unstack(tf.shape(logits), 4)
        channels, known_actions = self._channels, logits.shape[-1]
        if known_actions is not None:
            means = self._neighbours(active, causal)
            rows = [episodes, steps, agents, known_actions * channels]
            return lambda cells: [
                tf.reshape(x, tf.shape(cells)) for x in means(tf.reshape(cells, rows))
            ]

        # A GraphTensor's features have a fixed width. Where A is free, as in an export, each
        # action gets its own copy of the graph instead, which is the same sum but slower.
        means = self._neighbours(tf.tile(active, [actions, 1, 1]), causal)

        def by_action(cells: tf.Tensor) -> list[tf.Tensor]:
            copies = tf.transpose(cells, [3, 0, 1, 2, 4])
            stacked = tf.reshape(copies, [actions * episodes, steps, agents, channels])
            return [
                tf.transpose(tf.reshape(x, tf.shape(copies)), [1, 2, 3, 0, 4])
                for x in means(stacked)
            ]

        return by_action
