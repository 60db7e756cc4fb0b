"""What every learned teacher has: a TD3 agent over eq. 3, a way to explore, and a timetable."""

from __future__ import annotations

import abc

import tensorflow as tf

from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.td3_networks import flatten
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.td3_training import standard_normal
from tf_teach.config import checks
from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.classroom import Classroom
from tf_teach.hmat.consultation import Consultation, TeacherObservation

_VALUE_GAP_CLIP = 3.0


class Teacher(Advisor):
    """To TD3, each teacher-student pair is one agent, whose action is when and then what.

    Attributes:
        agent: The learner, once built.
        random_cycles: Cycles of random advice before it follows its own policy, counted across
            teaching sessions. Students don't imitate that advice.
        update_every: Cycles between its blocks of updates.
        exploring: Whether it explores; false when frozen.
        at_random: Whether its advice is random.
    """

    agent: Matd3

    def __init__(
        self,
        td3: Td3,
        random_cycles: int,
        update_every: int,
        coin_flips: float,
        value_scale: float,
        budget: int | None,
    ) -> None:
        """`coin_flips` is the share of explored decisions on when that are left to chance."""
        super().__init__(budget)
        checks.instance(self, Td3, td3=td3)
        checks.whole(self, random_cycles=random_cycles)
        checks.count(self, update_every=update_every)
        checks.fraction(self, coin_flips=coin_flips)
        checks.positive(self, value_scale=value_scale)
        self.td3, self.random_cycles, self.update_every = td3, random_cycles, update_every
        self._coin_flips, self._value_scale = coin_flips, value_scale
        self.exploring, self.at_random = tf.Variable(False), tf.Variable(False)

    @abc.abstractmethod
    def _policy(self, seen: TeacherObservation) -> tuple[tf.Tensor, tf.Tensor]:
        """The [B, K] probability of advising while it explores, and the [B, K, G] goal."""

    @abc.abstractmethod
    def action(self, advice: Advice) -> tf.Tensor:
        """The agent's action that `advice` stands for."""

    def features(self, seen: TeacherObservation) -> tf.Tensor:
        """[B, K, F]: the proposal first, then the observation, then the rest of eq. 3."""
        shared = [flatten(seen.observation, 1), self._session_features(seen.session)]
        each = tf.zeros_like(seen.proposal[..., :1])
        parts = [seen.proposal, *(x[:, None] + each for x in shared)]
        parts += [seen.teacher_goal, seen.student_goal]
        for values in (seen.teacher_values, seen.student_values):
            gap = values[..., 1:] - values[..., :1]
            parts += [values[..., :1] / self._value_scale]
            parts += [tf.clip_by_value(gap, -_VALUE_GAP_CLIP, _VALUE_GAP_CLIP)]
        return tf.concat(parts, axis=-1)

    def decide(self, seen: TeacherObservation) -> Advice:
        """The frozen teacher's advice."""
        probability, goal = self._policy(seen)
        return Advice(probability > 0.5, goal)

    def advise(self, view: Consultation, chance: tf.Tensor) -> Advice:
        probability, goal = self._policy(view.teacher_observation())
        explored = self._explore(probability, goal, chance)
        return Advice(
            tf.where(self.exploring, explored.advise, probability > 0.5),
            tf.where(self.exploring, explored.goal, goal),
        )

    def _explore(self, probability: tf.Tensor, goal: tf.Tensor, chance: tf.Tensor) -> Advice:
        flipped = self.at_random | (chance[..., 0] < self._coin_flips)
        uniform = 2 * chance[..., 2:] - 1
        noisy = goal + self.td3.exploration_noise * standard_normal(uniform)
        return Advice(
            chance[..., 1] < tf.where(flipped, 0.5, probability),
            tf.where(self.at_random, uniform, noisy),
        )

    def _session_features(self, session: tf.Tensor) -> tf.Tensor:
        return session[:, :1]

    def _feature_size(self, classroom: Classroom) -> int:
        observation = tf.zeros([1, *classroom.team.shape[:2]])
        view = Consultation(classroom, observation, tf.zeros(3))
        return int(self.features(view.teacher_observation()).shape[-1])
