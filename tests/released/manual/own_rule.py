"""A new advising rule is one class, and a gin file that names it: see own_rule.gin."""

import dataclasses

import gin
import tensorflow as tf

from tf_teach.hmat.consultation import Consultation
from tf_teach.hmat.rules import Rule


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class AdviseWhenBetter(Rule):
    """Advises when the teacher values its own goal for the student well above the student's."""

    margin: float = 0.05

    def when(self, view: Consultation, chance: tf.Tensor) -> tf.Tensor:
        with_own_goal, with_proposal = tf.unstack(view.teacher_values, axis=-1)
        return with_proposal - with_own_goal > self.margin
