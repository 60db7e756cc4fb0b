"""LALA's update: the advisor, then the discriminators, then the agents."""

from __future__ import annotations

import math

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.discrete import DiscreteLearner, Metrics, Objective
from tf_teach.agents.learner import Losses, ReplaySettings
from tf_teach.agents.team import Team
from tf_teach.errors import ConfigError
from tf_teach.lala.advising import Advising
from tf_teach.lala.conflicts import Conflicts
from tf_teach.policies.policy import Variables
from tf_teach.policies.team import state_of


class AdvisedLearner(DiscreteLearner):
    """Wraps a team's discrete learner. With no advisor it is the control, in the same loop.

    Attributes:
        team: Whose learner it wraps.
        ever_allowed: [N, A] bool, the actions that some training step has allowed each agent.
    """

    def __init__(
        self,
        team: Team,
        advising: Advising | None,
        conflicts: Conflicts,
        replay: ReplaySettings,
        updates: int,
    ) -> None:
        super().__init__()
        assert isinstance(team.learner, DiscreteLearner) and replay.window
        self.team, self._agents, self._advising = team, team.learner, advising
        self.policy, self.collect_policy = team.policy, team.collect_policy
        self._conflicts, self.replay, self.updates = conflicts, replay, updates
        spec = team.task.spec
        self.ever_allowed = tf.Variable(np.zeros((spec.num_agents, spec.action_size), bool))
        if advising and (judges := advising.discriminators):
            if replay.sample_size // updates * replay.window % judges.set_size:
                raise ConfigError(
                    "Discriminators.set_size must divide Lala.batch_size × Lala.window."
                )
            self.batch_unit = math.lcm(judges.set_size, replay.window) // replay.window

    @property
    def variables(self) -> Variables:
        advising = self._advising.variables if self._advising else {}
        return self._agents.variables | {"ever_allowed": self.ever_allowed} | advising

    def restart(self, seed: np.ndarray) -> None:
        self.team.restart(seed)
        self.ever_allowed.assign(tf.zeros_like(self.ever_allowed))
        if self._advising:
            self._advising.restart(np.append(seed, 1))

    def scale_rate(self, fraction: tf.Tensor) -> None:
        self._agents.scale_rate(fraction)
        if self._advising:
            self._advising.scale_rate(fraction)

    def update(self, trajectory: Trajectory, seed: np.ndarray, rate: float = 1.0) -> Losses:
        allowed = trajectory.action_mask[:, :-1] & trajectory.active[..., None]
        self.ever_allowed.assign(self.ever_allowed.numpy() | allowed.any(axis=(0, 1)))
        return super().update(trajectory, seed, rate)

    def step(
        self, batch: Trajectory, seed: tf.Tensor, objective: Objective | None = None
    ) -> Metrics:
        values = self.policy.action_values(batch)
        metrics: Metrics = {}
        if self._advising:
            advised, metrics = self._advising.update(batch, values)
            learns = np.isin(np.arange(values.shape[2]), self.team.learners)[:, None]

            def objective(loss: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
                """Frozen agents' values are not the learner's to change."""
                return advised(loss, own if learns.all() else tf.where(learns, own, values))

        state = state_of(self._agents.policy, self.policy, batch.policy_state)
        metrics |= self._agents.step(batch._replace(policy_state=state), seed, objective)
        return metrics | {"conflict_rate/agents": self._conflicts.rate(values, batch.active)}
