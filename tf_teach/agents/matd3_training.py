"""The experiment that trains a continuous-action team with no teacher."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import gin

from environments.interface import BatchedEnvironment
from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.preparation import Preparation
from tf_teach.agents.td3_export import export_team
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.td3_training import Schedule, Td3Trainer, scorer
from tf_teach.agents.teammates import TEAM, Teammate
from tf_teach.agents.worker import Hierarchy
from tf_teach.analysis.plots import plot_curves
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run


@gin.configurable
class Matd3Training(Experiment):
    """MATD3, on primitive actions or, with a `hierarchy`, on sub-goals."""

    def __init__(
        self,
        environment: BatchedEnvironment = gin.REQUIRED,
        td3: Td3 = gin.REQUIRED,
        schedule: Schedule = gin.REQUIRED,
        episodes: int = 16_000,
        teammates: Sequence[Teammate] | None = None,
        hierarchy: Hierarchy | None = None,
        clock: bool = False,
        shared: bool = False,
        report_every: int = 10,
        report_starts: int = 100,
    ) -> None:
        """
        Args:
            environment: The task.
            td3: The learner.
            schedule: How the team plays.
            episodes: For how long.
            teammates: One per agent; all novices if None.
            hierarchy: Managers and a worker; primitive actions if None.
            clock: Agents see the time left, and the time limit is a termination.
            shared: All agents have one actor, and one critic of their mean reward.
            report_every: Rounds between points of the learning curve.
            report_starts: The fixed starts that each point averages.
        """
        checks.instance(self, Td3, td3=td3)
        checks.instance(self, Schedule, schedule=schedule)
        checks.count(
            self, episodes=episodes, report_every=report_every, report_starts=report_starts
        )
        checks.flag(self, shared=shared)
        if shared and teammates is not None:
            raise ConfigError("Matd3Training.shared agents are all alike: leave teammates unset.")
        self.preparation = Preparation(self, environment, teammates, hierarchy, clock)
        managed = self.preparation.environment
        self.team = Matd3(managed.shape, td3, self.preparation.learners, shared)
        self.preparation.check_fits(self.team)
        self.trainer = Td3Trainer("training", managed, self.team, schedule)
        self._score = scorer(managed, self.team.actors, report_starts)
        self.episodes, self._report_every, self._starts = episodes, report_every, report_starts

    def tables(self) -> dict[str, int]:
        return self.preparation.tables() | self.trainer.tables()

    def collection(self) -> Collection:
        own = self.trainer.collection
        return own._replace(variables=[*self.preparation.variables, *own.variables])

    def run(self, run: Run) -> dict[str, Any]:
        schedule = self.trainer.schedule
        rounds = schedule.rounds(self.episodes)

        def report(done: int) -> None:
            if done % self._report_every == 0 or done == rounds:
                run.log("curve/return", done * schedule.round_episodes, self._score())

        self.preparation.run(run)
        self.trainer.train(run, self.episodes, self.preparation.known(), report)
        run.keep(TEAM, self.team.weights)
        episodes, returns = run.history("curve/return")
        random_return = self._score(at_random=True)
        plot_curves(
            run.root_dir / "learning_curves.png",
            {"MATD3": (episodes, returns)},
            ylabel="return",
            levels={"random actions": random_return},
        )
        export_team(self.preparation.environment, self.team.actors, run.root_dir / "export/team")
        played = int(episodes[-1])
        return {
            "final_return": returns[-1],
            "auc": returns.mean(),
            "random_policy": {"final_return": random_return},
            "episodes": played,
            "simulator_episodes": played
            + self.preparation.episodes
            + (len(returns) + 1) * self._starts,
        }

    def close(self) -> None:
        self.preparation.close()
