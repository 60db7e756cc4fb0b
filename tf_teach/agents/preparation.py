"""Everything that a continuous-action team needs before it trains: a worker and prior knowledge."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from tf_teach.agents.managed import Managed
from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.td3_training import Td3Trainer
from tf_teach.agents.teammates import FromRun, Pretraining, Teammate
from tf_teach.agents.worker import Hierarchy, Worker
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.runs import cache
from tf_teach.runs.run import Run

Known = dict[int, list[np.ndarray]]
"""Agents' rows of `Matd3.weights`."""


class Preparation:
    """Builds the pre-training that a team's description asks for, and runs it.

    Attributes:
        environment: The task as this team's managers see it.
        teammates: One description per agent.
        learners: The agents that learn.
    """

    def __init__(
        self,
        owner: object,
        task: BatchedEnvironment,
        teammates: Sequence[Teammate] | None,
        hierarchy: Hierarchy | None,
        clock: bool,
    ) -> None:
        """`owner` is the experiment, which errors name."""
        name = type(owner).__name__
        checks.instance(owner, BatchedEnvironment, environment=task)
        checks.flag(owner, clock=clock)
        if hierarchy is not None:
            checks.instance(owner, Hierarchy, hierarchy=hierarchy)
        if task.spec.discrete:
            raise ConfigError(f"{name} needs continuous actions; Lala takes discrete ones.")
        agents = task.spec.num_agents
        self.teammates = [Teammate()] * agents if teammates is None else teammates
        if not isinstance(self.teammates, Sequence) or len(self.teammates) != agents:
            raise ConfigError(f"{name}.teammates must list one for each of {task.spec.agents}.")
        for teammate in self.teammates:
            checks.instance(owner, Teammate, teammates=teammate)
        self.learners = tuple(i for i, mate in enumerate(self.teammates) if mate.learns)
        if not self.learners:
            raise ConfigError(f"{name}.teammates has no agent that learns.")
        self._worker = Worker(task, hierarchy) if hierarchy else None
        self._horizon, self._clock = hierarchy.horizon if hierarchy else 1, clock
        self._episodes = hierarchy.episodes if hierarchy else 0
        self.environment = self._manage(task, [mate.rotation for mate in self.teammates])
        self._trainers: dict[str, tuple[Pretraining, Td3Trainer]] = {}
        for teammate in self.teammates:
            if isinstance(teammate.knows, Pretraining):
                self.add(teammate.knows)

    def add(self, pretraining: Pretraining) -> Td3Trainer:
        """Schedules a pre-training, unless one of that name is scheduled."""
        if pretraining.name not in self._trainers:
            environment = self._manage(pretraining.environment or self.environment.task)
            team = Matd3(environment.shape, pretraining.td3, shared=pretraining.shared)
            trainer = Td3Trainer(pretraining.name, environment, team, pretraining.schedule)
            self._trainers[pretraining.name] = pretraining, trainer
        first, trainer = self._trainers[pretraining.name]
        if cache.entry(Path(), first) != cache.entry(Path(), pretraining):
            raise ConfigError(f"Two different Pretrainings are named '{pretraining.name}'.")
        return trainer

    def check_fits(self, team: Matd3) -> None:
        """Refuses prior knowledge whose networks are not of the team's sizes."""
        wanted = [tuple(variable.shape[1:]) for variable in team.weights]
        for agent, rows in self.known().items():
            if (found := [row.shape for row in rows]) != wanted:
                raise ConfigError(
                    f"{self.environment.spec.agents[agent]} starts from networks with layers "
                    f"{found[: len(found) // 2]}..., but this team's are "
                    f"{wanted[: len(wanted) // 2]}.... Give both the same Td3 layers and task."
                )

    def tables(self) -> dict[str, int]:
        trainers = [trainer for _, trainer in self._trainers.values()]
        trainers += [self._worker.trainer] if self._worker else []
        return {name: size for trainer in trainers for name, size in trainer.tables().items()}

    @property
    def episodes(self) -> int:
        """The episodes that pre-training plays when nothing is cached."""
        return self._episodes + sum(recipe.episodes for recipe, _ in self._trainers.values())

    @property
    def variables(self) -> list[tf.Variable]:
        """What `run` leaves behind: the worker, and each pre-trained team."""
        teams = [
            weight for _, trainer in self._trainers.values() for weight in trainer.team.weights
        ]
        return [*(self._worker.actors.variables if self._worker else ()), *teams]

    def run(self, run: Run) -> None:
        if self._worker:
            self._worker.pretrain(run)
        for pretraining, trainer in self._trainers.values():
            below = [self._worker.subgoals, self._worker.actors.variables] if self._worker else None
            settings = [pretraining, self.environment.task, below, self._horizon, self._clock]
            trainer.pretrain(run, pretraining.episodes, settings)

    def known(self) -> Known:
        """Each agent's prior knowledge."""
        known = {}
        for agent, teammate in enumerate(self.teammates):
            if isinstance(teammate.knows, FromRun):
                weights = teammate.knows.weights
            elif teammate.knows:
                weights = [v.numpy() for v in self._trainers[teammate.knows.name][1].team.weights]
            else:
                continue
            known[agent] = [weight[agent % len(weight)] for weight in weights]
        return known

    def close(self) -> None:
        self.environment.task.close()
        for pretraining, _ in self._trainers.values():
            if pretraining.environment:
                pretraining.environment.close()

    def _manage(self, task: BatchedEnvironment, rotations: Sequence[float] = ()) -> Managed:
        return Managed(task, self._worker, self._horizon, self._clock, rotations)
