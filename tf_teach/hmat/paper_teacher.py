"""The paper's teacher: MATD3 over when and what, with a Gumbel-softmax for when."""

from __future__ import annotations

import gin
import tensorflow as tf

from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advice
from tf_teach.hmat.consultation import TeacherObservation
from tf_teach.hmat.teacher import Teacher, TeacherAlgorithm


@gin.configurable
class PaperTeacher(Teacher):
    """One network says when and what, from all of eq. 3 and the running mean returns."""

    def __init__(
        self,
        td3: TeacherAlgorithm = gin.REQUIRED,
        random_cycles: int = 600,
        update_every: int = 15,
        coin_flips: float = 0.03,
        value_scale: float = 20.0,
        budget: int | None = None,
    ) -> None:
        super().__init__(td3, random_cycles, update_every, coin_flips, value_scale, budget)

    def build(self, team: AdvisingTeam) -> None:
        self.learner = self.algorithm.gumbel(self._spec(team, 1 + team.shape[2]), self.return_steps)

    def action(self, advice: Advice) -> tf.Tensor:
        return tf.concat([tf.cast(advice.advise, tf.float32)[..., None], advice.goal], axis=-1)

    def _policy(self, seen: TeacherObservation) -> tuple[tf.Tensor, tf.Tensor]:
        action = self._outputs(seen)
        return tf.cast(action[..., 0] > 0, tf.float32), action[..., 1:]

    def _session_features(self, session: tf.Tensor) -> tf.Tensor:
        return session / [1.0, self._value_scale, self._value_scale]
