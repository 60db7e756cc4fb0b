"""Episodes in which the team follows the student or an expert."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from environments.interface import TeamSpec, TimeStep, select
from tf_teach.agents.advice.experts import Expert
from tf_teach.agents.advice.method import Method
from tf_teach.policies.policy import Policy, PolicyStep


class Proposals(NamedTuple):
    """What each step records, after the leading [B, T].

    Attributes:
        action: [K, N] or [K, N, A]: what each expert would do.
        answered: [K, N] bool: the agents that it advises.
        agrees: [K + 1] bool: the team did what this source would.
        source: The one in control.
        steps: Those played before in the episode.
    """

    action: Any
    answered: Any
    agrees: Any
    source: Any
    steps: Any

    @classmethod
    def layout(cls, spec: TeamSpec, experts: int) -> Proposals:
        each, shaped = [experts, spec.num_agents], tf.TensorSpec
        action = shaped(each, tf.int32) if spec.discrete else shaped([*each, spec.action_size])
        number = shaped([], tf.int32)
        return cls(action, shaped(each, tf.bool), shaped([experts + 1], tf.bool), number, number)


class Memory(NamedTuple):
    """The student's state and each expert's, the steps so far, and the last source."""

    student: Any
    experts: tuple
    steps: tf.Tensor
    source: tf.Tensor


class FollowingPolicy(Policy):
    """An agent that the source doesn't advise keeps the student's action."""

    def __init__(self, student: Policy, experts: Sequence[Expert], method: Method) -> None:
        super().__init__(student.spec, student.variables)
        self._student, self._experts, self._method = student, experts, method
        self.compilable = all(expert.compilable for expert in experts)

    def initial_state(self, batch_size: int) -> Memory:
        student, *experts = (x.initial_state(batch_size) for x in (self._student, *self._experts))
        zeros = tf.zeros([batch_size], tf.int32)
        return Memory(student, tuple(experts), zeros, zeros)

    def noise(self, seed: tf.Tensor, shape: Sequence[int], *exploration: Any, **more: Any) -> Any:
        own = self._student.noise(seed, shape, *exploration, **more)
        return own, tf.random.stateless_uniform([*shape, 2], seed + 2, alg="philox")

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        own = self._student.act(time_step, state.student, noise[0])
        pairs = zip(self._experts, state.experts, strict=True)
        proposed, states, answered = zip(*(x.act(time_step, y) for x, y in pairs), strict=True)
        each = [select(*x, own.action) for x in zip(answered, proposed, strict=True)]
        options = tf.stack([own.action, *each], axis=1)
        source = self._method.choose(time_step.observation, state.steps, state.source, noise[1])
        action = tf.gather(options, source, batch_dims=1)
        agrees = tf.reduce_all(options == action[:, None], list(range(2, options.shape.rank)))
        record = Proposals(options[:, 1:], tf.stack(answered, 1), agrees, source, state.steps)
        return PolicyStep(action, Memory(own.state, states, state.steps + 1, source), record)
