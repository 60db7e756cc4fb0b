"""Experts that a run trains for itself, or takes from the cache."""

from __future__ import annotations

import dataclasses

import gin

from environments.interface import BatchedEnvironment
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.loop import Budget
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.config import checks
from tf_teach.errors import ConfigError


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Pretraining:
    """A team trained with no teacher, and cached by its settings.

    Attributes:
        name: Labels its metrics. Uses of one name share one team.
        td3: Its learner: a `Td3`, or another `LearnerBuilder`.
        schedule: How it plays.
        episodes: For how long.
        environment: A variant of the run's environment to train on; the same one if None.
        shared: Whether a `Td3`'s agents share weights. Then each also knows its partners' part,
            which is what it needs to advise them.
        steps: The budget in steps, in place of `episodes`.
    """

    name: str = "experts"
    td3: LearnerBuilder = gin.REQUIRED
    schedule: Schedule = gin.REQUIRED
    episodes: int = 16_000
    environment: BatchedEnvironment | None = None
    shared: bool = True
    steps: int | None = None

    def __post_init__(self) -> None:
        check_builder(self, td3=self.td3)
        checks.instance(self, Schedule, schedule=self.schedule)
        checks.fields(self, checks.flag, "shared")
        Budget.of(self, self.episodes, self.steps)
        if not str(self.name).replace(" ", "_").isidentifier():
            raise ConfigError(f"Pretraining.name must be a word or a few, not {self.name!r}.")

    def trainer(self, environment: BatchedEnvironment) -> Trainer:
        build = self.td3.sharing() if self.shared and isinstance(self.td3, Td3) else self.td3
        learner = build(environment.spec, tuple(range(environment.spec.num_agents)))
        budget = Budget(self.episodes, self.steps)
        return Trainer(self.name, environment, learner, self.schedule, budget)
