"""Phase II: what a copy of the team makes of the advice, and what the teacher learns from that."""

from __future__ import annotations

import dataclasses

import numpy as np
import tensorflow as tf

from environments.rollout import Episodes
from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.td3_training import play
from tf_teach.agents.transitions import Transitions
from tf_teach.compute.compiled import Compiled
from tf_teach.errors import ConfigError
from tf_teach.hmat import teacher_experience
from tf_teach.hmat.classroom import Classroom, Knowledge
from tf_teach.hmat.consultation import Consultation
from tf_teach.hmat.rewards import Evidence, TeacherReward
from tf_teach.hmat.session_settings import Session
from tf_teach.hmat.teacher import Teacher


class Feedback:
    """Owns the temporary policies, which are a second team: the real one is only ever read."""

    def __init__(self, classroom: Classroom, settings: Session, reward: TeacherReward) -> None:
        if reward.evaluations and not settings.evaluation_episodes:
            raise ConfigError(f"{type(reward).__name__} needs Session.evaluation_episodes above 0.")
        self._room, self._settings, self._reward = classroom, settings, reward
        self.temporary = team = classroom.team
        if reward.needs_temporary_update:
            td3 = dataclasses.replace(
                team.settings,
                updates=settings.temporary_updates,
                batch_size=settings.temporary_batch_size,
            )
            self.temporary = Matd3(team.shape, td3, team.learners)
        self._updated = Knowledge(self.temporary.actors, self.temporary.critics)
        self.evaluate = Compiled(self._evaluate, classroom.environment.compilable)
        self.teacher_experience = Compiled(self._teacher_experience, self.evaluate.xla)
        self._copy = Compiled(self._copy_team, xla=False)

    def update_temporary(self, advised: Transitions, seed: np.ndarray) -> None:
        """Copies the team, with its optimisers, and trains the copy on the advised episodes."""
        if self._reward.needs_temporary_update:
            self._copy()
            self.temporary.learn(advised, seed)

    def _copy_team(self) -> None:
        for copy, original in zip(self.temporary.state, self._room.team.state, strict=True):
            copy.assign(original)

    def _play(self, knowledge: Knowledge, seed: tf.Tensor) -> Episodes:
        count = self._settings.evaluation_episodes
        return play(self._room.environment, knowledge.actors, seed, count)

    def _evaluate(self, seed: tf.Tensor) -> tuple[Transitions, tf.Tensor]:
        episodes = self._play(self._updated, seed)
        return Transitions.of(episodes), tf.reduce_mean(episodes.returns)

    def _teacher_experience(
        self,
        teacher: Teacher,
        advised: Episodes,
        returns_after: tf.Tensor,
        seed: tf.Tensor,
        session: tf.Tensor,
        next_session: tf.Tensor,
    ) -> tuple[Transitions, tf.Tensor]:
        """The experience, and its mean reward. `seed` is the one that `evaluate` was given."""
        count, points, *shape = advised.observation.shape
        observation = tf.reshape(advised.observation, [-1, *shape])
        before = Consultation(self._room, observation, session)
        after = Consultation(self._room, observation, next_session, self._updated)

        def by_episode(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(x, [count, points, *x.shape[1:]])

        def features(view: Consultation) -> tf.Tensor:
            return by_episode(teacher.features(view.teacher_observation()))

        evidence = Evidence(
            advised,
            returns_after,
            returns_before=lambda: tf.reduce_mean(self._play(self._room.live, seed).returns),
            student_values=lambda: by_episode(after.student_values[..., 0])[:, :-1],
        )
        advice = advised.extras.advice
        given = tf.reduce_sum(tf.cast(advice.advise, tf.float32), axis=-1)
        reward = self._reward(evidence) - self._settings.advice_cost * given
        action = teacher.action(advice)
        if self._reward.needs_temporary_update:
            experience = teacher_experience.across_update(
                advised, features(before), features(after), action, reward, next_session[0] > 0
            )
        else:
            gamma, steps = teacher.td3.gamma, self._settings.return_steps
            experience = teacher_experience.along_episode(
                advised, features(before), action, reward, gamma, steps
            )
        active = experience.active[..., 0]
        return experience, tf.reduce_sum(reward * active) / tf.reduce_sum(active)
