"""Independent Q-learners that share one network, as a TF-Agents `DqnAgent`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents import tf_agent
from tf_agents.agents.dqn import dqn_agent
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step as ts
from tf_agents.utils import common

from environments.interface import BatchedEnvironment, TeamSpec, TimeStep
from environments.rollout import Episodes, rollout
from tf_teach.agents import q_teammates
from tf_teach.agents.q_networks import FlatQNetwork, QNetwork, View
from tf_teach.agents.q_optimizer import RestartableAdam
from tf_teach.agents.q_windows import Windows
from tf_teach.compute import replicas
from tf_teach.config import checks
from tf_teach.errors import ConfigError

FORBIDDEN = -1e9
"""The value or logit of a masked action. It is finite, so that 0 times it is 0."""

Objective = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""(the team's own loss, [B, T, N, A] masked values) -> the loss to minimise."""

_CELLS_AT_ONCE = 2**16  # Each view may hold a grid of N × A. This many stay in a processor's cache.


def masked(values: tf.Tensor, action_mask: tf.Tensor) -> tf.Tensor:
    return tf.where(action_mask, values, FORBIDDEN)


def active_mean(x: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    """The mean of `x` where `active`, or 0 if nowhere. A replica gets its share of it."""
    total = tf.reduce_sum(tf.where(active, x, 0.0))
    return tf.math.divide_no_nan(total, replicas.total(tf.reduce_sum(tf.cast(active, tf.float32))))


@gin.configurable(denylist=["spec"])
class QTeam(dqn_agent.DqnAgent):
    """Each agent learns from its own reward. `train` takes `Windows`.

    Args:
        network: Builds a `QNetwork` from the spec.
        learning_rate: Adam's.
        gamma: The discount.
        tau: The target network's step towards the learner's, after every update.
        reward_scale: Multiplies rewards.
        epsilon: The chance of a uniform choice among the allowed actions, while exploring.
        temperature: That of Boltzmann exploration otherwise; 0 is greedy.
        start_from: An earlier run's folder, whose Q-network the learners start with.
        frozen: Agent name -> an earlier run's folder. The agent acts greedily on that run's
            Q-network, and learns nothing.

    Attributes:
        ever_allowed: [N, A] bool, the actions that some training step has allowed each agent.
    """

    @replicas.mirrored
    def __init__(
        self,
        spec: TeamSpec,
        network: Callable[[TeamSpec], QNetwork] = FlatQNetwork,
        learning_rate: float = 1e-3,
        gamma: float = 0.9,
        tau: float = 0.01,
        reward_scale: float = 1.0,
        epsilon: float = 0.05,
        temperature: float = 0.0,
        start_from: str | None = None,
        frozen: Mapping[str, str] | None = None,
    ) -> None:
        if not spec.discrete:
            raise ConfigError("QTeam needs discrete actions, but this environment's are not.")
        checks.positive("QTeam", learning_rate=learning_rate, reward_scale=reward_scale)
        checks.fraction("QTeam", gamma=gamma, tau=tau, epsilon=epsilon)
        checks.non_negative("QTeam", temperature=temperature)
        online, target = (
            q_teammates.PartlyFrozenQNetwork(spec, network, frozen) if frozen else network(spec)
            for _ in range(2)
        )
        online.create_variables()
        adam = RestartableAdam(online.trainable_weights, learning_rate)
        super().__init__(
            ts.time_step_spec(View.layout(spec)),
            BoundedTensorSpec((), tf.int32, 0, spec.action_size - 1),
            q_network=online,
            target_q_network=target,
            optimizer=adam.keras,
            observation_and_action_constraint_splitter=lambda view: (view, view.action_mask),
            epsilon_greedy=epsilon,
            target_update_tau=tau,
            td_errors_loss_fn=common.element_wise_squared_loss,
            gamma=gamma,
            reward_scale_factor=reward_scale,
            train_step_counter=_kept_alike(np.int64(0)),
        )
        self.spec, self.network, self.optimizer = spec, online, adam
        self.ever_allowed = _kept_alike(np.zeros((spec.num_agents, spec.action_size), bool))
        self._temperature = temperature
        self._learner = online.learner if frozen else online
        self._learns = np.array([agent not in (frozen or {}) for agent in spec.agents])
        self._inherited = start_from and q_teammates.stored_weights(start_from, self._learner)

    @property
    def state(self) -> dict[str, list[tf.Variable]]:
        """Every variable that training changes, by name."""
        return {
            q_teammates.CHECKPOINT_NAME: self._learner.weights,
            "target Q-network": self._target_q_network.weights,
            "Q optimiser": [*self.optimizer.variables, self.train_step_counter],
            "allowed actions": [self.ever_allowed],
        }

    def restart(self, seed: np.ndarray) -> None:
        """Forgets all training."""
        self.optimizer.restart(seed)
        if self._inherited:
            self._learner.set_weights(self._inherited)
        self.train_step_counter.assign(0)
        self.ever_allowed.assign(tf.zeros_like(self.ever_allowed))
        self.initialize()

    def values(self, views: View) -> tf.Tensor:
        """[..., N, A] masked values of a whole team's views."""
        return masked(self.network.team_values(views), views.action_mask)

    def act(self, views: View) -> tf.Tensor:
        """[B, N] greedy actions from the TF-Agents policy, which sees one view at a time."""

        def choose(rows: View) -> tf.Tensor:
            ones = tf.ones_like(rows.observation[:, 0])
            step = ts.TimeStep(tf.fill(tf.shape(ones), ts.StepType.MID), 0 * ones, ones, rows)
            return self.policy.action(step).action

        rows = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, x.shape[-1]]), views)
        at_once = max(_CELLS_AT_ONCE // (self.spec.num_agents * self.spec.action_size), 1)
        return tf.reshape(_in_slices(choose, rows, at_once), [-1, self.spec.num_agents])

    def act_together(self, views: View) -> tf.Tensor:
        """`act`, with the work that `QNetwork.team_values` shares done once."""
        return tf.argmax(self.values(views), axis=-1, output_type=tf.int32)

    def play(
        self,
        environment: BatchedEnvironment,
        seed: tf.Tensor,
        episodes: int,
        explore: bool = False,
        separately: bool = False,
    ) -> Episodes:
        """Plays a batch of episodes. Unless `separately`, `extras` holds the masked values.

        Args:
            seed: Decides the starts and the exploration.
            explore: Whether learners explore.
            separately: Act through `act`, with none of `QNetwork.team_values`' shared work.
        """
        start_seed, noise_seed = tf.unstack(tf.random.split(seed, alg="philox"))
        choose: Callable[..., tf.Tensor] = _greedy
        if explore:
            choose = self._explorer(noise_seed, episodes)

        def policy(now: TimeStep, previous: tf.Tensor, t: tf.Tensor) -> tuple[Any, Any, Any]:
            views = View.of_team(now.observation, previous, now.action_mask)
            if separately:
                return self.act(views), now.observation, ()
            values = self.values(views)
            return choose(values, t), now.observation, values

        start = environment.reset(start_seed, episodes)
        return rollout(environment, policy, start, carry=start[1].observation)

    def _explorer(self, seed: tf.Tensor, episodes: int) -> Callable[..., tf.Tensor]:
        spec = self.spec
        shape = [spec.max_steps, episodes, spec.num_agents, spec.action_size + 1]
        uniform = tf.random.stateless_uniform(shape, seed, 1e-7, 1.0, alg="philox")

        def choose(values: tf.Tensor, t: tf.Tensor) -> tf.Tensor:
            drawn = tf.gather(uniform, t)
            gumbel = -tf.math.log(-tf.math.log(drawn[..., 1:]))
            noisy = tf.where(
                drawn[..., :1] < self._epsilon_greedy,
                masked(gumbel, values > FORBIDDEN),
                values + self._temperature * gumbel,
            )
            return _greedy(tf.where(self._learns[:, None], noisy, values), t)

        return choose

    def _train(
        self,
        experience: Windows,
        weights: None,
        seed: tf.Tensor = (0, 0),
        objective: Objective | None = None,
    ) -> tf_agent.LossInfo:
        """One update. Its `extra` is the mean squared TD error."""
        with tf.GradientTape() as tape:
            info = self._loss(experience, seed=seed, objective=objective)
        self.optimizer.descend(tape, info.loss)
        self.train_step_counter.assign_add(1)
        self._update_target()
        allowed = experience.action_mask[:, :-1] & experience.active[..., None]
        times = replicas.total(tf.reduce_sum(tf.cast(allowed, tf.float32), axis=[0, 1]))
        self.ever_allowed.assign(self.ever_allowed | (times > 0))
        return info

    def _loss(
        self,
        experience: Windows,
        seed: tf.Tensor = (0, 0),
        objective: Objective | None = None,
        **unused: Any,
    ) -> tf_agent.LossInfo:
        views, after = experience.views, experience.next_views
        values, network_loss = self.network.training_values(
            views, experience.action, experience.active, seed
        )
        next_values = masked(self._target_q_network.team_values(after), after.action_mask)
        squared_errors, _ = self._td_loss(
            tf.reduce_sum(values * tf.one_hot(experience.action, self.spec.action_size), axis=-1),
            tf.stop_gradient(tf.reduce_max(next_values, axis=-1)),
            rewards=self._reward_scale_factor * experience.reward,
            discounts=self._gamma * experience.discount,
        )
        learning = experience.active & self._learns
        td_loss = active_mean(squared_errors, learning)
        loss = td_loss + active_mean(network_loss, learning)
        if objective:
            loss = objective(loss, masked(values, views.action_mask))
        return tf_agent.LossInfo(loss, td_loss)


def _kept_alike(value: Any) -> tf.Variable:
    """A variable to which every replica assigns the same value."""
    first = tf.VariableAggregation.ONLY_FIRST_REPLICA
    return tf.Variable(value, trainable=False, aggregation=first)


def _in_slices(choose: Callable[[View], tf.Tensor], rows: View, most: int) -> tf.Tensor:
    """`choose(rows)`, from equal slices of at most `most` rows."""
    count = tf.shape(rows.observation)[0]
    slices = count // most + 1
    order = tf.reshape(tf.range(count + -count % slices) % tf.maximum(count, 1), [slices, -1])
    chosen = tf.map_fn(
        lambda some: choose(View(*(tf.gather(x, some) for x in rows))), order, parallel_iterations=1
    )
    return tf.reshape(chosen, [-1])[:count]


def _greedy(values: tf.Tensor, t: tf.Tensor) -> tf.Tensor:
    return tf.argmax(values, axis=-1, output_type=tf.int32)
