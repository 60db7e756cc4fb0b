"""What a teacher can know at one decision: the paper's eq. 3, for K teacher-student pairs."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep
from tf_teach.hmat.advising_team import AdvisingTeam, Memory
from tf_teach.policies.policy import NoValuesError, Policy, PolicyStep, columns, observing, pick

_IMPORTANCE_SAMPLES = 16


class TeacherObservation(NamedTuple):
    """Eq. 3, for teacher i and student j. Goals are in [-1, 1].

    Attributes:
        observation: [B, N, O], the whole team's.
        teacher_goal: [B, K, G], g^i.
        proposal: [B, K, G], g^ij: the teacher's own goal for the student's observation.
        teacher_values: [B, K, 2], Q^i with the student's goal, then with the proposal.
        student_goal: [B, K, G], g^j.
        student_values: [B, K, 2], Q^j of the same two.
        session: [B, 3]: the share of the teaching session left, then the running mean returns
            of advised and of evaluation episodes.
    """

    observation: tf.Tensor
    teacher_goal: tf.Tensor
    proposal: tf.Tensor
    teacher_values: tf.Tensor
    student_goal: tf.Tensor
    student_values: tf.Tensor
    session: tf.Tensor


class Consultation:
    """Computes each part of eq. 3 when it is first read, so a rule pays only for what it uses.

    Assign to a part to supply it instead. The values in eq. 3 are 0 for an agent with no critic.

    Attributes:
        time_step: What the team got from the environment.
        observation: [B, N, O], as its managers see it.
        session: [B, 3], as in `TeacherObservation`.
        elapsed: [B, 1], the share of the episode that has passed.
    """

    def __init__(
        self,
        team: AdvisingTeam,
        time_step: TimeStep,
        session: tf.Tensor,
        memory: Memory | None = None,
        live: Policy | None = None,
    ) -> None:
        """`memory` is an episode's first if None. `live` stands in for the team's own policy."""
        self._team, self.time_step, self.observation = team, time_step, time_step.observation
        self.session = session + tf.zeros_like(self.observation[:, 0, :1])
        self._memory = memory or team.initial_memory(tf.shape(self.observation)[0])
        self.elapsed = self._memory.steps[:, None] / team.environment.spec.time_limit
        self._live = live or team.policy
        self._taught = self._live if team.taught is team.policy else team.taught

    @functools.cached_property
    def intent(self) -> tf.Tensor:
        """[B, N, G]: the goal that each agent would pick by itself."""
        return self._live.act(self.time_step, self._memory.live).action

    @property
    def taught_goal(self) -> tf.Tensor:
        """[B, N, G]: the goal that each agent would pick by what it teaches."""
        return self._taught_step.action

    @functools.cached_property
    def teacher_goal(self) -> tf.Tensor:
        return pick(self.taught_goal, self._team.teachers)

    @functools.cached_property
    def student_goal(self) -> tf.Tensor:
        return pick(self.intent, self._team.students)

    @property
    def proposal(self) -> tf.Tensor:
        return self._proposing_step.action

    @functools.cached_property
    def joint_goals(self) -> tf.Tensor:
        """[B, K, 2, N, G]: the team's goals with the student's own, then with the proposal."""
        return self._joint(tf.stack([self.student_goal, self.proposal], axis=2))

    @functools.cached_property
    def teacher_values(self) -> tf.Tensor:
        return self._values_or_zeros(self._taught, self._team.teachers, self.joint_goals)

    @functools.cached_property
    def student_values(self) -> tf.Tensor:
        return self.student_values_of(self.joint_goals)

    @functools.cached_property
    def teacher_importance(self) -> tf.Tensor:
        """[B, K]: max Q^i - min Q^i over a fixed sample of goals for the student."""
        return self._importance(self._taught, self._team.teachers)

    @functools.cached_property
    def student_importance(self) -> tf.Tensor:
        """[B, K]: the same for Q^j."""
        return self._importance(self._live, self._team.students)

    def teacher_observation(self) -> TeacherObservation:
        return TeacherObservation(*(getattr(self, name) for name in TeacherObservation._fields))

    def student_values_of(self, joint_goals: tf.Tensor) -> tf.Tensor:
        """[B, K, C]: Q^j of C choices of goals, [B, K, C, N, G]."""
        return self._values_or_zeros(self._live, self._team.students, joint_goals)

    def own_goal_values(self) -> tf.Tensor:
        """[B, K]: Q^j of the student's own goal. The student must have a critic."""
        return self._values(self._live, self._team.students, self.joint_goals)[..., 0]

    def next_memory(self, live: Any) -> Memory:
        """The memory after this decision, given the state of the team's own policy."""
        taught, proposing = self._taught_step.state, self._proposing_step.state
        return Memory(self._memory.steps + 1, live, taught, proposing)

    @functools.cached_property
    def _taught_step(self) -> PolicyStep:
        return self._taught.act(self.time_step, self._memory.taught)

    @functools.cached_property
    def _proposing_step(self) -> PolicyStep:
        seen = columns(self.time_step, self._team.students)
        return self._taught.seated(self._team.teachers).act(seen, self._memory.proposing)

    def _joint(self, options: tf.Tensor) -> tf.Tensor:
        """[B, K, C, N, G] from [B, K, C, G] options for the student; others keep their intent."""
        slots = np.eye(self.intent.shape[1], dtype=bool)[:, None, :, None]
        teacher, student = slots[[*self._team.teachers]], slots[[*self._team.students]]
        rest = tf.where(teacher, self.teacher_goal[:, :, None, None], self.intent[:, None, None])
        return tf.where(student, options[:, :, :, None], rest)

    def _values(self, policy: Policy, agents: tuple[int, ...], joint: tf.Tensor) -> tf.Tensor:
        _, pairs, choices, *goal_shape = joint.shape
        by_choice = tf.reshape(tf.transpose(joint, [0, 2, 1, 3, 4]), [-1, pairs, *goal_shape])

        def repeated(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.stack([x] * choices, axis=1), [-1, *x.shape[1:]])

        seen = self.time_step.global_state if self._team.environment.spec.state_size else ()
        time_step = observing(*tf.nest.map_structure(repeated, (self.observation, seen)))
        values = policy.values(time_step, by_choice, agents)
        return tf.transpose(tf.reshape(values, [-1, choices, pairs]), [0, 2, 1])

    def _values_or_zeros(
        self, policy: Policy, agents: tuple[int, ...], joint: tf.Tensor
    ) -> tf.Tensor:
        try:
            return self._values(policy, agents, joint)
        except NoValuesError:
            return tf.zeros_like(joint[..., 0, 0])

    def _importance(self, policy: Policy, agents: tuple[int, ...]) -> tf.Tensor:
        size = (_IMPORTANCE_SAMPLES, self.intent.shape[-1])
        goals = np.random.default_rng(0).uniform(-1, 1, size).astype(np.float32)
        options = goals + tf.zeros_like(self.student_goal)[:, :, None]
        values = self._values(policy, agents, self._joint(options))
        return tf.reduce_max(values, axis=2) - tf.reduce_min(values, axis=2)
