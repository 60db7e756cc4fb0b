"""Q-learners that share one network, as a TF-Agents `DqnAgent`."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.agents.tf_agent import LossInfo
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step as ts
from tf_agents.utils import common

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.discrete import Objective
from tf_teach.agents.dqn import losses
from tf_teach.agents.dqn.mixing import Alliances, Qmix
from tf_teach.agents.dqn.networks import QNetwork
from tf_teach.agents.dqn.policy import before_actions, views_along
from tf_teach.agents.masking import active_mean, masked
from tf_teach.agents.normalizers import copy_statistics
from tf_teach.agents.optimizer import Adam
from tf_teach.agents.weights import named, prefixed
from tf_teach.compute import replicas
from tf_teach.policies.policy import Variables

_INFORMATION_TEMPERATURE = 0.3
_IMITATION_TEMPERATURE, _IMITATION_WEIGHT = 0.3, 1.0


@dataclasses.dataclass(frozen=True)
class TeamLoss:
    """How a team's loss differs from independent one-step Q-learning. `QTeam` has the meanings.

    Attributes:
        alliances: Who learns as a team; nobody if None.
        mixers: QMIX's network and its target, for when all the learners are allies.
    """

    double: bool = False
    trace_decay: float = 0.0
    signalling: float = 0.0
    alliances: Alliances | None = None
    mixers: tuple[Qmix, ...] = ()


class SharedDqnAgent(DqnAgent):
    """To TF-Agents it is one agent, which observes a `View`.

    `train` and `loss` also take a whole team's `Trajectory`, with [N] bool `weights` that say who
    learns. Their `extra` is then the mean squared TD error.
    """

    def __init__(
        self,
        spec: TeamSpec,
        network: QNetwork,
        target: QNetwork,
        optimizer: Adam,
        team_loss: TeamLoss,
        **settings: float,
    ) -> None:
        """`settings` are `DqnAgent`'s."""
        first = tf.VariableAggregation.ONLY_FIRST_REPLICA
        self._team, self._tau = team_loss, settings["target_update_tau"]
        super().__init__(
            ts.time_step_spec(network.input_tensor_spec),
            BoundedTensorSpec((), tf.int32, 0, spec.action_size - 1),
            q_network=network,
            target_q_network=target,
            optimizer=optimizer,
            observation_and_action_constraint_splitter=lambda view: (view, view.action_mask),
            td_errors_loss_fn=common.element_wise_squared_loss,
            train_step_counter=tf.Variable(np.int64(0), trainable=False, aggregation=first),
            **settings,
        )

    @property
    def state(self) -> Variables:
        """Everything that an update changes."""
        parts = {"q": named(self._q_network), "target": named(self._target_q_network)}
        parts |= dict(zip(("mixer", "target_mixer"), map(named, self._team.mixers), strict=False))
        parts["optimizer"] = self._optimizer.state
        return prefixed(parts) | {"updates": self.train_step_counter}

    def share_statistics(self) -> None:
        """Gives the targets the running statistics of the networks that they follow."""
        copy_statistics(self._q_network, self._target_q_network)
        if self._team.mixers:
            copy_statistics(*self._team.mixers)

    def _initialize(self) -> None:
        super()._initialize()
        self._follow_mixer(1.0)

    def _follow_mixer(self, tau: float) -> None:
        if self._team.mixers:
            common.soft_variables_update(*(x.trainable_weights for x in self._team.mixers), tau)

    def _train(self, experience: Any, weights: Any = None, **extras: Any) -> LossInfo:
        if not isinstance(experience, Trajectory):
            return super()._train(experience, weights)
        with tf.GradientTape() as tape:
            info = self._team_loss(experience, weights, **extras)
        self._optimizer.step(info.loss, tape)
        self.train_step_counter.assign_add(1)
        networks = self._q_network, self._target_q_network
        common.soft_variables_update(*(x.trainable_weights for x in networks), self._tau)
        self._follow_mixer(self._tau)
        return info

    def _loss(
        self, experience: Any, weights: Any = None, training: bool = False, **extras: Any
    ) -> LossInfo:
        if isinstance(experience, Trajectory):
            return self._team_loss(experience, weights, **extras)
        # The base class's `loss` would use a gamma and a reward scale of 1.
        gamma, scale = self._gamma, self._reward_scale_factor
        return super()._loss(experience, None, gamma, scale, weights, training)

    def _team_loss(
        self,
        batch: Trajectory,
        learns: Any,
        seed: tf.Tensor = (0, 0),
        objective: Objective | None = None,
    ) -> LossInfo:
        network, team, views = self._q_network, self._team, views_along(self._q_network, batch)
        now, after = before_actions(views), tf.nest.map_structure(lambda x: x[:, 1:], views)
        values, own_loss = network.training_values(now, batch.action, batch.active, seed)
        later = chooser = self._target_q_network.team_values(after)
        if team.double:
            last = network.team_values(tf.nest.map_structure(lambda x: x[:, -1:], views))
            chooser = tf.concat([values[:, 1:], last], axis=1)
        learns = np.ones(batch.active.shape[-1], bool) if learns is None else learns
        learning, values = batch.active & learns, masked(values, now.action_mask)
        errors = self._errors(
            batch._replace(reward=self._reward_scale_factor * batch.reward, active=learning),
            losses.chosen_values(tf.where(now.action_mask, values, 0.0), batch.action),
            losses.best_values(later, after.action_mask, chooser),
            learns,
        )
        td_loss = active_mean(tf.square(errors), learning)
        loss = td_loss + active_mean(own_loss, learning)
        if not isinstance(batch.advice, tuple):
            distance = losses.imitation_loss(values / _IMITATION_TEMPERATURE, batch.advice)
            loss += _IMITATION_WEIGHT * active_mean(batch.imitate * distance, learning)
        if team.signalling:
            information = losses.action_information(values / _INFORMATION_TEMPERATURE, learning)
            # Where rewards are rare, settling on habits would cut the search for them short.
            density = replicas.total(active_mean(tf.minimum(tf.abs(batch.reward), 1), learning))
            loss -= team.signalling * self._optimizer.rate_fraction * density * information
        return LossInfo(objective(loss, values) if objective else loss, td_loss)

    def _errors(
        self, batch: Trajectory, values: tf.Tensor, after: tf.Tensor, learns: np.ndarray
    ) -> tf.Tensor:
        """[B, T, N] TD errors, from the values of the actions taken and of the states after."""
        team, active, discount = self._team, batch.active, self._gamma * batch.discount
        errors = losses.lambda_returns(batch.reward, discount, after, active, team.trace_decay)
        errors -= values
        if team.alliances is None:
            return errors
        errors = losses.team_errors(errors, active, team.alliances.allies)
        if not team.mixers:
            return errors
        (mixer, target), state = team.mixers, batch.global_state
        discount = tf.where(active, discount, 0.0)
        returns = losses.lambda_returns(
            tf.reduce_mean(tf.where(active, batch.reward, 0.0), axis=-1, keepdims=True),
            tf.reduce_max(discount, axis=-1, keepdims=True),
            target(tf.where(discount > 0, after, 0.0), state[:, 1:]),
            tf.reduce_any(active, axis=-1, keepdims=True),
            team.trace_decay,
        )
        mixed = returns - mixer(tf.where(active, values, 0.0), state[:, :-1])
        one_team = tf.reduce_all((team.alliances.allies > 0) | ~np.outer(learns, learns))
        return tf.where(one_team, mixed, errors)
