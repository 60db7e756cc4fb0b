"""Our teacher: TD3 with a Bernoulli actor for when, and a critic that is exact in expectation."""

from __future__ import annotations

import gin
import tensorflow as tf

from tf_teach.config import checks
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advice
from tf_teach.hmat.consultation import TeacherObservation
from tf_teach.hmat.teacher import Teacher, TeacherAlgorithm


@gin.configurable
class LearnedTeacher(Teacher):
    """Learns when to advise, and what if asked to."""

    def __init__(
        self,
        td3: TeacherAlgorithm = gin.REQUIRED,
        what_from: str | None = None,
        entropy: float = 0.03,
        random_cycles: int = 10,
        update_every: int = 1,
        coin_flips: float = 0.1,
        value_scale: float = 5.0,
        budget: int | None = None,
    ) -> None:
        """
        Args:
            td3: Its learner.
            what_from: None advises the proposal g^ij as it is. Otherwise a network learns the
                goal from the 'proposal', the 'observation' alone, or 'everything' in eq. 3.
            entropy: Weighs the entropy of when, which keeps both choices in its experience.
            random_cycles: See `Teacher`, as for the rest.
        """
        super().__init__(td3, random_cycles, update_every, coin_flips, value_scale, budget)
        checks.one_of(self, (None, "proposal", "observation", "everything"), what_from=what_from)
        checks.non_negative(self, entropy=entropy)
        self._what_from, self._entropy = what_from, entropy

    def build(self, team: AdvisingTeam) -> None:
        agents, observation_size, goal_size = team.shape
        spec = self._spec(team, 1 + (goal_size if self._what_from else 0))
        columns = {
            None: slice(0, 0),
            "proposal": slice(0, goal_size),
            "observation": slice(goal_size, goal_size + agents * observation_size),
            "everything": slice(0, spec.observation_size),
        }[self._what_from]
        self.learner = self.algorithm.bernoulli(spec, columns, self._entropy, self.return_steps)

    def action(self, advice: Advice) -> tf.Tensor:
        when = tf.cast(advice.advise, tf.float32)[..., None]
        return tf.concat([when, advice.goal], axis=-1) if self._what_from else when

    def _policy(self, seen: TeacherObservation) -> tuple[tf.Tensor, tf.Tensor]:
        action = self._outputs(seen)
        return action[..., 0], action[..., 1:] if self._what_from else seen.proposal

    def _explore(self, probability: tf.Tensor, goal: tf.Tensor, uniform: tf.Tensor) -> Advice:
        advice = super()._explore(probability, goal, uniform)
        return advice if self._what_from else advice._replace(goal=goal)
