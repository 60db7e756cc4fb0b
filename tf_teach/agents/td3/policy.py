"""MATD3's actors and critics, as a policy."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.policies.policy import Policy, PolicyStep, Weights, require_shapes


class Td3Policy(Policy):
    """Every weight has the agents on its first axis, or one row that they all share."""

    def __init__(self, agent: Matd3Agent, members: tuple[int, ...] | None = None) -> None:
        super().__init__(agent.spec, agent.weights)
        self._agent, self._members = agent, members

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        return PolicyStep(self._agent.actors.act(time_step.observation, self._members))

    def values(self, time_step: TimeStep, actions: tf.Tensor, agents: tuple[int, ...]) -> tf.Tensor:
        seen = self._agent.observation(time_step.observation, time_step.global_state)
        return self._agent.critics.values(seen, actions, agents)

    def seated(self, agents: tuple[int, ...]) -> Policy:
        return Td3Policy(self._agent, agents)

    def adopt(self, agent: int, weights: Weights) -> None:
        rows = {name: weight[agent % len(weight)] for name, weight in weights.items()}
        stacks = {name: variable.numpy() for name, variable in self.variables.items()}
        for name in ("critic_1/mlp/kernel_0", "critic_2/mlp/kernel_0"):
            # A critic that never saw the global state, its last input, starts by ignoring it.
            if name in rows and len(rows[name]) + self.spec.state_size == stacks[name].shape[1]:
                rows[name] = np.pad(rows[name], [(0, self.spec.state_size), (0, 0)])
        require_shapes({name: stack[0] for name, stack in stacks.items()}, rows)
        for name, stack in stacks.items():
            stack[agent % len(stack)] = rows[name]
            self.variables[name].assign(stack)
