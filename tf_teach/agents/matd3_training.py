"""The experiment that trains a continuous-action team with no teacher."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gin

from environments.interface import BatchedEnvironment
from tf_teach.agents import figures
from tf_teach.agents.hierarchy.worker import Hierarchy
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.team import Team
from tf_teach.agents.teammates import Teammate
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.analysis.plots import plot_curves
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.policies.evaluation import Evaluator, Scores
from tf_teach.policies.exploration import UniformPolicy
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run


@gin.configurable
class Matd3Training(Experiment):
    """MATD3, on primitive actions or, with a `hierarchy`, on sub-goals."""

    def __init__(
        self,
        environment: BatchedEnvironment = gin.REQUIRED,
        td3: LearnerBuilder = gin.REQUIRED,
        schedule: Schedule = gin.REQUIRED,
        episodes: int = 16_000,
        teammates: Sequence[Teammate] | None = None,
        hierarchy: Hierarchy | None = None,
        clock: bool = False,
        shared: bool = False,
        report_every: int = 10,
        report_starts: int = 100,
        report_seed: int | str | None = None,
        steps: int | None = None,
    ) -> None:
        """
        Args:
            environment: The task.
            td3: The learner: a `Td3`, or another `LearnerBuilder`.
            schedule: How the team plays.
            episodes: For how long.
            teammates: One per agent; all novices if None.
            hierarchy: Managers and a worker; primitive actions if None.
            clock: Agents see the time left, and the time limit is a termination.
            shared: All agents have one actor, and one critic of their mean reward.
            report_every: Iterations between points of the learning curve.
            report_starts: The fixed starts that each point averages.
            report_seed: Decides those starts; by default, the run's seed does.
            steps: The budget in steps, in place of `episodes`.
        """
        checks.instance(self, BatchedEnvironment, environment=environment)
        check_builder(self, td3=td3)
        checks.instance(self, Schedule, schedule=schedule)
        checks.count(self, report_every=report_every, report_starts=report_starts)
        checks.flag(self, shared=shared)
        budget = Budget.of(self, episodes, steps)
        if environment.spec.discrete:
            raise ConfigError("Matd3Training needs continuous actions; Lala takes discrete ones.")
        if shared:
            checks.instance(self, Td3, td3=td3)
            if teammates is not None:
                raise ConfigError("Matd3Training.shared agents are alike: leave teammates unset.")
            td3 = td3.sharing()  # type: ignore[attr-defined]
        self.budget = "episodes" if steps is None else "steps"
        self.team = Team(self, environment, td3, teammates, hierarchy, clock)
        self.trainer = _Reporting(self.team, schedule, budget)
        self.trainer.every, self.trainer.seed = report_every, report_seed
        self.trainer.evaluator = Evaluator(self.team.environment, self.team.policy, report_starts)

    def tables(self) -> dict[str, int]:
        return self.team.tables() | self.trainer.tables()

    def collection(self) -> Collection:
        own = self.trainer.collection
        return own._replace(variables=[*self.team.pretrained_variables, *own.variables])

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        self.team.save(run)
        return self.summarize(run)

    def train(self, run: Run) -> None:
        """Trains from the start, or from the run's checkpoint. Another call compiles nothing."""
        self.team.pretrain(run)
        self.team.restart(run.seed_for(self.trainer.stage, "weights"))
        self.trainer.train(run)

    def summarize(self, run: Run) -> dict[str, Any]:
        """Plots the learning curve, and returns the summary."""
        trainer, environment = self.trainer, self.team.environment
        starts, agents = trainer.evaluator.episodes, environment.spec.num_agents
        at_random = Evaluator(environment, UniformPolicy(environment.spec), starts)
        random = at_random(figures.starts_seed(run, trainer.seed))
        positions, returns = run.history("curve/return")
        plot_curves(
            run.root_dir / "learning_curves.png",
            {"MATD3": (positions, returns)},
            xlabel=f"training {trainer.unit}",
            ylabel="return",
            levels={"random actions": random.mean_return},
        )
        clock, pretraining = trainer.clock(run), self.team.pretraining_cost
        evaluation = clock.evaluation_steps + random.lengths.sum() * environment.horizon
        beside = pretraining.episodes + (len(returns) + 1) * starts
        return figures.return_figures(returns[-1], agents) | {
            "auc": returns.mean(),
            "random_policy": figures.return_figures(random.mean_return, agents),
            "episodes": int(clock.episodes),
            "simulator_episodes": int(clock.episodes + beside),
            "steps": figures.step_counts(clock.steps, evaluation, pretraining.steps),
        }

    def close(self) -> None:
        self.team.close()


class _Reporting(Trainer):
    """A trainer with a learning curve."""

    evaluator: Evaluator
    every: int
    seed: int | str | None

    def __init__(self, team: Team, schedule: Schedule, budget: Budget) -> None:
        environment = team.environment
        super().__init__(
            "training", environment, team.learner, schedule, budget, team.collect_policy
        )

    def evaluation_due(self, clock: Clock) -> bool:
        return clock.iteration % self.every == 0

    def evaluate(self, run: Run, clock: Clock) -> Scores:
        scores = self.evaluator(figures.starts_seed(run, self.seed))
        self.log_point(run, "curve/return", clock, scores.mean_return)
        return scores
