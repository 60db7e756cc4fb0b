"""Phase II: what a copy of the team makes of the advice, and what the teacher learns from that."""

from __future__ import annotations

import functools

import numpy as np
import tensorflow as tf

from environments.rollout import Position
from environments.trajectory import Trajectory
from tf_teach.agents import format_1
from tf_teach.agents.collector import Collector, play
from tf_teach.agents.experience import Experience, credit_idle_agents, for_replay
from tf_teach.compute.compiled import Compiled
from tf_teach.errors import ConfigError
from tf_teach.hmat import teacher_experience
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.consultation import Consultation
from tf_teach.hmat.rewards import Evidence, TeacherReward
from tf_teach.hmat.session_settings import Session
from tf_teach.hmat.teacher import Teacher
from tf_teach.policies.policy import Policy, observing
from tf_teach.policies.team import state_of


class Feedback:
    """Owns the temporary policies, which are a second team: the real one is only ever read.

    Attributes:
        temporary: Their learner. It is the real one if the reward needs no temporary update.
        evaluate: seed -> the evaluation episodes for replay, their tally, and their mean return.
        teacher_experience: See `_teacher_experience`.
    """

    def __init__(
        self, team: AdvisingTeam, settings: Session, reward: TeacherReward, collector: Collector
    ) -> None:
        if reward.evaluations and not settings.evaluation_episodes:
            raise ConfigError(f"{type(reward).__name__} needs Session.evaluation_episodes above 0.")
        self._team, self._settings, self._reward = team, settings, reward
        self._collector, self.temporary, self._updated = collector, team.learner, team.policy
        if reward.needs_temporary_update:
            self.temporary = team.new_learner()
            self.temporary.updates = settings.temporary_updates
            self.temporary.batch_size = settings.temporary_batch_size
            self._updated = team.with_frozen_agents(self.temporary.policy)
        self.evaluate = Compiled(functools.partial(self._play, self._updated), team.task.compilable)
        self.teacher_experience = Compiled(self._teacher_experience, team.task.compilable)
        self._copy = Compiled(self._copy_team, xla=False)

    def prepare(self, teacher: Teacher) -> Experience:
        """Builds a teacher to suit the reward, and returns its replay table."""
        across = self._reward.needs_temporary_update
        teacher.return_steps = 1 if across else self._settings.return_steps
        teacher.build(self._team)
        learner, gamma = teacher.learner, teacher.algorithm.discount(teacher.learner.policy.spec)

        def upgrade(layout: Trajectory, rows: np.ndarray) -> Trajectory:
            if not across:
                return format_1.n_step_items(layout, rows, gamma, teacher.return_steps)
            before, action, *rest, after, active, _ = format_1.unlinked_transitions(layout, rows)
            each = (x[..., 0] for x in rest)
            return teacher_experience.across_update(
                active[..., 0] > 0, before, after, action, *each
            )

        slots = self._collector.slots * (2 if across else 1)
        return Experience(
            "teacher", learner.policy, learner.replay, self._collector, slots, upgrade
        )

    def update_temporary(self, advised: Trajectory, seed: np.ndarray) -> None:
        """Copies the team, with its optimisers, and trains the copy on the advised episodes."""
        if self._reward.needs_temporary_update:
            self._copy()
            self.temporary.update(
                credit_idle_agents(tf.nest.map_structure(np.asarray, advised)), seed
            )

    def _copy_team(self) -> None:
        originals = self._team.learner.variables
        for name, copy in self.temporary.variables.items():
            copy.assign(originals[name])

    def _play(self, policy: Policy, seed: tf.Tensor) -> tuple[Trajectory, tf.Tensor, tf.Tensor]:
        """Plays from fresh starts, for one unroll."""
        environment, count = self._team.environment, self._settings.evaluation_episodes
        start = Position.at_start(environment.reset(seed, count), policy.initial_state(count))
        played, tally, _ = play(environment, policy, start, self._collector.slots)
        memory = state_of(self._team.learner.policy, self._team.policy, played.policy_state)
        return (
            for_replay(played._replace(policy_state=memory)),
            tally,
            tf.reduce_mean(played.returns),
        )

    def _teacher_experience(
        self,
        teacher: Teacher,
        advised: Trajectory,
        returns_after: tf.Tensor,
        seed: tf.Tensor,
        session: tf.Tensor,
        next_session: tf.Tensor,
    ) -> tuple[Trajectory, tf.Tensor, tf.Tensor]:
        """The experience, its mean reward, and the steps that the reward played for itself.

        `seed` is the one that `evaluate` was given.
        """
        team, leading, steps = self._team, advised.observation.shape[:2], [tf.constant(0.0)]
        *seen, memory = tf.nest.map_structure(
            lambda x: tf.reshape(x, [-1, *x.shape[2:]]),
            (advised.observation, advised.global_state, advised.policy_state),
        )
        before = Consultation(team, observing(*seen), session, memory)
        after = Consultation(team, observing(*seen), next_session, memory, self._updated)

        def by_episode(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(x, [*leading, *x.shape[1:]])

        def features(view: Consultation) -> tf.Tensor:
            return by_episode(teacher.features(view.teacher_observation()))

        def returns_before() -> tf.Tensor:
            _, tally, mean_return = self._play(team.policy, seed)
            steps.append(tally[1])
            return mean_return

        def student_values() -> tf.Tensor:
            return by_episode(after.own_goal_values())[:, :-1]

        advice = advised.extras.advice
        given = tf.reduce_sum(tf.cast(advice.advise, tf.float32), axis=-1)
        reward = self._reward(Evidence(advised, returns_after, returns_before, student_values))
        reward -= self._settings.advice_cost * given
        action = teacher.action(advice)
        if self._reward.needs_temporary_update:
            goes_on = tf.cast(next_session[0] > 0, tf.float32) + tf.zeros_like(reward)
            now, then = (features(view)[:, :-1] for view in (before, after))
            experience = teacher_experience.across_update(
                advised.played, now, then, action, reward, goes_on
            )
        else:
            experience = teacher_experience.along_episode(advised, features(before), action, reward)
        played = tf.cast(advised.played, tf.float32)
        mean = tf.math.divide_no_nan(tf.reduce_sum(reward * played), tf.reduce_sum(played))
        return experience, mean, tf.add_n(steps)
