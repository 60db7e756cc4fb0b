"""The advice protocol: episodes in which teachers may replace their students' goals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import TimeStep
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.advisor import Advice, Advisor
from tf_teach.hmat.consultation import Consultation
from tf_teach.policies.policy import Policy, PolicyStep, pick


class Decision(NamedTuple):
    """What advised episodes record as `extras`.

    Attributes:
        advice: What was offered to agents still playing, within the budget.
        intent: [B, T, N, G], each agent's own goal.
        guided: [B, T, N] bool: the agent followed advice, or led by example.
        distance: [B, T, K], from the student's own goal to the teacher's proposal.
    """

    advice: Advice
    intent: tf.Tensor
    guided: tf.Tensor
    distance: tf.Tensor


def within_budget(advise: tf.Tensor, left: tf.Tensor) -> tf.Tensor:
    """The first `left` of the [B, K] pieces of advice."""
    rank = tf.cumsum(tf.reshape(tf.cast(advise, tf.int64), [-1]))
    return advise & tf.reshape(rank <= left, advise.shape)


def follow(
    team: AdvisingTeam, advice: Advice, own: tf.Tensor, example: tf.Tensor | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """The [B, N, G] goals that agents pursue, and [B, N] whether each was guided.

    A student with several teachers follows the first. An agent that advises and is not advised
    takes its `example` goal, if those are given; everyone else keeps their `own`.
    """
    slots = np.eye(own.shape[1], dtype=bool)
    goal, guided = own, tf.zeros_like(own[..., 0], tf.bool)
    if example is not None:
        guided = tf.reduce_any(advice.advise[..., None] & slots[[*team.teachers]], axis=1)
        goal = tf.where(guided[..., None], example, own)
    for pair, student in reversed(list(enumerate(team.students))):
        advised = advice.advise[:, pair, None] & slots[student]
        goal = tf.where(advised[..., None], advice.goal[:, pair, None], goal)
        guided |= advised
    return goal, guided


class AdvisedPolicy(Policy):
    """The team's exploring policy, with its goals replaced where an advisor says so."""

    def __init__(
        self,
        team: AdvisingTeam,
        advisor: Advisor,
        session: tf.Tensor,
        given: tf.Variable,
        lead_by_example: bool,
    ) -> None:
        """
        Args:
            team: Who acts.
            advisor: Decides when and what.
            session: [3], as in `TeacherObservation`.
            given: Counts the session's pieces of advice, against the advisor's budget.
            lead_by_example: A teacher acts on what it teaches while it advises.
        """
        super().__init__(team.environment.spec)
        self._team, self._advisor, self._session = team, advisor, session
        self._given, self._lead_by_example = given, lead_by_example

    def initial_state(self, batch_size: int) -> Any:
        return self._team.initial_memory(batch_size)

    def noise(
        self, seed: tf.Tensor, shape: Sequence[int], scale: Any = 1.0, random_share: Any = 0.0
    ) -> Any:
        """`scale` and `random_share` apply to the agents' own goals."""
        for_advisor = [*shape, len(self._team.students), 2 + self.spec.action_size]
        own = self._team.collect_policy.noise(seed, shape, scale, random_share)
        return own, tf.random.stateless_uniform(for_advisor, seed + 2)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        team, advisor = self._team, self._advisor
        view = Consultation(team, time_step, self._session, state)
        advise, goal = advisor.advise(view, noise[1])
        advise &= pick(time_step.acting, team.teachers) & pick(time_step.acting, team.students)
        if advisor.budget is not None:
            advise = within_budget(advise, advisor.budget - self._given)
            self._given.assign_add(tf.reduce_sum(tf.cast(advise, tf.int64)))
        advice = Advice(advise, tf.clip_by_value(goal, -1.0, 1.0))
        own = team.collect_policy.act(time_step, state.live, noise[0])
        example = view.taught_goal if self._lead_by_example else None
        action, guided = follow(team, advice, own.action, example)
        distance = tf.norm(view.student_goal - view.proposal, axis=-1)
        decision = Decision(advice, view.intent, guided, distance)
        return PolicyStep(action, view.next_memory(own.state), decision)
