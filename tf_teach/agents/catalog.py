"""Registers the shipped learners with gin, so that a method can offer them without naming one."""

from tf_teach.agents import matd3_training
from tf_teach.agents.dqn import bottleneck, equivariant
from tf_teach.agents.dqn.learner import QTeam as DefaultDiscreteLearner
from tf_teach.agents.dqn.learner import with_shorthand

__all__ = [
    "DefaultDiscreteLearner",
    "bottleneck",
    "equivariant",
    "matd3_training",
    "with_shorthand",
]
