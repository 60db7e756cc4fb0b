"""The one training loop: collect, update and evaluate, until a budget is spent."""

from __future__ import annotations

import abc
import math
from typing import NamedTuple

import numpy as np

from environments.interface import BatchedEnvironment
from tf_teach.agents.collector import Collector, Tally
from tf_teach.agents.learner import Losses
from tf_teach.config import bindings, checks
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.run import Run

MOST_POINTS = 20
"""Of a learning curve, where episodes are long or slow. Each point plays many whole episodes."""
CURVE_SHARE = 0.15
"""Of the steps that it learns from, the most that a rationed learning curve plays."""


class Budget(NamedTuple):
    """An amount of play: `steps` of the task if that is set, and otherwise `episodes`."""

    episodes: float
    steps: int | None = None

    @classmethod
    def of(cls, owner: object, episodes: int, steps: int | None, unit: str = "episodes") -> Budget:
        """From a constructor's parameters, checked. `unit` is its name for the first."""
        checks.count(owner, **{unit: episodes})
        if steps is not None:
            checks.count(owner, steps=steps)
            bindings.superseded(owner, unit, by="steps")
        return cls(episodes, steps)

    def in_steps(self, environment: BatchedEnvironment) -> float:
        """Exact for a budget in steps, and otherwise an estimate."""
        return self.steps or self.episodes * environment.typical_steps * environment.horizon


class Clock(NamedTuple):
    """How far a loop has come. Counts that a format 1 checkpoint lacks are NaN.

    Attributes:
        session: Counts from 0. Each session spends the budget once.
        iteration: Those done in this session.
        episodes: Those that have ended in this session.
        steps: Those played in this session.
        evaluated_at: The budget spent when the last point of the learning curve was taken.
        all_iterations: Over all sessions, as are the rest.
        all_episodes: That training has played.
        all_steps: That training has played.
        evaluation_steps: That the learning curves have played.
        evaluation_episodes: Likewise.
    """

    session: int = 0
    iteration: int = 0
    episodes: float = 0
    steps: float = 0
    evaluated_at: float = 0
    all_iterations: int = 0
    all_episodes: float = 0
    all_steps: float = 0
    evaluation_steps: float = 0
    evaluation_episodes: float = 0

    def after(self, tally: Tally) -> Clock:
        episodes, steps = float(tally.episodes), float(tally.steps)  # float32 stops at 2^24.
        return self._replace(
            iteration=self.iteration + 1,
            episodes=self.episodes + episodes,
            steps=self.steps + steps,
            all_iterations=self.all_iterations + 1,
            all_episodes=self.all_episodes + episodes,
            all_steps=self.all_steps + steps,
        )

    def next_session(self) -> Clock:
        return Clock(self.session + 1, 0, 0, 0, 0, *self[5:])


class Loop(abc.ABC):
    """A subclass says what each part of an iteration does. The run checkpoints between iterations.

    Attributes:
        stage: Names it in checkpoints.
        collector: Its source of experience.
        budget: Of one session.
        sessions: How many there are.
        episodes_per_iteration: What an iteration plays, if episodes are played whole.
        rationed_points: If set, the curve has at most this many points after its first, evenly
            spread, and skips those that would take it past `CURVE_SHARE`.
    """

    rationed_points: int | None = None

    def __init__(
        self,
        stage: str,
        collector: Collector,
        budget: Budget,
        sessions: int = 1,
        extra_episodes: int = 0,
    ) -> None:
        """`extra_episodes` are those that an iteration plays beside the collector's."""
        self.stage, self.collector, self.sessions = stage, collector, sessions
        self.episodes_per_iteration = each = collector.copies + extra_episodes
        whole_iterations = each * math.ceil(budget.episodes / each)
        self.budget = budget if collector.continues else budget._replace(episodes=whole_iterations)

    def start(self, run: Run, clock: Clock) -> None:  # noqa: B027
        """Begins a session."""

    @abc.abstractmethod
    def collect(self, run: Run, clock: Clock) -> Tally:
        """Plays one unroll into replay."""

    @abc.abstractmethod
    def update(self, run: Run, before: Clock, after: Clock) -> None:
        """Learns. The clocks are from before and after the iteration's collecting."""

    def evaluation_due(self, clock: Clock) -> bool:
        """Whether the learning curve gets a point. It always gets one at a session's end."""
        return False

    def evaluate(self, run: Run, clock: Clock) -> Scores | None:
        """Logs a point of the learning curve, if the loop has one."""
        return None

    def run(self, run: Run, label: str | None = None) -> None:
        """Does the iterations that remain."""

        def done() -> float:
            clock = self.clock(run)
            return (clock.session + min(self.progress(clock), 1)) / self.sessions

        for _ in run.iterations(self.stage, done, label):
            run.clocks[self.stage] = self.iterate(run, self.clock(run))

    def iterate(self, run: Run, clock: Clock) -> Clock:
        if self.progress(clock) >= 1:
            clock = clock.next_session()
        if clock.iteration == 0:
            self.start(run, clock)
            clock = self._evaluate_if_due(run, clock)
        self.collector.prepare(run.seed_for("starts", *clock[:2]), fresh=clock.iteration == 0)
        after = clock.after(self.collect(run, clock))
        self.update(run, clock, after)
        return self._evaluate_if_due(run, after)

    def clock(self, run: Run) -> Clock:
        if self.stage in run.clocks:
            return Clock(*run.clocks[self.stage])
        if not (done := run.iterations_done(self.stage)):
            return Clock()
        # Format 1 counted iterations alone, each of a fixed number of whole episodes.
        each = self.episodes_per_iteration
        session, last = divmod(done - 1, int(self.budget.episodes) // each)
        return Clock(
            session, last + 1, (last + 1) * each, np.nan, 0, done, done * each, *[np.nan] * 3
        )

    def progress(self, clock: Clock, budget: Budget | None = None) -> float:
        """The share of the session's budget, or of another, that has been spent."""
        budget = budget or self.budget
        total = budget.episodes if budget.steps is None else budget.steps
        return self._spent(clock, budget) / total if total else 1.0

    @property
    def unit(self) -> str:
        """What `position` counts."""
        return "steps" if self.collector.continues or self.budget.steps else "episodes"

    def position(self, clock: Clock) -> int:
        """The x axis of the session's metrics."""
        return int(getattr(clock, self.unit))

    def log_point(self, run: Run, tag: str, clock: Clock, value: float) -> None:
        """Logs a point of a learning curve."""
        run.log(tag, self.position(clock), value, counts=(clock.episodes, clock.steps))

    def _spent(self, clock: Clock, budget: Budget) -> float:
        if budget.steps is not None:
            return clock.steps
        if not self.collector.continues:
            return clock.episodes
        # Episodes in progress count too, for at least the share of their longest length played.
        environment = self.collector.environment
        return max(clock.episodes, clock.steps / environment.spec.max_steps / environment.horizon)

    def _evaluate_if_due(self, run: Run, clock: Clock) -> Clock:
        spent, progress = self._spent(clock, self.budget), self.progress(clock)
        due = self.evaluation_due(clock)
        if self.rationed_points:
            due = not spent or clock.evaluation_steps <= CURVE_SHARE * clock.all_steps
        if spent and (self.rationed_points or self.collector.continues):
            share_since = progress * (1 - clock.evaluated_at / spent)
            due &= share_since >= 1 / (self.rationed_points or MOST_POINTS)
        scores = self.evaluate(run, clock) if due or progress >= 1 else None
        if scores is None:
            return clock
        return clock._replace(
            evaluated_at=spent,
            evaluation_steps=clock.evaluation_steps + scores.steps,
            evaluation_episodes=clock.evaluation_episodes + len(scores.lengths),
        )


def log_losses(run: Run, prefix: str, position: int, losses: Losses) -> None:
    """Logs an update's losses, and stops the run if one is not finite."""
    run.check_finite({f"{prefix} {name}": loss for name, loss in losses.items()})
    for name, loss in losses.items():
        run.log(f"{prefix}/{name}", position, loss)
