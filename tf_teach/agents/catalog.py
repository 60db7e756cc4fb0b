"""Registers the shipped learners with gin, so that a method can offer them without naming one."""

from tf_teach.agents import matd3_training
from tf_teach.agents.dqn import bottleneck
from tf_teach.agents.dqn.learner import QTeam as DefaultDiscreteLearner
from tf_teach.agents.dqn.learner import bound_teammates

__all__ = ["DefaultDiscreteLearner", "bottleneck", "bound_teammates", "matd3_training"]
