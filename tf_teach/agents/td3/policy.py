"""MATD3's actors and critics, as a policy."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep
from tf_teach.agents.adoption import with_gained_parts
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.policies.policy import NoValuesError, Policy, PolicyStep, Weights, require_shapes


class Td3Policy(Policy):
    """Every weight has the agents on its first axis, or one row that they all share."""

    def __init__(self, agent: Matd3Agent, members: tuple[int, ...] | None = None) -> None:
        super().__init__(agent.spec, agent.weights)
        self._agent, self._members = agent, members

    def initial_state(self, batch_size: int) -> Any:
        members, size = len(self._members or self.spec.agents), self._agent.settings.memory
        return tf.zeros([batch_size, members, size]) if size else ()

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        actors, observation = self._agent.actors, time_step.observation
        if not actors.memory:
            return PolicyStep(actors.act(observation, self._members))
        action = actors.act(tf.concat([observation, state], axis=-1), self._members)
        return PolicyStep(action, actors.remember(state, observation, self._members))

    def values(self, time_step: TimeStep, actions: tf.Tensor, agents: tuple[int, ...]) -> tf.Tensor:
        if self._agent.actors.memory:
            raise NoValuesError("This advisor needs a critic, and can't ask one that has a memory.")
        seen = self._agent.observation(time_step.observation, time_step.global_state)
        return self._agent.critics.values(seen, actions, agents)

    def seated(self, agents: tuple[int, ...]) -> Policy:
        return Td3Policy(self._agent, agents)

    def adopt(self, agent: int, weights: Weights) -> None:
        stacks = self.weights()
        rows = {
            name: weight[agent % len(weight)]
            for name, weight in with_gained_parts(weights, stacks).items()
            if name in stacks or "reward_normalizer" not in name
        }
        # A critic that never saw the global state, its last input, starts by ignoring it.
        for name in [x for x in rows.keys() & stacks.keys() if x.startswith("critic")]:
            axis = {"mlp/kernel_0": 0, "normalizer/mean": 1, "normalizer/deviation": 1}.get(
                name[9:]
            )
            if axis is not None:
                lacking = stacks[name].shape[1 + axis] - rows[name].shape[axis]
                if lacking == self.spec.state_size:
                    rows[name] = np.pad(rows[name], [(0, lacking * (axis == x)) for x in (0, 1)])
        require_shapes({name: stack[0] for name, stack in stacks.items()}, rows)
        for name, stack in stacks.items():
            stack[agent % len(stack)] = rows[name]
            self.variables[name].assign(stack)
