"""Training in which a method lets experts act, and says how much to imitate them."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.advice.experts import Expert
from tf_teach.agents.advice.method import Method, Standing
from tf_teach.agents.advice.protocol import FollowingPolicy, Proposals
from tf_teach.agents.collector import Tally
from tf_teach.agents.curve_trainer import CurveTrainer
from tf_teach.agents.experience import Experience, for_replay
from tf_teach.agents.learner import with_advice
from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.reporting import Reporting
from tf_teach.agents.team import Team
from tf_teach.agents.trainer import Schedule
from tf_teach.policies.team import state_of
from tf_teach.runs.run import Run

_RECENT_UNROLLS, _RECENT_SLOTS = 4, 1600
_MOST_STEPS_SHOWN = 1000


class AdvisedTrainer(CurveTrainer):
    """The student learns from the start: its warm-up only keeps its own actions random.

    Attributes:
        method: The teacher, or a control.
        expert_returns: [K] each expert's own. Set it before training.
        by_step: [steps, K + 1]: how often each source was in control at each step of an episode.
    """

    learns_in_warm_up = True
    expert_returns: np.ndarray

    def __init__(
        self,
        name: str,
        team: Team,
        schedule: Schedule,
        budget: Budget,
        reporting: Reporting,
        experts: Sequence[Expert],
        method: Method,
    ) -> None:
        spec, self.method, self._experts = team.environment.spec, method, experts
        method.build(spec, team.learners, len(experts))
        policy = FollowingPolicy(team.collect_policy, experts, method)
        super().__init__(name, team, schedule, budget, reporting, policy)
        student, replay, collector = team.learner.policy, team.learner.replay, self.collector
        extras = Proposals.layout(spec, len(experts))
        self.experience = Experience(name, student, replay, collector, extras=extras)
        replay = dataclasses.replace(
            replay,
            sample_size=-(-_RECENT_SLOTS // (replay.window or collector.slots)),
            steps=_RECENT_UNROLLS * collector.copies * collector.slots,
        )
        self._recent = Experience(f"{name}_recent", student, replay, collector, extras=extras)
        shape = min(spec.max_steps, _MOST_STEPS_SHOWN), len(experts) + 1
        self.by_step = tf.Variable(np.zeros(shape), trainable=False)

    def tables(self) -> dict[str, int]:
        return super().tables() | {self._recent.name: self._recent.capacity}

    def train(self, run: Run) -> None:
        self.method.restart(run.seed_for(self.stage, "teacher"))
        self.by_step.assign(tf.zeros_like(self.by_step))
        run.track(f"{self.stage} advice", self.method.variables | {"by_step": self.by_step})
        super().train(run)

    def share_tag(self, expert: Expert) -> str:
        """The metric of the share of steps in which an expert was in control."""
        return f"{self.stage}/share/{expert.name}"

    def collect(self, run: Run, clock: Clock) -> Tally:
        random = self._reporting.random.mean_return
        student, advised = (
            np.append(random, run.history(tag)[1])[-1] - random
            for tag in (self.curve_tag, f"{self.stage}/training_return")
        )
        experts = self.expert_returns - random
        self.method.prepare(Standing(clock.steps, self.progress(clock), student, advised, experts))
        before, tally = self.by_step.numpy(), super().collect(run, clock)
        counts = (self.by_step.numpy() - before).sum(axis=0)
        for expert, count in zip(self._experts, counts[1:], strict=True):
            run.log(self.share_tag(expert), self.position(clock), count / max(counts.sum(), 1))
        return tally

    def _for_replay(self, played: Trajectory) -> Trajectory:
        student = played.policy_state.student
        memory = state_of(self.learner.collect_policy, self._team.collect_policy, student)
        return for_replay(played._replace(policy_state=memory))._replace(extras=played.extras)

    def _store(self, run: Run, trajectory: Trajectory) -> None:
        trajectory = tf.nest.map_structure(np.asarray, trajectory)
        for table in (self.experience, self._recent):
            table.add(run, trajectory)
        counts, played, record = self.by_step.numpy(), trajectory.played, trajectory.extras
        np.add.at(
            counts, (record.steps[played].clip(max=len(counts) - 1), record.source[played]), 1
        )
        self.by_step.assign(counts)

    def _sample(self, run: Run, seed: np.ndarray) -> Trajectory:
        """Each agent imitates, of the experts that advise it, the one with the most weight."""
        sample = self.experience.sample(run)
        weights = self.method.imitation(sample, self._recent.sample(run), seed)
        weights = weights[..., None] * sample.extras.answered
        item, slot, agent = np.indices(sample.active.shape, sparse=True)
        advice = sample.extras.action[item, slot, weights.argmax(axis=2), agent]
        return with_advice(self.learner, sample._replace(extras=()), advice, weights.max(axis=2))
