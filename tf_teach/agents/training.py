"""The experiment that trains any team with no teacher."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from environments.interface import BatchedEnvironment
from tf_teach.agents import figures
from tf_teach.agents.curve_trainer import CurveTrainer
from tf_teach.agents.dqn.learner import QTeam, with_shorthand
from tf_teach.agents.hierarchy.worker import Hierarchy
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.loop import Budget
from tf_teach.agents.reporting import Reporting
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.team import Team
from tf_teach.agents.teammates import TEAM, Teammate
from tf_teach.agents.trainer import Schedule
from tf_teach.analysis.plots import Curves, plot_curves
from tf_teach.config import checks
from tf_teach.policies.evaluation import Scores
from tf_teach.policies.policy import Policy
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run

_STAGE = "training"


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
        frozen: Mapping[int, Policy] | None = None,
        control: str | None = None,
    ) -> None:
        """`frozen` is as in `Team`. A `control` trains under that name, beside the run's team."""
        checks.instance(self, BatchedEnvironment, environment=environment)
        checks.optional(checks.count)(self, report_every=report_every, report_starts=report_starts)
        checks.flag(self, keep_best=keep_best)
        spec, budget = environment.spec, Budget.of(self, episodes, steps)
        self.budget = "episodes" if steps is None else "steps"
        check_builder(self, learner=(build := learner or (QTeam if spec.discrete else Td3())))
        checks.instance(self, Schedule, schedule=(schedule := schedule or Schedule()))
        if spec.discrete:
            teammates = with_shorthand(self, spec, teammates)
        self.team = Team(self, environment, build, teammates, hierarchy, clock, frozen)
        self.reporting = Reporting(self.team, budget, report_starts, keep_best)
        self.trainer = self._new_trainer(control or _STAGE, schedule, budget)
        self.trainer.seed, self._group = report_seed, f"{control} {TEAM}" if control else TEAM
        if report_every:
            self.trainer.every, self.trainer.rationed_points = report_every, None
        if control:
            self.trainer.curve_tag = f"curve/{control}/return"

    def tables(self) -> dict[str, int]:
        return self.team.tables() | self.trainer.tables()

    def collection(self) -> Collection | None:
        own = self.trainer.collection
        return own._replace(variables=[*self.team.pretrained_variables, *own.variables])

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        self.export(run)
        return self.summarize(run)

    def export(self, run: Run) -> None:
        with self.reporting.exported_weights():
            self.team.save(run, self.team.learner.usual_mask)

    def train(self, run: Run) -> None:
        """Trains from the start, or from the run's checkpoint. Another call compiles nothing."""
        self.team.pretrain(run)
        self.team.restart(run.seed_for(_STAGE, "weights"))
        self.reporting.start(run, figures.starts_seed(run, self.trainer.seed))
        if self.reporting.best:
            self.reporting.best.track(run, self.trainer.stage, self._group)
        self.trainer.train(run)

    def summarize(self, run: Run) -> dict[str, Any]:
        """Plots the learning curve, and returns the summary."""
        self.plot(run, {}, {})
        return self.results(run)

    def plot(self, run: Run, curves: Curves, levels: Mapping[str, float]) -> None:
        """Draws its learning curve, beside others and beside some returns."""
        plot_curves(
            run.root_dir / "learning_curves.png",
            {"team": run.history(self.trainer.curve_tag), **curves},
            xlabel=f"training {self.trainer.unit}",
            ylabel="return",
            levels={"random actions": self.reporting.random.mean_return, **levels},
        )

    def results(self, run: Run, *also_played: Scores) -> dict[str, Any]:
        """The summary's figures. Evaluation's cost includes what was `also_played`."""
        trainer, reporting = self.trainer, self.reporting
        _, returns = run.history(trainer.curve_tag)
        # The best of many points is flattered by luck on the starts that picked it.
        fresh, own = run.seed_for("final evaluation"), figures.starts_seed(run, trainer.seed)
        with reporting.exported_weights():
            final = reporting.evaluator(fresh if reporting.best else own)
        clock, pretraining = trainer.clock(run), self.team.pretraining_cost
        episodes, steps = reporting.cost(clock, len(returns), final, *also_played)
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

    def _new_trainer(self, name: str, schedule: Schedule, budget: Budget) -> CurveTrainer:
        return CurveTrainer(name, self.team, schedule, budget, self.reporting)
