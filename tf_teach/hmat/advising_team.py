"""A team in which some agents advise others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from tf_teach.agents.hierarchy.environment import HierarchicalEnvironment
from tf_teach.agents.hierarchy.worker import Hierarchy
from tf_teach.agents.learner import LearnerBuilder
from tf_teach.agents.team import Team
from tf_teach.agents.teammates import Teammate
from tf_teach.agents.weights import prefixed
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Variables


class Memory(NamedTuple):
    """What an advised episode carries from one decision to the next.

    Attributes:
        steps: [B] float32, the decisions so far.
        live: The state of the team's policy.
        taught: That of the policy that it teaches from.
        proposing: That of each pair's teacher, as it follows its student's observations.
    """

    steps: tf.Tensor
    live: Any
    taught: Any
    proposing: Any


class AdvisingTeam(Team):
    """Every agent that advises is paired with every other learner.

    Attributes:
        teachers: The teacher of each of the K pairs.
        students: The student of each.
        novices: The learners that start with no knowledge.
        taught: What teachers advise from: `policy`, or a copy from the start of the session.
    """

    environment: HierarchicalEnvironment

    def __init__(
        self,
        owner: object,
        task: BatchedEnvironment,
        build: LearnerBuilder,
        teammates: Sequence[Teammate],
        hierarchy: Hierarchy | None = None,
        clock: bool = False,
        frozen_knowledge: bool = True,
    ) -> None:
        if task.spec.discrete:
            raise ConfigError("Hmat needs continuous actions; Lala takes discrete ones.")
        super().__init__(owner, task, build, teammates, hierarchy, clock)
        advisers = [i for i, mate in enumerate(self.teammates) if mate.advises]
        pairs = [(i, j) for i in advisers for j in self.learners if i != j]
        if not pairs:
            raise ConfigError("Hmat.teammates needs an agent that teaches and another that learns.")
        self.teachers, self.students = zip(*pairs, strict=True)
        self.novices = tuple(j for j in self.learners if self.teammates[j].knows is None)
        self._copy = self.new_learner().policy if frozen_knowledge else None
        self.taught = self.with_frozen_agents(self._copy) if self._copy else self.policy

    @property
    def shape(self) -> tuple[int, int, int]:
        """(N, O, G)."""
        spec = self.environment.spec
        return spec.num_agents, spec.observation_size, spec.action_size

    @property
    def variables(self) -> Variables:
        """All that a session changes."""
        return self.learner.variables | prefixed(
            {"taught": self._copy.variables if self._copy else {}}
        )

    def restart(self, seed: np.ndarray) -> None:
        super().restart(seed)
        for name, variable in self._copy.variables.items() if self._copy else ():
            variable.assign(self.learner.policy.variables[name])

    def initial_memory(self, batch_size: int) -> Memory:
        policies = (self.policy, self.taught, self.taught.seated(self.teachers))
        return Memory(tf.zeros([batch_size]), *(x.initial_state(batch_size) for x in policies))
