"""What every learned teacher has: a learner over eq. 3, a way to explore, and a timetable."""

from __future__ import annotations

import abc
from typing import Protocol, runtime_checkable

import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.agents.learner import Learner
from tf_teach.compute.shapes import flatten
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.consultation import Consultation, TeacherObservation
from tf_teach.policies.exploration import standard_normal
from tf_teach.policies.policy import observing

_VALUE_GAP_CLIP = 3.0


@runtime_checkable
class TeacherAlgorithm(Protocol):
    """Builds learners whose action is a yes or no, and then a vector. `Td3` is one."""

    def discount(self, spec: TeamSpec) -> float: ...

    @property
    def exploration_noise(self) -> float: ...

    def bernoulli(
        self, spec: TeamSpec, what_from: slice, entropy: float, steps: int
    ) -> Learner: ...

    def gumbel(self, spec: TeamSpec, steps: int) -> Learner: ...


class Teacher(Advisor):
    """To its learner, each teacher-student pair is one agent, whose action is when and then what.

    Attributes:
        algorithm: Builds the learner.
        learner: It exists once the teacher is built.
        return_steps: Rewards that it sums before it bootstraps. Set it before `build`.
        random_cycles: Cycles of random advice before it follows its own policy, counted across
            teaching sessions. Students don't imitate that advice.
        update_every: Cycles between its blocks of updates.
        mode: Two flags: it explores, which a frozen teacher doesn't; its advice is random.
    """

    learner: Learner
    return_steps = 1

    def __init__(
        self,
        td3: TeacherAlgorithm,
        random_cycles: int,
        update_every: int,
        coin_flips: float,
        value_scale: float,
        budget: int | None,
    ) -> None:
        """`coin_flips` is the share of explored decisions on when that are left to chance."""
        super().__init__(budget)
        if isinstance(td3, type) or not isinstance(td3, TeacherAlgorithm):
            raise ConfigError(f"{type(self).__name__}.td3 must be @Td3(), not {td3!r}.")
        checks.whole(self, random_cycles=random_cycles)
        checks.count(self, update_every=update_every)
        checks.fraction(self, coin_flips=coin_flips)
        checks.positive(self, value_scale=value_scale)
        self.algorithm, self.random_cycles, self.update_every = td3, random_cycles, update_every
        self._coin_flips, self._value_scale = coin_flips, value_scale
        self.mode = tf.Variable([False, False])

    @abc.abstractmethod
    def _policy(self, seen: TeacherObservation) -> tuple[tf.Tensor, tf.Tensor]:
        """The [B, K] probability of advising while it explores, and the [B, K, G] goal."""

    @abc.abstractmethod
    def action(self, advice: Advice) -> tf.Tensor:
        """The learner's action that `advice` stands for."""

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

    def advise(self, view: Consultation, uniform: tf.Tensor) -> Advice:
        probability, goal = self._policy(view.teacher_observation())
        explored = self._explore(probability, goal, uniform)
        return Advice(
            tf.where(self.mode[0], explored.advise, probability > 0.5),
            tf.where(self.mode[0], explored.goal, goal),
        )

    def _explore(self, probability: tf.Tensor, goal: tf.Tensor, uniform: tf.Tensor) -> Advice:
        flipped = self.mode[1] | (uniform[..., 0] < self._coin_flips)
        drawn = 2 * uniform[..., 2:] - 1
        noisy = goal + self.algorithm.exploration_noise * standard_normal(drawn)
        return Advice(
            uniform[..., 1] < tf.where(flipped, 0.5, probability),
            tf.where(self.mode[1], drawn, noisy),
        )

    def _session_features(self, session: tf.Tensor) -> tf.Tensor:
        return session[:, :1]

    def _outputs(self, seen: TeacherObservation) -> tf.Tensor:
        return self.learner.policy.act(observing(self.features(seen))).action

    def _spec(self, team: AdvisingTeam, action_size: int) -> TeamSpec:
        """The learner's task."""
        spec = team.environment.spec
        time_step = observing(tf.zeros([1, *team.shape[:2]]), tf.zeros([1, spec.state_size]))
        features = self.features(Consultation(team, time_step, tf.zeros(3)).teacher_observation())
        pairs = tuple(f"{i} to {j}" for i, j in zip(team.teachers, team.students, strict=True))
        return TeamSpec(pairs, features.shape[-1], 0, spec.time_limit).with_unit_actions(
            action_size
        )
