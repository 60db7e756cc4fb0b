"""TD3's settings as gin knows them: an object that builds learners."""

from __future__ import annotations

import dataclasses
import functools

import gin

from environments.interface import TeamSpec
from tf_teach.agents.learner import Learner, LearnerBuilder
from tf_teach.agents.td3 import bernoulli, gumbel
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.agents.td3.learner import Td3Learner
from tf_teach.agents.td3.recurrent import RecurrentAgent
from tf_teach.agents.td3.settings import Td3Settings


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Td3(Td3Settings):
    """A `LearnerBuilder`, bound by scope: `worker/Td3`, `expert/Td3`, `student/Td3`, `teacher/Td3`.

    `Td3Settings` describes the parameters.
    """

    def __call__(self, spec: TeamSpec, learners: tuple[int, ...], shared: bool = False) -> Learner:
        kind = RecurrentAgent if self.memory else Matd3Agent
        return Td3Learner(kind(spec, self, learners, shared))

    def sharing(self) -> LearnerBuilder:
        """Builds teams that have one actor, and one pair of critics of their mean reward."""
        return functools.partial(self, shared=True)

    def bernoulli(self, spec: TeamSpec, what_from: slice, entropy: float, steps: int) -> Learner:
        """A learner whose action is the probability of a yes, and then a vector."""
        agent = bernoulli.BernoulliAgent(spec, self.without_memory(), what_from, entropy)
        return Td3Learner(agent, steps)

    def gumbel(self, spec: TeamSpec, steps: int) -> Learner:
        """A learner whose action is a yes or no, by its sign, and then a vector."""
        return Td3Learner(gumbel.GumbelAgent(spec, self.without_memory()), steps)
