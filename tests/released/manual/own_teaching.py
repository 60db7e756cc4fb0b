"""An advisor and a teacher reward of one's own, from the Python API page and their docstrings."""

import gin
import tensorflow as tf

from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.rewards import TeacherReward


@gin.configurable
class AdviseOnce(Advisor):
    """Advises half of the teacher's goal, in a session's first batch of episodes only."""

    def __init__(self):
        super().__init__(budget=None, imitation=0.5)
        self.batches = tf.Variable(0.0)
        self.session_state.append(self.batches)

    def advise(self, view, chance):
        return Advice(advise=chance[..., 0] + self.batches < 1, goal=view.proposal / 2)

    def after_episodes(self, episodes):
        self.batches.assign_add(1.0)


@gin.configurable
class ValueAndGain(TeacherReward):
    """Reads all of the evidence."""

    needs_temporary_update = True
    evaluations = 2

    def __call__(self, evidence):
        value = tf.reduce_mean(evidence.student_values(), axis=-1)
        gain = evidence.returns_after - evidence.returns_before()
        return value + gain + tf.reduce_mean(evidence.advised.reward, axis=-1)
