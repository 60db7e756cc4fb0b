"""The experiment that trains any team with no teacher."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from environments.interface import BatchedEnvironment
from tf_teach.agents import figures
from tf_teach.agents.dqn.learner import QTeam, with_shorthand
from tf_teach.agents.hierarchy.worker import Hierarchy
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.reporting import Reporting
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.team import Team
from tf_teach.agents.teammates import Teammate
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.analysis.plots import plot_curves
from tf_teach.config import checks
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run

_REPORT_EVERY = 10


class Training(Experiment):
    """By default the action space picks the learner. `Matd3Training` describes the arguments."""

    def __init__(
        self,
        environment: BatchedEnvironment,
        *,
        learner: LearnerBuilder | None = None,
        schedule: Schedule | None = None,
        episodes: int = 1,
        steps: int | None = None,
        teammates: Sequence[Teammate] | None = None,
        hierarchy: Hierarchy | None = None,
        clock: bool = False,
        report_every: int | None = None,
        report_starts: int | None = None,
        report_seed: int | str | None = None,
        keep_best: bool = True,
    ) -> None:
        checks.instance(self, BatchedEnvironment, environment=environment)
        checks.optional(checks.count)(self, report_every=report_every, report_starts=report_starts)
        checks.flag(self, keep_best=keep_best)
        spec, budget = environment.spec, Budget.of(self, episodes, steps)
        self.budget = "episodes" if steps is None else "steps"
        check_builder(self, learner=(build := learner or (QTeam if spec.discrete else Td3())))
        checks.instance(self, Schedule, schedule=(schedule := schedule or Schedule()))
        if spec.discrete:
            teammates = with_shorthand(self, spec, teammates)
        self.team = Team(self, environment, build, teammates, hierarchy, clock)
        self.reporting = Reporting(self.team, budget, report_starts, keep_best)
        self.trainer = _Reporter(self.team, schedule, budget, self.reporting)
        self.trainer.every, self.trainer.seed = report_every or _REPORT_EVERY, report_seed
        self.trainer.rationed_points = None if report_every else self.reporting.points

    def tables(self) -> dict[str, int]:
        return self.team.tables() | self.trainer.tables()

    def collection(self) -> Collection:
        own = self.trainer.collection
        return own._replace(variables=[*self.team.pretrained_variables, *own.variables])

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        with self.reporting.exported_weights():
            self.team.save(run, self.team.learner.usual_mask)
        return self.summarize(run)

    def train(self, run: Run) -> None:
        """Trains from the start, or from the run's checkpoint. Another call compiles nothing."""
        self.team.pretrain(run)
        self.team.restart(run.seed_for(self.trainer.stage, "weights"))
        self.reporting.start(run, figures.starts_seed(run, self.trainer.seed))
        if self.reporting.best:
            self.reporting.best.track(run, self.trainer.stage)
        self.trainer.train(run)

    def summarize(self, run: Run) -> dict[str, Any]:
        """Plots the learning curve, and returns the summary."""
        trainer, reporting = self.trainer, self.reporting
        positions, returns = run.history("curve/return")
        plot_curves(
            run.root_dir / "learning_curves.png",
            {"team": (positions, returns)},
            xlabel=f"training {trainer.unit}",
            ylabel="return",
            levels={"random actions": reporting.random.mean_return},
        )
        # The best of many points is flattered by luck on the starts that picked it.
        fresh, own = run.seed_for("final evaluation"), figures.starts_seed(run, trainer.seed)
        with reporting.exported_weights():
            final = reporting.evaluator(fresh if reporting.best else own)
        clock, pretraining = trainer.clock(run), self.team.pretraining_cost
        episodes, steps = reporting.cost(clock, len(returns), final)
        return {
            **figures.returns_of(final),
            "auc": returns.mean(),
            **reporting.summary(final),
            "episodes": int(clock.episodes),
            "simulator_episodes": int(clock.episodes + pretraining.episodes + episodes),
            "steps": figures.step_counts(clock.steps, steps, pretraining.steps),
        }

    def close(self) -> None:
        self.team.close()


class _Reporter(Trainer):
    """A trainer with a learning curve."""

    every: int
    seed: int | str | None

    def __init__(
        self, team: Team, schedule: Schedule, budget: Budget, reporting: Reporting
    ) -> None:
        environment, self._reporting = team.environment, reporting
        super().__init__(
            "training", environment, team.learner, schedule, budget, team.collect_policy
        )

    def evaluation_due(self, clock: Clock) -> bool:
        return clock.iteration % self.every == 0

    def evaluate(self, run: Run, clock: Clock) -> Scores:
        scores = self._reporting.evaluator(figures.starts_seed(run, self.seed))
        self.log_point(run, "curve/return", clock, scores.mean_return)
        self._reporting.note(run, scores, clock)
        return scores
