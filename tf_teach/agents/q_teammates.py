"""Teammates from earlier runs: their stored Q-networks, and a team with some of them frozen."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.agents.q_networks import QNetwork, View
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.runs import checkpoints

CHECKPOINT_NAME = "Q-network"
"""The name under which a run tracks its learners' Q-network."""


def stored_weights(run_folder: str | Path, network: QNetwork) -> list[np.ndarray]:
    """An earlier run's newest Q-network weights, checked against a built network's shapes."""
    checkpoint = checkpoints.load_latest(Path(run_folder).expanduser() / "checkpoints")
    if checkpoint is None or CHECKPOINT_NAME not in checkpoint.variables:
        raise ConfigError(f"{run_folder} holds no checkpoint of a Q team.")
    weights = checkpoint.variables[CHECKPOINT_NAME]
    if [x.shape for x in weights] != [tuple(x.shape) for x in network.weights]:
        raise ConfigError(f"The Q-network in {run_folder} has other sizes than this config's.")
    return weights


class PartlyFrozenQNetwork(QNetwork):
    """The learners' shared network, except for agents that keep an earlier run's.

    Args:
        build: Builds a network like the learners'.
        frozen: Agent name -> run folder.
    """

    def __init__(
        self, spec: TeamSpec, build: Callable[[TeamSpec], QNetwork], frozen: Mapping[str, str]
    ) -> None:
        super().__init__(spec)
        for agent in frozen.keys() - set(spec.agents):
            hint = checks.suggestion(str(agent), spec.agents)
            raise ConfigError(f"QTeam.frozen names {agent!r}, which is not an agent.{hint}")
        self.learner = build(spec)
        self.learner.create_variables()
        self.remembers = self.learner.remembers
        self._frozen, self._owners = [], []
        for folder in sorted(set(frozen.values())):
            network = build(spec)
            network.create_variables()
            network.set_weights(stored_weights(folder, network))
            network.trainable = False
            self._frozen.append(network)
            self._owners.append(np.array([frozen.get(x) == folder for x in spec.agents], "float32"))

    def own_values(self, view: View) -> tf.Tensor:
        frozen = [network.own_values(view) for network in self._frozen]
        return self._merge(view, self.learner.own_values(view), frozen)

    def team_values(self, views: View) -> tf.Tensor:
        frozen = [network.team_values(views) for network in self._frozen]
        return self._merge(views, self.learner.team_values(views), frozen)

    def training_values(
        self, views: View, action: tf.Tensor, active: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        values, loss = self.learner.training_values(views, action, active, seed)
        frozen = [network.team_values(views) for network in self._frozen]
        return self._merge(views, values, frozen), loss

    def _merge(self, view: View, values: tf.Tensor, frozen: list[tf.Tensor]) -> tf.Tensor:
        for owners, theirs in zip(self._owners, frozen, strict=True):
            owned = tf.reduce_sum(view.identity * owners, axis=-1, keepdims=True) > 0
            values = tf.where(owned, theirs, values)
        return values
