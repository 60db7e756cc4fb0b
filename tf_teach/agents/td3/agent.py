"""MATD3: TF-Agents' TD3 agent, for a team."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.agents.td3.td3_agent import Td3Agent, Td3Info
from tf_agents.agents.tf_agent import LossInfo
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import TimeStep

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.normalizers import copy_statistics, restart_statistics
from tf_teach.agents.optimizer import Adam
from tf_teach.agents.td3 import losses, stacked_mlp
from tf_teach.agents.td3.networks import Actors, Critics, Seen, seen_spec
from tf_teach.agents.td3.settings import Td3Settings
from tf_teach.agents.weights import named, prefixed
from tf_teach.compute import replicas
from tf_teach.policies.exploration import among
from tf_teach.policies.policy import Variables

_ADVICE_WEIGHT = 30.0


class Matd3Agent(Td3Agent):
    """Decentralised actors with centralised twin critics, acting in [-1, 1].

    A reward has one entry for each agent. `Td3Agent` keeps the target networks, the
    policies and the optimiser steps. This class adds the team, bounds the target action, and skips
    the actor's loss on steps that don't update the actor.

    `train` and `loss` also take each agent's own [B, N] `weights`, `discount`, `imitate` and
    `advice`, as in `Trajectory`, and [B, N, A] standard normal `noise`, with which an update
    repeats exactly.

    Attributes:
        spec: The task's sizes.
        settings: Its hyperparameters.
        learners: The agents that learn. The rest keep their weights.
        shared: Whether the team has one actor and one pair of critics.
        actors: The policy networks.
        critics: The first of the twin critics.
        replicas: The devices that share each batch.
    """

    @replicas.mirrored
    def __init__(
        self,
        spec: TeamSpec,
        settings: Td3Settings,
        learners: Sequence[int] | None = None,
        shared: bool = False,
        actors: Actors | None = None,
        critics: Critics | None = None,
    ) -> None:
        each = tf.TensorSpec((spec.num_agents,))
        seen = seen_spec(spec, settings.memory)
        actors = actors or Actors(spec, settings, shared)
        critics = critics or Critics(spec, settings, shared)
        super().__init__(
            TimeStep(tf.TensorSpec((), tf.int32), each, tf.TensorSpec(()), seen),
            BoundedTensorSpec((spec.num_agents, spec.action_size), tf.float32, -1.0, 1.0),
            actors,
            critics,
            actor_optimizer=None,
            critic_optimizer=None,
            exploration_noise_std=settings.exploration_noise,
            target_update_tau=settings.tau,
            actor_update_period=settings.actor_delay,
            gamma=settings.discount(spec),
            reward_scale_factor=settings.reward_scale or 1.0,
            target_policy_noise=settings.target_noise,
            target_policy_noise_clip=settings.target_noise_clip,
            train_step_counter=tf.Variable(0, dtype=tf.int64, trainable=False),
        )
        self.spec, self.settings, self.shared = spec, settings, shared
        self.actors, self.critics, self.replicas = actors, critics, replicas.Replicas()
        self.learners = tuple(range(spec.num_agents) if learners is None else learners)
        self._learning = among(self.learners, spec.num_agents)[:, 0]
        self._one_critic = critics.mlp.members == 1
        # The critics' loss also shapes what the agents remember.
        memory = {"memory": actors.memory} if actors.memory else {}
        evaluating = {"critic_1": critics, "critic_2": self._critic_network_2} | memory
        self._evaluating = tuple(evaluating.values())
        self._actor_optimizer = Adam(named(actors), settings.actor_learning_rate)
        self._critic_optimizer = Adam(_named(**evaluating), settings.critic_learning_rate)

    @property
    def weights(self) -> Variables:
        """What the agents know: their actors and twin critics."""
        return _named(actor=self.actors, critic_1=self.critics, critic_2=self._critic_network_2)

    @property
    def state(self) -> Variables:
        """Everything that an update changes."""
        targets = _named(
            target_actor=self._target_actor_network,
            target_critic_1=self._target_critic_network_1,
            target_critic_2=self._target_critic_network_2,
        )
        optimizers = {"actor": self._actor_optimizer, "critic": self._critic_optimizer}
        moments = prefixed({f"{name}_optimizer": x.state for name, x in optimizers.items()})
        return self.weights | targets | {"updates": self.train_step_counter} | moments

    def observation(self, observation: tf.Tensor, global_state: tf.Tensor) -> Seen:
        """What it takes as an observation."""
        return (observation, global_state) if self.spec.state_size else observation

    def restart(self, seed: np.ndarray) -> None:
        stacked_mlp.randomize([self.actors, self.critics, self._critic_network_2], seed)
        restart_statistics(self.actors, self.critics, self._critic_network_2)
        self._actor_optimizer.restart()
        self._critic_optimizer.restart()
        self.train_step_counter.assign(0)
        self.initialize()

    def observe(self, sample: Trajectory) -> None:
        """Updates the learners' running statistics from a NumPy sample of replay."""
        learning = self._learning > 0
        self.actors.observe(sample, learning)
        self.critics.observe(sample, learning)
        if rewards := self.critics.reward_normalizer:
            rewards.observe(sample, sample.active & learning)

    def share_statistics(self) -> None:
        """Gives the twin and the targets what `observe` found."""
        targets = self._target_critic_network_1, self._target_critic_network_2
        copy_statistics(self.critics, self._critic_network_2, *targets)
        copy_statistics(self.actors, self._target_actor_network)

    def scale_rates(self, fraction: tf.Tensor) -> None:
        self._actor_optimizer.scale_rate(fraction)
        self._critic_optimizer.scale_rate(fraction)

    def critic_loss(
        self,
        time_steps: TimeStep,
        actions: tf.Tensor,
        next_time_steps: TimeStep,
        weights: tf.Tensor,
        noise: tf.Tensor,
    ) -> tf.Tensor:
        """Eq. 1. `weights` [B, N] is 0 for agents that have left; `noise` is standard normal."""
        after = next_time_steps
        outputs = self._target_actor_network.outputs(tf.nest.flatten(after.observation)[0])
        next_actions = self._target_actions(outputs, noise) * tf.sign(after.discount)[..., None]

        def twins(networks: Sequence[Critics], seen: tf.Tensor, joint: tf.Tensor) -> tf.Tensor:
            return tf.stack([net.values(seen, joint[:, None], self.learners) for net in networks])

        targets = (self._target_critic_network_1, self._target_critic_network_2)
        reward = self._reward_scale_factor * (after.reward + (self.settings.reward_offset or 0.0))
        return losses.critic_loss(
            twins((self.critics, self._critic_network_2), time_steps.observation, actions),
            twins(targets, after.observation, next_actions),
            self._per_critic(reward * weights, tf.reduce_mean),
            self._gamma * self._per_critic(after.discount, tf.reduce_max),
            self._per_critic(weights, tf.reduce_max),
        )

    def actor_loss(
        self,
        time_steps: TimeStep,
        actions: tf.Tensor,
        weights: tf.Tensor,
        imitation: tuple,
        noise: tf.Tensor,
    ) -> tf.Tensor:
        """Eq. 2 and the penalties. An agent's critic sees its teammates' replayed `actions`.

        `imitation` is the actions to imitate and their [B, N] weights, or ().
        """
        outputs = self.actors.outputs(tf.nest.flatten(time_steps.observation)[0])
        own = self._actions_for_gradient(outputs, noise) * weights[..., None]
        seen = tf.nest.map_structure(tf.stop_gradient, time_steps.observation)
        own_slots = np.eye(self.spec.num_agents, dtype=np.float32)[[*self.learners]]
        controls = np.sum(own_slots, axis=0, keepdims=True) if self._one_critic else own_slots
        joint = tf.where(controls[..., None] > 0, own[:, None], actions[:, None])
        values = self.critics.values(seen, joint, self.learners)
        loss = losses.policy_loss(values, self._per_critic(weights, tf.reduce_max))
        loss += self._penalty(outputs, weights * self._learning)
        if imitation:
            loss += losses.squared_distance(own, imitation[0], imitation[1] * self._learning)
        return loss

    def _target_actions(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return losses.smoothed_action(
            self.actors.squash(outputs),
            self._target_policy_noise * noise,
            self._target_policy_noise_clip,
        )

    def _actions_for_gradient(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.actors.squash(outputs)

    def _penalty(self, outputs: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return self.settings.saturation_penalty * losses.squared_distance(outputs, 0.0, weights)

    def _loss(
        self, experience: Any, weights: Any = None, training: bool = False, **extras: tf.Tensor
    ) -> LossInfo:
        for_critics, for_actors = self._loss_inputs(experience, weights, **extras)
        actor_loss, critic_loss = self.actor_loss(*for_actors), self.critic_loss(*for_critics)
        return LossInfo(actor_loss + critic_loss, Td3Info(actor_loss, critic_loss))

    def _train(self, experience: Any, weights: Any = None, **extras: tf.Tensor) -> LossInfo:
        for_critics, for_actors = self._loss_inputs(experience, weights, **extras)

        def update_actors() -> tf.Tensor:
            loss = self._minimize(self.actor_loss, for_actors, [self.actors], self._actor_optimizer)
            self._update_target()
            return loss

        networks = list(self._evaluating)
        critic_loss = self._minimize(
            self.critic_loss, for_critics, networks, self._critic_optimizer
        )
        due = self.train_step_counter.assign_add(1) % self._actor_update_period == 0
        # A loop that runs once or not at all: XLA copies every weight into and out of a `tf.cond`.
        _, actor_loss = tf.while_loop(
            lambda due, _: due,
            lambda *_: (tf.constant(False), update_actors()),
            (due, tf.constant(0.0)),
        )
        return LossInfo(actor_loss + critic_loss, Td3Info(actor_loss, critic_loss))

    def _loss_inputs(
        self,
        experience: Any,
        weights: Any,
        discount: Any = None,
        imitate: Any = None,
        noise: Any = None,
        advice: Any = (),
    ) -> tuple[tuple, tuple]:
        """The arguments of `critic_loss` and of `actor_loss`."""
        before, policy_steps, after = self._as_transition(experience)
        actions, zeros = policy_steps.action, tf.zeros_like(after.reward)
        weights = tf.cast(1.0 if weights is None else weights, tf.float32)
        weights = weights[:, None] if weights.shape.rank == 1 else weights
        # A driver's trajectory has a step from the end of one episode to the start of the next.
        weights = tf.where(before.is_last()[:, None], zeros, weights)
        discount = after.discount[:, None] + zeros if discount is None else discount
        after = after._replace(discount=discount)
        imitate = zeros if imitate is None else imitate
        imitation = (actions, self.settings.imitation * imitate) if self.settings.imitation else ()
        if not isinstance(advice, tuple):
            imitation = advice, _ADVICE_WEIGHT * imitate
        noise = tf.random.normal(tf.shape(actions)) if noise is None else noise
        return (before, actions, after, weights, noise), (
            before,
            actions,
            weights,
            imitation,
            noise,
        )

    def _minimize(self, loss: Callable, batch: tuple, networks: list, optimizer: Adam) -> tf.Tensor:
        size = batch[-1].shape[0]
        fraction = self.replicas.rows_each(size) / size if self.replicas.count > 1 else 1.0

        def on_replica(rows: tuple) -> tf.Tensor:
            with tf.GradientTape() as tape:
                share = loss(*rows) * fraction
            variables = [network.trainable_weights for network in networks]
            gradients = tape.gradient(share, variables, unconnected_gradients="zero")
            clipped = [self._clipped(each) for each in gradients]
            self._apply_gradients(*map(tf.nest.flatten, (clipped, variables)), optimizer)
            return share

        return self.replicas.run(on_replica, batch)

    def _per_critic(self, x: tf.Tensor, pool: Callable[..., tf.Tensor]) -> tf.Tensor:
        """[B, N] to [B, critics in training]: the learners' columns, or all pooled into one."""
        if self._one_critic:
            return pool(x, axis=1, keepdims=True)
        return tf.stack([x[:, agent] for agent in self.learners], axis=1)

    def _clipped(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """Clips the norm of each agent's share of one network's gradients."""
        limit = self.settings.gradient_norm
        if limit is None:
            return gradients
        squares = [
            tf.reduce_sum(tf.square(g), [1, 2], keepdims=True) for g in replicas.total(gradients)
        ]
        scale = limit / tf.maximum(tf.sqrt(tf.add_n(squares)), limit)
        return [scale * gradient for gradient in gradients]


def _named(**networks: tf.keras.layers.Layer) -> Variables:
    return prefixed({name: named(network) for name, network in networks.items()})
