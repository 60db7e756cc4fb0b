"""A team's trainer that keeps a learning curve."""

from __future__ import annotations

from tf_teach.agents import figures
from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.reporting import Reporting
from tf_teach.agents.team import Team
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.policies.evaluation import Scores
from tf_teach.policies.policy import Policy
from tf_teach.runs.run import Run


class CurveTrainer(Trainer):
    """Scores the team with no advice and no noise.

    Attributes:
        curve_tag: The curve's metric.
        every: The iterations between its points, unless they are rationed.
        seed: Decides the starts; by default, the run's seed does.
    """

    curve_tag, every = "curve/return", 10
    seed: int | str | None = None

    def __init__(
        self,
        name: str,
        team: Team,
        schedule: Schedule,
        budget: Budget,
        reporting: Reporting,
        collect_policy: Policy | None = None,
    ) -> None:
        self._team, self._reporting = team, reporting
        policy = collect_policy or team.collect_policy
        super().__init__(name, team.environment, team.learner, schedule, budget, policy)
        self.rationed_points = reporting.points

    def evaluation_due(self, clock: Clock) -> bool:
        return clock.iteration % self.every == 0

    def evaluate(self, run: Run, clock: Clock) -> Scores:
        scores = self._reporting.evaluator(figures.starts_seed(run, self.seed))
        self.log_point(run, self.curve_tag, clock, scores.mean_return)
        self._reporting.note(run, scores, clock)
        return scores
