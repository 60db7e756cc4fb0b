"""The usual ways to use an expert, with no teacher. Most take the one that scores best alone."""

from __future__ import annotations

import dataclasses
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.advice.method import ONLY_IMITATE, Method, Standing
from tf_teach.config import checks


class _Control(Method):
    """The best expert plays the first steps of a share of the episodes."""

    def build(self, spec: TeamSpec, learners: tuple[int, ...], experts: int) -> None:
        self._limit, self._longest = spec.time_limit, spec.max_steps
        self._source, self._share, self._steps = (tf.Variable(0.0) for _ in range(3))
        self.variables = {"steps": self._steps}

    def restart(self, seed: np.ndarray) -> None:
        self._steps.assign(self._longest)

    def prepare(self, standing: Standing) -> None:
        self._standing = standing
        self._source.assign(int(standing.experts.argmax()) + 1)
        self._share.assign(self._experts_share(standing))

    def choose(
        self, observation: tf.Tensor, steps: tf.Tensor, last: tf.Tensor, uniform: tf.Tensor
    ) -> tf.Tensor:
        first = tf.where(uniform[:, 0] < self._share, tf.cast(self._source, tf.int32), 0)
        source = tf.where(steps == 0, first, last)
        return tf.where(tf.cast(steps, tf.float32) < self._steps, source, 0)

    def imitation(self, sample: Trajectory, recent: Trajectory, seed: np.ndarray) -> np.ndarray:
        scores = self._standing.experts
        return ONLY_IMITATE * (np.arange(len(scores)) == scores.argmax()) * sample.played[..., None]

    def _experts_share(self, standing: Standing) -> float:
        return 1.0


class Cloning(_Control):
    """Fits the expert's actions on the expert's own episodes."""


@gin.configurable
@dataclasses.dataclass
class Dagger(_Control):
    """Fits the expert's actions, as episodes pass to the student over a share of the budget."""

    handover: float = 0.1

    def __post_init__(self) -> None:
        checks.fields(self, checks.positive, "handover")

    def _experts_share(self, standing: Standing) -> float:
        return max(1 - standing.progress / self.handover, 0.0)


@gin.configurable
@dataclasses.dataclass
class Kickstarting(_Control):
    """The student plays, and imitates by `weight` × (1 - its return / the expert's), as in QDagger.

    Each step takes one of the experts, with a chance in proportion to its return.
    """

    weight: float = 1.0

    def __post_init__(self) -> None:
        checks.fields(self, checks.non_negative, "weight")

    def imitation(self, sample: Trajectory, recent: Trajectory, seed: np.ndarray) -> np.ndarray:
        scores, shape = np.maximum(self._standing.experts, 0), sample.played.shape
        if not scores.any():
            return np.zeros([*shape, len(scores)])
        taken = np.random.default_rng(seed).choice(len(scores), shape, p=scores / scores.sum())
        behind = np.clip(1 - self._standing.student / scores[taken], 0, 1)
        return self.weight * behind[..., None] * np.eye(len(scores))[taken]

    def _experts_share(self, standing: Standing) -> float:
        return 0.0


@gin.configurable
@dataclasses.dataclass
class JumpStart(_Control):
    """The expert plays an episode's first steps, and nothing is imitated.

    It plays `shrink` of the time limit less after each unroll that earns `tolerance` of its return.
    """

    shrink: float = 0.05
    tolerance: float = 0.8

    def __post_init__(self) -> None:
        checks.fields(self, checks.fraction, "shrink", "tolerance")

    def prepare(self, standing: Standing) -> None:
        super().prepare(standing)
        if standing.advised >= self.tolerance * standing.experts.max():
            self._steps.assign(min(float(self._steps), self._limit) - self.shrink * self._limit)

    def imitation(self, sample: Trajectory, recent: Trajectory, seed: np.ndarray) -> np.ndarray:
        return 0 * super().imitation(sample, recent, seed)


CONTROLS: dict[str, Any] = {
    "no_advice": None,
    "cloning": Cloning,
    "dagger": Dagger,
    "kickstarting": Kickstarting,
    "jump_start": JumpStart,
}
