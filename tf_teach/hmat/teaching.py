"""What all teaching sessions of one team share. Each function is compiled once for them all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from environments.rollout import Position
from environments.trajectory import Trajectory
from tf_teach.agents.collector import Collector, play
from tf_teach.agents.experience import Experience, for_replay
from tf_teach.agents.reporting import Reporting
from tf_teach.compute.compiled import Compiled
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advisor
from tf_teach.hmat.feedback import Feedback
from tf_teach.hmat.protocol import AdvisedPolicy
from tf_teach.hmat.rewards import TeacherReward
from tf_teach.hmat.session_settings import Session
from tf_teach.policies.exploration import among
from tf_teach.policies.team import state_of


class Advised(NamedTuple):
    """Phase I's result.

    Attributes:
        trajectory: With the `Decision`s as extras.
        for_students: What the students' replay takes.
        figures: A `Tally`, then the mean return of the unroll, the advice given, its share of the
            chances, and the mean distance from students' goals to the proposals.
    """

    trajectory: Trajectory
    for_students: Trajectory
    figures: tf.Tensor


class Teaching:
    """Plays, scores and stores episodes for any advisor.

    Attributes:
        team: The team.
        settings: The session's.
        collector: Steps the advised episodes.
        feedback: Phase II.
        students: The students' replay table.
        reporting: Scores the team.
        tally: The session's advice so far, then the running mean returns of its advised and its
            evaluation episodes.
        play: See `_play`.
    """

    def __init__(
        self, team: AdvisingTeam, settings: Session, reward: TeacherReward, keep_best: bool = False
    ) -> None:
        self.team, self.settings, environment = team, settings, team.environment
        self.tally, self._given = tf.Variable(np.zeros(3)), tf.Variable(0, dtype=tf.int64)
        # No advisor is needed to lay out the policy's state.
        layout = self._policy(None, tf.zeros(3))  # type: ignore[arg-type]
        slots, spec = settings.unroll_steps, environment.spec
        if slots and slots < spec.max_steps:  # A cycle is still an episode, if that is shorter.
            slots = min(slots, spec.time_limit + 1)
        self.collector = Collector(environment, layout, settings.advised_episodes, slots)
        self.feedback = Feedback(team, settings, reward, self.collector)
        self.students = Experience(
            "students", team.learner.policy, team.learner.replay, self.collector
        )
        self.reporting = Reporting(team, settings.budget, settings.report_starts, keep_best)
        self.play = Compiled(self._play, environment.compilable)

    def demonstrate(self, advisor: Advisor, seed: np.ndarray) -> Trajectory:
        """Whole advised episodes as at the start of a session, from which nobody learns."""
        session, count = np.array([1, 0, 0], np.float32), self.settings.advised_episodes
        self.tally.assign(np.zeros(3))
        if not self.collector.continues:
            return self.play(advisor, seed, session, np.float32(0), np.float32(0)).trajectory

        def whole(seed: tf.Tensor) -> Trajectory:
            self._given.assign(0)
            environment, policy = self.team.environment, self._policy(advisor, session)
            slots = environment.spec.max_steps
            start = Position.at_start(environment.reset(seed, count), policy.initial_state(count))
            noise = policy.noise(seed, [slots, count], scale=0.0)
            return play(environment, policy, start, slots, noise)[0]

        return Compiled(whole, self.play.xla)(seed)

    def _policy(self, advisor: Advisor, session: tf.Tensor) -> AdvisedPolicy:
        return AdvisedPolicy(
            self.team, advisor, session, self._given, self.settings.lead_by_example
        )

    def _play(
        self,
        advisor: Advisor,
        seed: tf.Tensor,
        session: tf.Tensor,
        warming_up: tf.Tensor,
        imitation: tf.Tensor,
    ) -> Advised:
        """One advised unroll. While `warming_up` is 1, novices' own goals are random."""
        team, collector, policy = self.team, self.collector, self._policy(advisor, session)
        self._given.assign(tf.cast(self.tally[0], tf.int64))
        explores = among(range(self.settings.exploring_episodes), collector.copies)[..., None]
        at_random = warming_up * among(team.novices, team.shape[0])
        noise = policy.noise(seed, [collector.slots, collector.copies], explores, at_random)
        played, tally = collector.unroll(policy, seed, noise)
        advisor.after_episodes(played)
        decisions = played.extras
        given = tf.reduce_sum(tf.cast(decisions.advice.advise, tf.float32))
        distance = tf.reduce_sum(tf.where(played.played[..., None], decisions.distance, 0.0))
        chances = tf.cast(tf.reduce_sum(played.lengths), tf.float32) * len(team.students)
        shares = tf.unstack(tf.math.divide_no_nan([given, distance], chances))
        figures = tf.concat([tally, [tf.reduce_mean(played.returns), given, *shares]], axis=0)
        imitate = tf.where(decisions.guided, imitation, 0.0)
        memory = state_of(team.learner.policy, team.policy, played.policy_state.live)
        for_students = played._replace(imitate=imitate, policy_state=memory)
        return Advised(played._replace(state=(), action_mask=()), for_replay(for_students), figures)
