"""Experts, as a team's learner sees them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep, select
from environments.spaces import brief
from tf_teach.agents.advice.recordings import Clone
from tf_teach.agents.hierarchy.worker import from_units
from tf_teach.agents.team import Team
from tf_teach.errors import ConfigError
from tf_teach.policies import sources
from tf_teach.policies.exploration import UniformPolicy
from tf_teach.policies.export import ExportedTeam
from tf_teach.policies.policy import Policy, PolicyStep

MAX_EXPERTS = 32


class Expert(Policy):
    """Continuous actions span [-1, 1]. Its `extras` are [B, N] bool: the learners it advises.

    Attributes:
        name: Unique among a run's experts.
        clone: Stands in for recorded episodes, once it is fitted; None for any other expert.
    """

    def __init__(self, source: Any, name: str, team: Team) -> None:
        super().__init__(team.environment.spec)
        self.name, self.clone, self._units = name, None, team.task.spec
        self._advises = np.isin(np.arange(self.spec.num_agents), team.learners)
        if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz":
            self.clone = Clone(Path(source).expanduser(), team)
            self._policy = self.clone.policy
            self._advises &= self.clone.recorded
        else:
            self._policy = sources.load(source, team.task, "expert", team.learners)
        if isinstance(self._policy, ExportedTeam):
            self._advises &= ~self._policy.absent
        self.compilable = self._policy.compilable

    def initial_state(self, batch_size: int) -> Any:
        return self._policy.initial_state(batch_size)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        action, state, answered = self._policy.act(time_step, state)
        if not (self.spec.discrete or self.clone):
            action = from_units(action, self._units.action_low, self._units.action_high)
        answered = time_step.acting if isinstance(answered, tuple) else answered
        return PolicyStep(action, state, answered & self._advises)


class Alone(Policy):
    """An expert by itself, to score it. Agents that it doesn't advise act at random."""

    def __init__(self, expert: Expert) -> None:
        super().__init__(expert.spec)
        self._expert, self._uniform = expert, UniformPolicy(expert.spec)
        self.compilable = expert.compilable

    def initial_state(self, batch_size: int) -> Any:
        return self._expert.initial_state(batch_size)

    def noise(self, seed: tf.Tensor, shape: Sequence[int], *unused: Any, **also: Any) -> Any:
        return self._uniform.noise(seed, shape)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        step, random = self._expert.act(time_step, state), self._uniform.act(time_step, (), noise)
        return PolicyStep(select(step.extras, step.action, random.action), step.state)


def load_experts(given: Any, team: Team) -> list[Expert]:
    """From a list of what users may name as experts."""
    if not isinstance(given, list | tuple) or len(given) > MAX_EXPERTS:
        raise ConfigError(f"experts must be a list of at most {MAX_EXPERTS}, not {brief(given)}.")
    if all(isinstance(source, Expert) for source in given):
        return list(given)
    names = [sources.name_of(source) for source in given]
    if len(set(names)) < len(names):
        names = [f"{name}_{number}" for number, name in enumerate(names, 1)]
    return [Expert(source, name, team) for source, name in zip(given, names, strict=True)]
