"""Policies that tf_teach didn't train. Every action that one gives is checked."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from environments import python_faults
from environments.interface import BatchedEnvironment, TimeStep
from environments.spaces import brief
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Policy, PolicyStep


class OutsidePolicy(Policy):
    """Acts in the task's own units. Its `extras` are [B, N] bool: the agents that it answered for.

    It is asked only about its `agents`, and only while they act. Other actions are zeros.
    """

    compilable = False

    def __init__(self, task: BatchedEnvironment, name: str, agents: Sequence[int]) -> None:
        """`name` says in an error whose fault it is, such as "The expert 'walk'"."""
        super().__init__(spec := task.spec)
        self._name, self._agents, self._spaces = name, agents, task.agent_spaces
        self._choices = [self._choices_of(x) for x in range(spec.num_agents) if spec.discrete]

    @abc.abstractmethod
    def _answers(
        self, agent: int, observation: np.ndarray, mask: np.ndarray, outputs: np.ndarray
    ) -> Sequence[Any]:
        """An agent's action, or None, for each of some episodes. The arrays are [B, N, ...]."""

    def _outputs(self, observation: tf.Tensor) -> tf.Tensor:
        """What is computed in the graph, for `_answers`."""
        return tf.zeros_like(observation[..., :0])

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        observation, team = time_step.observation, time_step.observation.shape[:2]
        inputs = [observation, time_step.action_mask, self._outputs(observation), time_step.acting]
        dtypes = [tf.int32 if self.spec.discrete else tf.float32, tf.bool]
        action, answered = tf.numpy_function(python_faults.remembered(self._act), inputs, dtypes)
        action.set_shape(team if self.spec.discrete else [*team, self.spec.action_size])
        return PolicyStep(action, (), tf.ensure_shape(answered, team))

    def _act(
        self, observation: np.ndarray, mask: np.ndarray, outputs: np.ndarray, acting: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        discrete, answered = self.spec.discrete, np.zeros_like(acting)
        action = np.zeros(acting.shape, np.int32) if discrete else np.zeros(mask.shape, np.float32)
        decode = self._choice if discrete else self._vector
        for agent in self._agents:
            if not len(rows := np.flatnonzero(acting[:, agent])):
                continue
            try:
                answers = self._answers(agent, observation[rows], mask[rows], outputs[rows])
            except ConfigError:
                raise
            except Exception as error:
                raise ConfigError(
                    f"{self._name} raised {type(error).__name__} for {self.spec.agents[agent]}: "
                    f"{brief(error)}"
                ) from error
            for row, answer in zip(rows, answers, strict=True):
                if answer is not None:
                    action[row, agent] = decode(agent, answer, mask[row, agent])
                    answered[row, agent] = True
        return action, answered

    def _choice(self, agent: int, answer: Any, mask: np.ndarray) -> int:
        parts = (answer,) if type(answer) is int else tuple(self._numbers(agent, answer).tolist())
        if (choice := self._choices[agent].get(parts)) is None:
            own = self._spaces[agent].action_space if self._spaces else f"0 to {len(mask) - 1}"
            self._refuse(agent, answer, f"its actions are {own}")
        if not mask[choice]:
            self._refuse(agent, answer, "its action mask forbids that")
        return choice

    def _vector(self, agent: int, answer: Any, mask: np.ndarray) -> np.ndarray:
        given, vector = self._numbers(agent, answer), np.zeros(self.spec.action_size)
        if len(given) != (size := self._action_size(agent)):
            self._refuse(agent, answer, f"its action has {size} numbers")
        vector[:size] = given
        low, high = np.asarray(self.spec.action_low), np.asarray(self.spec.action_high)
        return np.minimum(np.maximum(vector, low[agent]), high[agent])

    def _numbers(self, agent: int, answer: Any) -> np.ndarray:
        try:
            numbers = np.asarray(answer).astype(float, casting="same_kind").ravel()
        except (TypeError, ValueError, RuntimeError) as error:
            self._refuse(agent, answer, f"that is not an array of numbers: {brief(error)}")
        if not np.isfinite(numbers).all():
            self._refuse(agent, answer, "an action must be finite")
        return numbers

    def _action_size(self, agent: int) -> int:
        return self._spaces[agent].action_size if self._spaces else self.spec.action_size

    def _choices_of(self, agent: int) -> dict[tuple, int]:
        """Each choice's number, by the parts that the task calls it."""
        numbers = np.arange(self._action_size(agent))
        own = self._spaces[agent].actions(numbers) if self._spaces else numbers
        return {tuple(np.ravel(parts).tolist()): number for number, parts in enumerate(own)}

    def _refuse(self, agent: int, answer: Any, reason: str) -> NoReturn:
        raise ConfigError(
            f"{self._name} gave {self.spec.agents[agent]} the action {brief(answer)}, but {reason}."
        )


class FunctionPolicy(OutsidePolicy):
    """Calls `function(observation, agent)` with the task's own observation and the agent's name."""

    def __init__(
        self, function: Callable, task: BatchedEnvironment, name: str, agents: Sequence[int]
    ) -> None:
        super().__init__(task, name, agents)
        self._function = function

    def _answers(
        self, agent: int, observation: np.ndarray, mask: np.ndarray, outputs: np.ndarray
    ) -> Sequence[Any]:
        if not self._spaces:
            return [self._function(row, self.spec.agents[agent]) for row in observation[:, agent]]
        own, rows = self._spaces[agent], zip(observation[:, agent], mask[:, agent], strict=True)
        return [self._function(own.read(*row), own.name) for row in rows]
