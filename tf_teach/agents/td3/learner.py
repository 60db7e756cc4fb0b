"""MATD3 as a Learner: a block of updates is one compiled call."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents import memory
from tf_teach.agents.learner import Learner, Losses, ReplaySettings
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.agents.td3.losses import n_step_returns
from tf_teach.agents.td3.policy import Td3Policy
from tf_teach.agents.td3.recurrent import Sequences
from tf_teach.agents.td3.transitions import Transitions
from tf_teach.compute.compiled import Compiled
from tf_teach.policies.exploration import GaussianPolicy
from tf_teach.policies.policy import Variables, Weights

_FEWEST_SEQUENCES = 8


class Td3Learner(Learner):
    """Draws each update's batch from the steps of the sampled items; with memory, from the items.

    Attributes:
        agent: The TF-Agents agent.
        block: The compiled block of updates.
    """

    takes_advice = True

    def __init__(self, agent: Matd3Agent, return_steps: int | None = None) -> None:
        """`return_steps` replaces that of the agent's settings."""
        settings, self.agent = agent.settings, agent
        self._return_steps = return_steps or settings.return_steps
        self.policy = Td3Policy(agent)
        self.collect_policy = GaussianPolicy(
            self.policy, settings.exploration_noise, agent.learners
        )
        self.replay = ReplaySettings(
            settings.sampled_episodes,
            window=min(memory.WINDOW, agent.spec.max_steps) if settings.memory else None,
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
        self.agent.observe(trajectory)
        generator, size = np.random.default_rng(seed), (self.updates, self.batch_size)
        items, slots, *action = trajectory.action.shape
        if self.agent.settings.memory:
            size = self.updates, max(self.batch_size // slots, _FEWEST_SEQUENCES)
            rows, action = generator.integers(items, size=size, dtype=np.int32), [slots, *action]
        else:
            acted = np.flatnonzero(trajectory.active.any(axis=-1)).astype(np.int32)
            rows = acted[generator.integers(len(acted), size=size)]
        noise = generator.standard_normal((*size, *action), np.float32)
        actor, critic = self.block(trajectory, rows, noise, np.float32(rate)).numpy()
        return {"critic_loss": float(critic), "actor_loss": float(actor)}

    def _update_block(
        self, trajectory: Trajectory, rows: tf.Tensor, noise: tf.Tensor, rate: tf.Tensor
    ) -> tf.Tensor:
        agent, updates = self.agent, rows.shape[0]
        agent.scale_rates(rate)
        agent.share_statistics()
        if rewards := agent.critics.reward_normalizer:
            trajectory = rewards.standardize(trajectory)
        reward, discount, later = n_step_returns(
            trajectory, agent.settings.discount(agent.spec), self._return_steps
        )
        trajectory = trajectory._replace(reward=reward, discount=discount)
        kind = Sequences if agent.settings.memory else Transitions.of
        drawn_from = kind(trajectory, later)

        def update(index: tf.Tensor, losses: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # Not `rows[index]`, to which XLA gives a dynamic shape.
            chosen, drawn = tf.gather(rows, index), tf.gather(noise, index)
            batch = tf.nest.map_structure(lambda x: tf.gather(x, chosen), drawn_from)
            info = agent.train(**batch.arguments(), noise=drawn)
            return index + 1, losses + tf.stack(info.extra)

        with agent.replicas.strategy.scope():
            _, losses = tf.while_loop(
                lambda i, _: i < updates, update, (0, tf.zeros(2)), parallel_iterations=1
            )
        return losses * [agent.settings.actor_delay / updates, 1 / updates]
