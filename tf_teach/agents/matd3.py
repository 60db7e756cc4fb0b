"""MATD3: TF-Agents' TD3 agent for a team, with a block of updates as one compiled call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.agents.td3.td3_agent import Td3Agent, Td3Info
from tf_agents.agents.tf_agent import LossInfo
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import PolicyStep, StepType, TimeStep, Transition

from tf_teach.agents import kernels, stacked_mlp, td3_losses
from tf_teach.agents.td3_networks import Actors, Critics
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.transitions import Transitions
from tf_teach.compute import replicas
from tf_teach.compute.compiled import Compiled


class Matd3(Td3Agent):
    """Decentralised actors with centralised twin critics, acting in [-1, 1].

    `Td3Agent` keeps the target networks, the policies and the optimiser steps. This class adds
    the team, bounds the target action, takes its noise from the caller so that updates repeat,
    and skips the actor's loss on steps that don't update the actor.

    Attributes:
        settings: Its hyperparameters.
        shape: (N, O, A).
        learners: The agents that learn. The rest keep their weights.
        actors: The policy networks.
        critics: The first of the twin critics.
        block: The compiled block of updates that `learn` calls.
    """

    @replicas.mirrored
    def __init__(
        self,
        shape: tuple[int, int, int],
        settings: Td3,
        learners: Sequence[int] | None = None,
        shared: bool = False,
        actors: Actors | None = None,
        critics: Critics | None = None,
    ) -> None:
        """A `shared` team has one actor and one pair of critics; or pass your own networks."""
        agents, observation_size, action_size = shape
        each = tf.TensorSpec((agents,))
        observation = tf.TensorSpec((agents, observation_size))
        actors = actors or Actors(shape, settings.actor_hidden, shared)
        critics = critics or Critics(shape, settings.critic_hidden, shared)
        super().__init__(
            TimeStep(tf.TensorSpec((), tf.int32), each, each, observation),
            BoundedTensorSpec((agents, action_size), tf.float32, -1.0, 1.0),
            actors,
            critics,
            kernels.Adam(settings.actor_learning_rate),
            kernels.Adam(settings.critic_learning_rate),
            exploration_noise_std=settings.exploration_noise,
            target_update_tau=settings.tau,
            actor_update_period=settings.actor_delay,
            gamma=settings.gamma,
            reward_scale_factor=settings.reward_scale,
            target_policy_noise=settings.target_noise,
            target_policy_noise_clip=settings.target_noise_clip,
            train_step_counter=tf.Variable(0, dtype=tf.int64, trainable=False),
        )
        self.settings, self.shape, self.actors, self.critics = settings, shape, actors, critics
        self.learners = tuple(range(agents) if learners is None else learners)
        self._learning = np.isin(np.arange(agents), self.learners).astype(np.float32)
        self._one_critic = critics.mlp.members == 1
        self._actor_optimizer.build(actors.variables)
        self._critic_optimizer.build(self._critic_variables)
        self._replicas = replicas.Replicas()
        self.block = Compiled(self._update_block, xla=self._replicas.count == 1)

    @property
    def weights(self) -> list[tf.Variable]:
        """What the agents know: actors and twin critics, each with agents on its first axis."""
        return [*self.actors.variables, *self._critic_variables]

    @property
    def state(self) -> list[tf.Variable]:
        """Everything that an update changes."""
        targets = (
            self._target_actor_network,
            self._target_critic_network_1,
            self._target_critic_network_2,
        )
        return [*self.weights, *(v for net in targets for v in net.variables), *self._optimizing]

    def restart(self, seed: np.ndarray, known: dict[int, list[np.ndarray]] | None = None) -> None:
        """Starts afresh in place, so nothing is traced again.

        `known` gives some agents their row of each of `weights`; the others' are random.
        """
        stacked_mlp.randomize([self.actors, self.critics, self._critic_network_2], seed)
        for agent, rows in (known or {}).items():
            for variable, row in zip(self.weights, rows, strict=True):
                stacked = variable.numpy()
                stacked[agent] = row
                variable.assign(stacked)
        for variable in self._optimizing:
            variable.assign(tf.zeros_like(variable))
        self.initialize()

    def learn(
        self, episodes: Transitions, seed: np.ndarray, rate: float = 1.0
    ) -> dict[str, np.ndarray]:
        """Runs a block of updates on steps drawn from [E, T, ...] episodes.

        `rate` scales both learning rates. Returns the mean `actor` and `critic` losses.
        """
        generator = np.random.default_rng(seed)
        size = (self.settings.updates, self.settings.batch_size)
        played = np.flatnonzero(np.asarray(episodes.active).any(axis=-1)).astype(np.int32)
        rows = played[generator.integers(len(played), size=size)]
        noise = generator.standard_normal((*size, self.shape[0], self.shape[2]), np.float32)
        actor, critic = self.block(episodes, rows, noise, np.float32(rate)).numpy()
        return {"actor": actor, "critic": critic}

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
        outputs = self._target_actor_network.outputs(after.observation)
        next_actions = self._target_actions(outputs, noise) * tf.sign(after.discount)[..., None]

        def twins(networks: Sequence[Critics], seen: tf.Tensor, joint: tf.Tensor) -> tf.Tensor:
            return tf.stack([net.values(seen, joint[:, None], self.learners) for net in networks])

        targets = (self._target_critic_network_1, self._target_critic_network_2)
        reward = self._reward_scale_factor * (after.reward + self.settings.reward_offset)
        return td3_losses.critic_loss(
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
        imitate: tf.Tensor,
        noise: tf.Tensor,
    ) -> tf.Tensor:
        """Eq. 2 and the penalties. An agent's critic sees its teammates' replayed `actions`."""
        outputs = self.actors.outputs(time_steps.observation)
        own = self._actions_for_gradient(outputs, noise) * weights[..., None]
        own_slots = np.eye(self.shape[0], dtype=np.float32)[[*self.learners]]
        controls = np.sum(own_slots, axis=0, keepdims=True) if self._one_critic else own_slots
        joint = tf.where(controls[..., None] > 0, own[:, None], actions[:, None])
        values = self.critics.values(time_steps.observation, joint, self.learners)
        loss = td3_losses.policy_loss(values, self._per_critic(weights, tf.reduce_max))
        loss += self._penalty(outputs, weights * self._learning)
        if self.settings.imitation:
            distance = td3_losses.squared_distance(own, actions, imitate * self._learning)
            loss += self.settings.imitation * distance
        return loss

    def _target_actions(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return td3_losses.smoothed_action(
            self.actors.squash(outputs),
            self._target_policy_noise * noise,
            self._target_policy_noise_clip,
        )

    def _actions_for_gradient(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.actors.squash(outputs)

    def _penalty(self, outputs: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return self.settings.saturation_penalty * td3_losses.squared_distance(outputs, 0.0, weights)

    def _train(
        self, experience: Transition, weights: tf.Tensor, imitate: tf.Tensor, noise: tf.Tensor
    ) -> LossInfo:
        before, policy_steps, after = self._as_transition(experience)
        actions, size = policy_steps.action, weights.shape[0]

        def descend(loss: Callable, batch: tuple, networks: list, optimizer: Any) -> tf.Tensor:
            def on_replica(rows: tuple) -> tf.Tensor:
                with tf.GradientTape() as tape:
                    share = loss(*rows) * (self._replicas.rows_each(size) / size)
                variables = [network.variables for network in networks]
                gradients = tape.gradient(share, variables, unconnected_gradients="zero")
                clipped = [self._clipped(each) for each in gradients]
                self._apply_gradients(*map(tf.nest.flatten, (clipped, variables)), optimizer)
                return share

            return self._replicas.run(on_replica, batch)

        def update_actors() -> tf.Tensor:
            batch = (before, actions, weights, imitate, noise)
            loss = descend(self.actor_loss, batch, [self.actors], self._actor_optimizer)
            self._update_target()
            return loss

        batch = (before, actions, after, weights, noise)
        twins = [self.critics, self._critic_network_2]
        critic_loss = descend(self.critic_loss, batch, twins, self._critic_optimizer)
        due = self.train_step_counter.assign_add(1) % self._actor_update_period == 0
        # A loop of one turn or none: XLA copies every weight into and out of a `tf.cond`.
        _, actor_loss = tf.while_loop(
            lambda due, _: due, lambda *_: (tf.constant(False), update_actors()), (due, 0.0)
        )
        return LossInfo(actor_loss + critic_loss, Td3Info(actor_loss, critic_loss))

    def _update_block(
        self, episodes: Transitions, rows: tf.Tensor, noise: tf.Tensor, rate: tf.Tensor
    ) -> tf.Tensor:
        self._actor_optimizer.learning_rate.assign(rate * self.settings.actor_learning_rate)
        self._critic_optimizer.learning_rate.assign(rate * self.settings.critic_learning_rate)
        steps = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), episodes)
        updates, batch_size = rows.shape
        middle = tf.fill([batch_size], StepType.MID)

        def update(index: tf.Tensor, losses: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Not `rows[index]`, to which XLA gives a dynamic shape.
            chosen, drawn = tf.gather(rows, index), tf.gather(noise, index)
            batch = tf.nest.map_structure(lambda x: tf.gather(x, chosen), steps)
            after = TimeStep(middle, batch.reward, batch.discount, batch.next_observation)
            before = after._replace(observation=batch.observation)
            experience = Transition(before, PolicyStep(batch.action), after)
            info = self.train(experience, batch.active, imitate=batch.imitate, noise=drawn)
            return index + 1, losses + tf.stack(info.extra)

        with self._replicas.strategy.scope():
            _, losses = tf.while_loop(
                lambda i, _: i < updates, update, (0, tf.zeros(2)), parallel_iterations=1
            )
        return losses * [self._actor_update_period / updates, 1 / updates]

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

    @property
    def _critic_variables(self) -> list[tf.Variable]:
        return [*self.critics.variables, *self._critic_network_2.variables]

    @property
    def _optimizing(self) -> list[tf.Variable]:
        optimizers = (self._actor_optimizer, self._critic_optimizer)
        return [self.train_step_counter, *(v for o in optimizers for v in o.variables)]
