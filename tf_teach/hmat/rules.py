"""Fixed advising rules. All say the same thing, the teacher's own goal, and differ in when.

A state's importance is max Q - min Q over sampled goals, in the critics' scaled units.
"""

from __future__ import annotations

import abc
import dataclasses

import gin
import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.config import checks
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.consultation import Consultation
from tf_teach.policies.policy import pick


@dataclasses.dataclass(eq=False, kw_only=True)
class Rule(Advisor):
    """An advisor that only decides when. `budget` and `imitation` are as in `Advisor`."""

    budget: int | None = None
    imitation: float = 1.0

    def __post_init__(self) -> None:
        super().__init__(self.budget, self.imitation)

    @abc.abstractmethod
    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        """[B, K] bool."""

    def advise(self, view: Consultation, uniform: tf.Tensor) -> Advice:
        return Advice(self.when(view, uniform), view.proposal)


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class RandomAdvising(Rule):
    """Advises at each decision with a fixed probability."""

    probability: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.fraction, "probability")

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        return uniform[..., 0] < self.probability


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class NoAdvice(Rule):
    """Never advises."""

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(uniform[..., 0], tf.bool)


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class AlwaysAdvise(Rule):
    """Advises at every decision."""

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        return tf.ones_like(uniform[..., 0], tf.bool)


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class EarlyAdvising(AlwaysAdvise):
    """Advises at every decision until the budget is spent."""

    budget: int | None = 2000


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class TakeTurns(Rule):
    """Each teacher leads the team for an equal share of the episode, in order or `reverse`."""

    reverse: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.flag, "reverse")

    def build(self, team: AdvisingTeam) -> None:
        order = sorted(set(team.teachers), reverse=self.reverse)
        self._turns = np.array([order.index(i) for i in team.teachers], np.float32)

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        turn = tf.floor(view.elapsed * (self._turns.max() + 1))
        return tf.broadcast_to(turn == self._turns, uniform.shape[:2])


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class ImportanceAdvising(Rule):
    """Advises where the teacher finds the state important."""

    threshold: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.non_negative, "threshold")

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        return view.teacher_importance > self.threshold


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class MistakeCorrecting(Rule):
    """Advises in important states where the student's goal is far from the teacher's."""

    threshold: float = 0.5
    tolerance: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.non_negative, "threshold", "tolerance")

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        return _needs_correcting(view, self.threshold, self.tolerance)


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class AskImportant(Rule):
    """The student asks where it finds the state important, and is always answered."""

    threshold: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.non_negative, "threshold")

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        return view.student_importance > self.threshold


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class AskImportantCorrectImportant(Rule):
    """The student asks as in `AskImportant`; the teacher answers as in `MistakeCorrecting`."""

    ask_threshold: float = 0.5
    threshold: float = 0.5
    tolerance: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.non_negative, "ask_threshold", "threshold", "tolerance")

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        asks = view.student_importance > self.ask_threshold
        return asks & _needs_correcting(view, self.threshold, self.tolerance)


@gin.configurable
@dataclasses.dataclass(eq=False, kw_only=True)
class AdHocTd(Rule):
    """A student asks where it has seldom been; a teacher answers where it has, if it matters.

    With n visits to a state, the student asks with probability (1 + ask)^-√n and the teacher
    answers with probability 1 - (1 + give)^-(√n × importance). Visits are counted on a hashed
    grid of side `cell`, and a teacher adds `prior_visits` to its own.
    """

    _BUCKETS = 2**14

    ask: float = 0.5
    give: float = 1.5
    cell: float = 0.5
    prior_visits: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.fields(self, checks.non_negative, "ask", "give", "prior_visits")
        checks.fields(self, checks.positive, "cell")

    def build(self, team: AdvisingTeam) -> None:
        agents, observation_size, _ = team.shape
        self._teachers, self._students = team.teachers, team.students
        self._hash = np.random.default_rng(0).integers(self._BUCKETS, size=observation_size)
        self._offsets = self._BUCKETS * np.arange(agents)
        self._visits = tf.Variable(tf.zeros([agents * self._BUCKETS]))
        self.session_state = [self._visits]

    def when(self, view: Consultation, uniform: tf.Tensor) -> tf.Tensor:
        bucket = pick(self._bucket(view.observation), self._students)
        student = tf.gather(self._visits, bucket + self._offsets[[*self._students]])
        teacher = tf.gather(self._visits, bucket + self._offsets[[*self._teachers]])
        confidence = tf.sqrt(teacher + self.prior_visits) * view.teacher_importance
        asks = uniform[..., 0] < (1 + self.ask) ** -tf.sqrt(student)
        return asks & (uniform[..., 1] < 1 - (1 + self.give) ** -confidence)

    def after_episodes(self, episodes: Trajectory) -> None:
        cells = self._bucket(episodes.observation[:, :-1]) + self._offsets
        visited = tf.cast(episodes.active, tf.float32)
        self._visits.scatter_nd_add(tf.reshape(cells, [-1, 1]), tf.reshape(visited, [-1]))

    def _bucket(self, observation: tf.Tensor) -> tf.Tensor:
        cells = tf.cast(tf.floor(observation / self.cell), tf.int64)
        return tf.reduce_sum(cells * self._hash, axis=-1) % self._BUCKETS


def _needs_correcting(view: Consultation, threshold: float, tolerance: float) -> tf.Tensor:
    mistaken = tf.norm(view.student_goal - view.proposal, axis=-1) > tolerance
    return mistaken & (view.teacher_importance > threshold)
