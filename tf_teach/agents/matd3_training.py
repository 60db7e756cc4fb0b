"""The experiment that trains a continuous-action team with no teacher."""

from __future__ import annotations

from collections.abc import Sequence

import gin

from environments.interface import BatchedEnvironment
from tf_teach.agents.hierarchy.worker import Hierarchy
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.teammates import Teammate
from tf_teach.agents.trainer import Schedule
from tf_teach.agents.training import Training
from tf_teach.config import checks
from tf_teach.errors import ConfigError


@gin.configurable
class Matd3Training(Training):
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
        report_every: int | None = None,
        report_starts: int | None = None,
        report_seed: int | str | None = None,
        steps: int | None = None,
        keep_best: bool = True,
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
            report_every: Iterations between points of the learning curve. By default 10, but a
                Python environment's evaluation is rationed.
            report_starts: The fixed starts that each point averages. By default 100, likewise.
            report_seed: Decides those starts; by default, the run's seed does.
            steps: The budget in steps, in place of `episodes`.
            keep_best: Exports the team at its best point, and scores it on fresh starts. False
                takes the last point.
        """
        checks.instance(self, BatchedEnvironment, environment=environment)
        check_builder(self, td3=td3)
        checks.flag(self, shared=shared)
        if environment.spec.discrete:
            raise ConfigError("Matd3Training needs continuous actions; Lala takes discrete ones.")
        if shared:
            checks.instance(self, Td3, td3=td3)
            if teammates is not None:
                raise ConfigError("Matd3Training.shared agents are alike: leave teammates unset.")
            td3 = td3.sharing()  # type: ignore[attr-defined]
        super().__init__(
            environment,
            learner=td3,
            schedule=schedule,
            episodes=episodes,
            steps=steps,
            teammates=teammates,
            hierarchy=hierarchy,
            clock=clock,
            report_every=report_every,
            report_starts=report_starts,
            report_seed=report_seed,
            keep_best=keep_best,
        )
