"""A team as a config describes it: who learns, who is frozen, and what each knows at the start."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from tf_teach.agents.adoption import basic_names
from tf_teach.agents.collector import Tally
from tf_teach.agents.frozen import WithFrozenAgents
from tf_teach.agents.hierarchy.environment import HierarchicalEnvironment
from tf_teach.agents.hierarchy.policy import TaskPolicy
from tf_teach.agents.hierarchy.worker import Hierarchy, Worker
from tf_teach.agents.learner import Learner, LearnerBuilder
from tf_teach.agents.pretraining import Pretraining
from tf_teach.agents.teammates import TEAM, StoredTeam, Teammate, plain_teammate
from tf_teach.agents.trainer import Trainer
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.policies.export import ExportedTeam, export_team
from tf_teach.policies.policy import Policy
from tf_teach.policies.team import team_of
from tf_teach.runs import cache, checkpoints
from tf_teach.runs.run import Run


class Team:
    """Builds the learner, the worker and the experts, and puts their policies together.

    Attributes:
        task: The environment as it was given.
        environment: The task as the learner sees it. Continuous actions span [-1, 1] there.
        teammates: One description for each agent.
        learners: The agents that learn.
        learner: Trains them.
        policy: The whole team's, frozen agents included.
        collect_policy: The same, with the learners exploring.
    """

    def __init__(
        self,
        owner: object,
        task: BatchedEnvironment,
        build: LearnerBuilder,
        teammates: Sequence[Teammate] | None = None,
        hierarchy: Hierarchy | None = None,
        clock: bool = False,
        frozen: Mapping[int, Policy] | None = None,
    ) -> None:
        """`owner` is the experiment, which errors name. `frozen` policies use the task's units."""
        name, agents = type(owner).__name__, task.spec.agents
        checks.flag(owner, clock=clock)
        if hierarchy is not None:
            checks.instance(owner, Hierarchy, hierarchy=hierarchy)
        self.teammates = [Teammate()] * len(agents) if teammates is None else teammates
        if not isinstance(self.teammates, Sequence) or len(self.teammates) != len(agents):
            raise ConfigError(f"{name}.teammates must list one for each of {agents}.")
        for teammate in self.teammates:
            checks.instance(owner, Teammate, teammates=teammate)
        self._frozen = frozen or {}
        if frozen:
            task, apart = WithFrozenAgents(task, frozen), plain_teammate(learns=False)
            self.teammates = [apart if i in frozen else x for i, x in enumerate(self.teammates)]
        self.learners = tuple(i for i, mate in enumerate(self.teammates) if mate.learns)
        if not self.learners:
            raise ConfigError(f"{name}.teammates has no agent that learns.")
        self.task, self._build, self._clock = task, build, clock
        self._worker = Worker(task, hierarchy) if hierarchy else None
        self.environment = self._wrap(task, [mate.rotation for mate in self.teammates])
        self.learner = self.new_learner()
        self._experts: dict[str, tuple[Pretraining, Trainer]] = {}
        self._stored: dict[str, Policy] = {}
        self._priors = {
            agent: self._prior(agent, mate.knows)
            for agent, mate in enumerate(self.teammates)
            if mate.knows
        }
        self._adopted = [
            i for i in self._priors if self.learner.separate_weights or i in self.learners
        ]
        starts = {self._priors.get(agent) for agent in self.learners}
        described = len({*self._priors, *self.learners, *self._frozen}) == len(agents)
        if not (self.learner.separate_weights or (len(starts) == 1 and described)):
            raise ConfigError(
                f"{name}'s learners share their weights, so they must all know the same, and a "
                "frozen teammate must know something."
            )
        self._adopt_priors()  # Refuses a misfit before any training.
        self.policy = self.with_frozen_agents(self.learner.policy)
        self.collect_policy = self.with_frozen_agents(self.learner.collect_policy)

    def new_learner(self) -> Learner:
        """Another like the team's own."""
        return self._build(self.environment.spec, self.learners)

    def with_frozen_agents(self, policy: Policy) -> Policy:
        """A learner's policy, except for the frozen agents whose weights it doesn't hold."""
        apart = {i: prior for i, prior in self._priors.items() if i not in self._adopted}
        return team_of([apart.get(agent, policy) for agent in range(len(self.teammates))])

    def expert(self, pretraining: Pretraining) -> Trainer:
        """Schedules a pre-training, unless one of that name is scheduled."""
        if pretraining.name not in self._experts:
            environment = self._wrap(pretraining.environment or self.task)
            self._experts[pretraining.name] = pretraining, pretraining.trainer(environment)
        first, trainer = self._experts[pretraining.name]
        if cache.entry(Path(), first) != cache.entry(Path(), pretraining):
            raise ConfigError(f"Two different Pretrainings are named '{pretraining.name}'.")
        return trainer

    def pretrain(self, run: Run) -> None:
        """Trains the worker and the experts, or takes them from the cache."""
        below = None
        if worker := self._worker:
            worker.pretrain(run)
            below = [worker.subgoals, worker.policy.variables, worker.horizon]
        for pretraining, trainer in self._experts.values():
            trainer.pretrain(run, [pretraining, self.task, below, self._clock])

    def restart(self, seed: np.ndarray) -> None:
        """Gives every agent its prior knowledge, or random weights."""
        self.learner.restart(seed)
        self._adopt_priors()

    def save(self, run: Run, usual_mask: np.ndarray | bool = True) -> None:
        """Keeps the policy for later runs, and exports it. See `export_team`."""
        run.keep(TEAM, self.learner.policy.variables)
        policy = self.policy
        if isinstance(self.environment, HierarchicalEnvironment):
            policy = TaskPolicy(self.environment, policy)
        saved = {i: x for i, x in self._frozen.items() if isinstance(x, ExportedTeam)}
        policy = team_of([saved.get(agent, policy) for agent in range(len(self.teammates))])
        absent = sorted(self._frozen.keys() - saved.keys())
        export_team(policy, run.root_dir / "export/team", usual_mask, absent)

    def tables(self) -> dict[str, int]:
        """Those of pre-training."""
        return {name: size for each in self._trainers for name, size in each.tables().items()}

    @property
    def pretrained_variables(self) -> list[tf.Variable]:
        return [x for each in self._trainers for x in each.learner.policy.variables.values()]

    @property
    def pretraining_cost(self) -> Tally:
        """What pre-training played, in this run or in the one that filled the cache."""
        return Tally(*np.sum([(0, 0), *(each.cost for each in self._trainers)], axis=0))

    def close(self) -> None:
        self.task.close()
        for pretraining, _ in self._experts.values():
            if pretraining.environment:
                pretraining.environment.close()

    @property
    def _trainers(self) -> list[Trainer]:
        experts = [trainer for _, trainer in self._experts.values()]
        return [self._worker.trainer, *experts] if self._worker else experts

    def _wrap(
        self, task: BatchedEnvironment, rotations: Sequence[float] = ()
    ) -> BatchedEnvironment:
        if task.spec.discrete and any(rotations):
            raise ConfigError("Teammate.rotation needs continuous actions.")
        if task.spec.discrete:
            return task
        return HierarchicalEnvironment(task, self._worker, self._clock, rotations)

    def _prior(self, agent: int, source: Pretraining | StoredTeam) -> Policy:
        if isinstance(source, Pretraining):
            return self.expert(source).learner.policy
        if source.name not in self._stored:
            self._stored[source.name] = self.new_learner().policy
        policy = self._stored[source.name]
        names = basic_names(policy.variables)
        with self._naming_a_misfit(agent):
            policy.adopt(agent, checkpoints.by_name(source.weights, names))
        return policy

    def _adopt_priors(self) -> None:
        for agent in self._adopted:
            with self._naming_a_misfit(agent):
                self.learner.adopt(agent, self._priors[agent].weights())

    @contextlib.contextmanager
    def _naming_a_misfit(self, agent: int) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            raise ConfigError(
                f"{self.task.spec.agents[agent]} starts from networks with other sizes: {error}. "
                "Give both the same learner, layers and task."
            ) from error
