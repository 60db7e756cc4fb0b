"""A way to use experts. The teacher is one, and so is each control.

A *source* is who is in control: 0 is the student, and k is the k-th of K experts.
"""

from __future__ import annotations

import abc
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.policies.policy import Variables

ONLY_IMITATE = 100.0
"""A weight of imitation beside which a learner's own loss is negligible."""


class Standing(NamedTuple):
    """How far training has come. Returns are measured from the random policy's.

    Attributes:
        steps: Those played so far.
        progress: The share of the budget that they are.
        student: The return at the learning curve's latest point.
        advised: That of the latest episodes of training.
        experts: [K] each expert's own.
    """

    steps: float
    progress: float
    student: float
    advised: float
    experts: np.ndarray


class Method(abc.ABC):
    """Says whom the team follows, and how much it imitates each expert.

    Attributes:
        variables: All its state, for checkpoints.
    """

    variables: Variables

    @abc.abstractmethod
    def build(self, spec: TeamSpec, learners: tuple[int, ...], experts: int) -> None:
        """Creates the variables."""

    @abc.abstractmethod
    def restart(self, seed: np.ndarray) -> None:
        """Forgets everything."""

    @abc.abstractmethod
    def prepare(self, standing: Standing) -> None:
        """Called before each unroll."""

    @abc.abstractmethod
    def choose(
        self, observation: tf.Tensor, steps: tf.Tensor, last: tf.Tensor, uniform: tf.Tensor
    ) -> tf.Tensor:
        """[B] int32 sources, in a compiled graph.

        Args:
            observation: [B, N, O].
            steps: [B] int32, played in the episode.
            last: [B], the sources of the step before.
            uniform: [B, 2] draws in [0, 1).
        """

    @abc.abstractmethod
    def imitation(self, sample: Trajectory, recent: Trajectory, seed: np.ndarray) -> np.ndarray:
        """[B, T, K]: how much to imitate each expert in a `sample` of replay. It may also learn.

        `recent` is a sample of the last few unrolls. Both have `Proposals` as their extras.
        """
