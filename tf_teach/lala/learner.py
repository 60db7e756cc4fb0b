"""LALA's update: the advisor, then the discriminators, then the agents."""

from __future__ import annotations

import math

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.discrete import DiscreteLearner, Metrics, Objective, Sampling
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
    """

    def __init__(
        self, team: Team, advising: Advising | None, conflicts: Conflicts, sampling: Sampling
    ) -> None:
        super().__init__(team.policy, sampling)
        assert isinstance(team.learner, DiscreteLearner)
        self.team, self._agents, self._advising = team, team.learner, advising
        self.collect_policy, self._conflicts = team.collect_policy, conflicts
        self.exploration_share = team.learner.exploration_share
        if advising and (judges := advising.discriminators):
            if sampling.batch_size * sampling.window % judges.set_size:
                raise ConfigError(
                    "Discriminators.set_size must divide Lala.batch_size × Lala.window."
                )
            self.batch_unit = math.lcm(judges.set_size, sampling.window) // sampling.window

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

    def observe(self, sample: Trajectory) -> None:
        self._agents.observe(sample)
        if self._advising and self._advising.discriminators:
            self._advising.discriminators.observe(sample)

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
