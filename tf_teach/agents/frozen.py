"""Frozen teammates whose policies are no learner's."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from environments import python_faults
from environments.interface import BatchedEnvironment, State, TimeStep, select
from environments.spaces import brief
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.policies import sources
from tf_teach.policies.export import ExportedTeam
from tf_teach.policies.policy import Policy


def load_frozen(frozen: Any, task: BatchedEnvironment) -> dict[int, Policy]:
    """The policies by agent number, from what a user gave by agent name."""
    if not isinstance(frozen, Mapping):
        raise ConfigError(f"frozen must be a dict from agents to policies, not {brief(frozen)}.")
    policies, names = {}, task.spec.agents
    for name, source in frozen.items():
        if str(name) not in names:
            hint = checks.suggestion(str(name), names)
            raise ConfigError(f"frozen names {name!r}, but the agents are {brief(names)}.{hint}")
        agent = names.index(str(name))
        policies[agent] = policy = sources.load(source, task, "frozen teammate", [agent])
        if isinstance(policy, ExportedTeam) and policy.absent[agent]:
            raise ConfigError(f"{source} has no policy for {name}, who was frozen there too.")
    return policies


class WithFrozenAgents(BatchedEnvironment):
    """Frozen agents act from inside the task, and the actions that they are given are ignored.

    So a learner needs to know nothing of their policies.
    """

    def __init__(self, task: BatchedEnvironment, frozen: Mapping[int, Policy]) -> None:
        self._task, self._frozen, self.spec = task, frozen, task.spec
        self.compilable = task.compilable and all(x.compilable for x in frozen.values())
        self.max_batch_size, self.agent_spaces = task.max_batch_size, task.agent_spaces
        self.frozen_agents = list(frozen)

    @property
    def typical_steps(self) -> int:
        return self._task.typical_steps

    @property
    def drawable(self) -> bool:
        return self._task.drawable

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        state, first = self._task.reset(seed, batch_size)
        return (state, first, [x.initial_state(batch_size) for x in self._frozen.values()]), first

    def restart(
        self, state: State, time_step: TimeStep, seed: tf.Tensor, ended: tf.Tensor
    ) -> tuple[State, TimeStep]:
        own, latest = self._task.restart(state[0], time_step, seed, ended)
        memories = select(ended, tf.nest.map_structure(tf.zeros_like, state[2]), state[2])
        return (own, latest, memories), latest

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        (own, seen, memories), actions, after = state, tf.unstack(action, axis=1), []
        if isinstance(seen.acting, tuple):
            seen = seen._replace(acting=~(seen.terminated | seen.truncated))
        for (agent, policy), memory in zip(self._frozen.items(), memories, strict=True):
            step = policy.act(seen, memory)
            checked = [] if policy.compilable else [self._check(agent, seen.acting, step.extras)]
            with tf.control_dependencies(checked):
                actions[agent] = step.action[:, agent]
            after.append(step.state)
        own, latest = self._task.step(own, tf.stack(actions, axis=1))
        return (own, latest, after), latest

    def independent_copy(self) -> BatchedEnvironment:
        other = copy.copy(self)
        other._task = self._task.independent_copy()
        return other

    def success(self, state: State) -> tf.Tensor | None:
        return self._task.success(state[0])

    def draw(self, axes: Any, state: State) -> None:
        self._task.draw(axes, state[0])

    def close(self) -> None:
        self._task.close()

    def _check(self, agent: int, acting: tf.Tensor, answered: tf.Tensor) -> tf.Tensor:
        def check(missing: np.ndarray) -> np.ndarray:
            if missing.any():
                name = self.spec.agents[agent]
                raise ConfigError(f"The frozen teammate {name} returned None, and must act.")
            return missing

        missing = (acting & ~answered)[:, agent]
        return tf.numpy_function(python_faults.remembered(check), [missing], tf.bool)
