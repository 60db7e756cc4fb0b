"""Managers and their worker, as one policy over the task's own steps."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep, select
from tf_teach.agents.hierarchy.environment import HierarchicalEnvironment
from tf_teach.agents.weights import prefixed
from tf_teach.policies.policy import Policy, PolicyStep


class TaskPolicy(Policy):
    """Its state is the steps taken, each agent's current goal, and the managers' own state.

    Actions keep to the task's bounds whatever that state holds.
    """

    def __init__(self, environment: HierarchicalEnvironment, managers: Policy) -> None:
        worker = environment.worker.policy.variables if environment.worker else {}
        variables = prefixed({"managers": managers.variables, "worker": worker})
        super().__init__(environment.task.spec, variables)
        self._environment, self._managers = environment, managers

    def initial_state(self, batch_size: int) -> Any:
        goals = [batch_size, self.spec.num_agents, self._environment.spec.action_size]
        return tf.zeros([batch_size]), tf.zeros(goals), self._managers.initial_state(batch_size)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        environment, (steps, *held) = self._environment, state
        steps = tf.floor(tf.maximum(steps, 0.0))
        seen = time_step._replace(observation=environment.observe(time_step.observation, steps))
        decision = self._managers.act(seen, held[1])
        chosen = [environment.goal(decision.action), decision.state]
        goal, memory = select(steps % environment.horizon == 0, chosen, held)
        action = environment.follow(time_step.observation, goal)
        low, high = np.asarray(self.spec.action_low), np.asarray(self.spec.action_high)
        # A huge number in the state can overflow inside a network.
        action = tf.clip_by_value(tf.where(tf.math.is_nan(action), 0.0, action), low, high)
        return PolicyStep(action, (steps + 1, goal, memory))
