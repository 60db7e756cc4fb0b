"""Teacher rewards: estimates of how much an episode's advice helped the team to learn."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import gin
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.config import checks


class Evidence(NamedTuple):
    """What a reward may look at. It runs in a compiled graph, and pays only for what it calls.

    Attributes:
        advised: The cycle's advised episodes, or an unroll of them where episodes are long.
        returns_after: The mean return of the evaluation episodes, played by the temporary
            policies if the reward needs them.
        returns_before: Plays the real policies on the same starts, and gives their mean return.
        student_values: Gives [B, T, K], each student's value of its own goals in the advised
            episodes, by the temporary policies if the reward needs them.
    """

    advised: Trajectory
    returns_after: tf.Tensor
    returns_before: Callable[[], tf.Tensor]
    student_values: Callable[[], tf.Tensor]


class TeacherReward(abc.ABC):
    """Scores each decision of the advised episodes.

    Attributes:
        needs_temporary_update: If so, a copy of the team first learns from the advised episodes,
            and the teacher's next observation is the same decision as that copy sees it. If not,
            that update is skipped, and the next observation is later in the same episode.
        evaluations: How many times it plays the evaluation episodes.
    """

    needs_temporary_update: ClassVar[bool] = True
    evaluations: ClassVar[int] = 0

    @abc.abstractmethod
    def __call__(self, evidence: Evidence) -> tf.Tensor:
        """[B, T], or a scalar that every decision gets."""


@gin.configurable
class RolloutReturn(TeacherReward):
    """The paper's: what the temporary policies earn by themselves."""

    evaluations = 1

    def __call__(self, evidence: Evidence) -> tf.Tensor:
        return evidence.returns_after


@gin.configurable
class PairedGain(TeacherReward):
    """The same, less what the team earned on the same starts before the temporary update."""

    evaluations = 2

    def __call__(self, evidence: Evidence) -> tf.Tensor:
        return evidence.returns_after - evidence.returns_before()


@gin.configurable
class ValueEstimationGain(TeacherReward):
    """LeCTR's: 1 where the students' updated value estimate is above a threshold, else 0."""

    def __init__(self, threshold: float = 2.0) -> None:
        """`threshold` is in the critics' units, after their reward offset and scale."""
        checks.number(self, threshold=threshold)
        self._threshold = threshold

    def __call__(self, evidence: Evidence) -> tf.Tensor:
        value = tf.reduce_mean(evidence.student_values(), axis=-1)
        return tf.cast(value > self._threshold, tf.float32)


@gin.configurable
class EpisodeReward(TeacherReward):
    """The advised episode's own reward at each decision, averaged over the team."""

    needs_temporary_update = False

    def __init__(self, offset: float = 0.0) -> None:
        """`offset` is added to each decision's reward, to centre it."""
        checks.number(self, offset=offset)
        self._offset = offset

    def __call__(self, evidence: Evidence) -> tf.Tensor:
        return tf.reduce_mean(evidence.advised.reward, axis=-1) + self._offset
