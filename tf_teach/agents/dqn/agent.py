"""Independent Q-learners that share one network, as a TF-Agents `DqnAgent`."""

from __future__ import annotations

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
from tf_teach.agents.dqn.networks import QNetwork, View
from tf_teach.agents.dqn.policy import views_along
from tf_teach.agents.masking import active_mean, masked
from tf_teach.agents.optimizer import Adam
from tf_teach.agents.weights import named, prefixed
from tf_teach.policies.policy import Variables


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
        **settings: float,
    ) -> None:
        """`settings` are `DqnAgent`'s."""
        first = tf.VariableAggregation.ONLY_FIRST_REPLICA
        super().__init__(
            ts.time_step_spec(View.layout(spec)),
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
        parts["optimizer"] = self._optimizer.state
        return prefixed(parts) | {"updates": self.train_step_counter}

    def _train(self, experience: Any, weights: Any = None, **extras: Any) -> LossInfo:
        if not isinstance(experience, Trajectory):
            return super()._train(experience, weights)
        with tf.GradientTape() as tape:
            info = self._team_loss(experience, weights, **extras)
        self._optimizer.step(info.loss, tape)
        self.train_step_counter.assign_add(1)
        self._update_target()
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
        views, after = views_along(batch)
        values, own_loss = self._q_network.training_values(views, batch.action, batch.active, seed)
        squared_errors, _ = self._td_loss(
            losses.chosen_values(values, batch.action),
            losses.best_values(self._target_q_network.team_values(after), after.action_mask),
            rewards=self._reward_scale_factor * batch.reward,
            discounts=self._gamma * batch.discount,
        )
        learning = batch.active if learns is None else batch.active & learns
        td_loss = active_mean(squared_errors, learning)
        loss = td_loss + active_mean(own_loss, learning)
        if objective:
            loss = objective(loss, masked(values, views.action_mask))
        return LossInfo(loss, td_loss)
