"""MATD3 as a Learner: a block of updates is one compiled call."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
from tf_agents.trajectories import PolicyStep, StepType, TimeStep, Transition

from environments.trajectory import Trajectory
from tf_teach.agents.learner import Learner, Losses, ReplaySettings
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.agents.td3.losses import n_step_returns
from tf_teach.agents.td3.policy import Td3Policy
from tf_teach.compute.compiled import Compiled
from tf_teach.policies.exploration import GaussianPolicy
from tf_teach.policies.policy import Variables, Weights


class Td3Learner(Learner):
    """Draws each update's batch from the steps of the sampled items.

    Attributes:
        agent: The TF-Agents agent.
        block: The compiled block of updates.
    """

    def __init__(self, agent: Matd3Agent, return_steps: int = 1) -> None:
        """Targets sum `return_steps` rewards before they bootstrap."""
        settings, self.agent, self._return_steps = agent.settings, agent, return_steps
        self.policy = Td3Policy(agent)
        self.collect_policy = GaussianPolicy(
            self.policy, settings.exploration_noise, agent.learners
        )
        self.replay = ReplaySettings(
            settings.sampled_episodes,
            steps=settings.replay_steps,
            episodes=settings.replay_episodes,
        )
        self.updates, self.batch_size = settings.updates, settings.batch_size
        self.separate_weights = not agent.shared
        self.block = Compiled(self._update_block, xla=agent.replicas.count == 1)

    @property
    def variables(self) -> Variables:
        return self.agent.state

    def restart(self, seed: np.ndarray) -> None:
        self.agent.restart(seed)

    def adopt(self, agent: int, weights: Weights) -> None:
        super().adopt(agent, weights)
        self.agent.initialize()

    def update(self, trajectory: Trajectory, seed: np.ndarray, rate: float = 1.0) -> Losses:
        generator, size = np.random.default_rng(seed), (self.updates, self.batch_size)
        acted = np.flatnonzero(np.asarray(trajectory.active).any(axis=-1)).astype(np.int32)
        rows = acted[generator.integers(len(acted), size=size)]
        noise = generator.standard_normal((*size, *trajectory.action.shape[2:]), np.float32)
        actor, critic = self.block(trajectory, rows, noise, np.float32(rate)).numpy()
        return {"critic_loss": float(critic), "actor_loss": float(actor)}

    def _update_block(
        self, trajectory: Trajectory, rows: tf.Tensor, noise: tf.Tensor, rate: tf.Tensor
    ) -> tf.Tensor:
        agent, (updates, batch_size) = self.agent, rows.shape
        agent.scale_rates(rate)
        reward, discount, later = n_step_returns(
            trajectory, agent.settings.gamma, self._return_steps
        )
        seen = agent.observation(trajectory.observation, trajectory.global_state)
        steps = [
            tf.nest.map_structure(lambda x: x[:, :-1], seen),
            tf.nest.map_structure(lambda x: tf.gather(x, later, batch_dims=1), seen),
            *(trajectory.action, reward, discount, trajectory.active, trajectory.imitate),
        ]
        steps = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), steps)
        middle = tf.fill([batch_size], StepType.MID)

        def update(index: tf.Tensor, losses: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Not `rows[index]`, to which XLA gives a dynamic shape.
            chosen, drawn = tf.gather(rows, index), tf.gather(noise, index)
            batch = tf.nest.map_structure(lambda x: tf.gather(x, chosen), steps)
            now, then, action, reward, discount, active, imitate = batch
            after = TimeStep(middle, reward, tf.ones([batch_size]), then)
            experience = Transition(after._replace(observation=now), PolicyStep(action), after)
            info = agent.train(experience, active, discount=discount, imitate=imitate, noise=drawn)
            return index + 1, losses + tf.stack(info.extra)

        with agent.replicas.strategy.scope():
            _, losses = tf.while_loop(
                lambda i, _: i < updates, update, (0, tf.zeros(2)), parallel_iterations=1
            )
        return losses * [agent.settings.actor_delay / updates, 1 / updates]
