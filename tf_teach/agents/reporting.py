"""How an experiment scores its team: for the learning curve, at random, and at its best."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from tf_teach.agents import figures
from tf_teach.agents.loop import CURVE_SHARE, MOST_POINTS, Budget, Clock
from tf_teach.agents.team import Team
from tf_teach.agents.teammates import TEAM
from tf_teach.policies.evaluation import Evaluator, Scores
from tf_teach.policies.exploration import UniformPolicy
from tf_teach.policies.policy import Policy
from tf_teach.policies.team import team_of
from tf_teach.runs.run import Run, assign

_STARTS, _FINAL_STARTS, _FEWEST_STARTS = 100, 1000, 8
_COMPILED_STEPS = 1e5, 1e6  # What a point and the final score may play of a compiled task.
_OPPOSED_GAIN = 0.1
_FINAL_SHARE = 0.03
"""Of the steps that it learns from, what a Python environment plays for the final score."""


class Reporting:
    """A Python environment is slow, so by default its evaluations are rationed.

    Attributes:
        points: The most points that a rationed curve has after its first; None if it isn't one.
        evaluator: Plays the curve's starts.
        random: What the learners score by acting at random. `start` sets it.
        best: None if the last team is the one to export.
    """

    random: Scores
    _beside = ""

    def __init__(
        self,
        team: Team,
        budget: Budget,
        starts: int | None,
        keep_best: bool,
        max_batch_size: int | None = None,
    ) -> None:
        """`budget` is one curve's. Given `starts` are all played, whatever they cost."""
        self._environment = environment = team.environment
        self._starts, self._max_batch_size = starts, max_batch_size
        self.points, self._point_steps, self._final_steps = None, *_COMPILED_STEPS
        if not environment.compilable:
            steps, length = budget.in_steps(environment), Budget(1).in_steps(environment)
            affordable = int(CURVE_SHARE * steps / (length * (starts or _FEWEST_STARTS)))
            self.points = int(np.clip(affordable - 1, 1, MOST_POINTS))
            self._point_steps = CURVE_SHARE * steps / (self.points + 1)
            self._final_steps = _FINAL_SHARE * steps
        self.evaluator = self.like_the_curve(team.policy)
        uniform, agents = UniformPolicy(environment.spec), range(environment.spec.num_agents)
        at_random = team_of([uniform if i in team.learners else team.policy for i in agents])
        self._at_random = self.like_the_curve(at_random)
        self.best = BestPolicy(team.learner.policy) if keep_best else None

    def like_the_curve(
        self, policy: Policy, environment: BatchedEnvironment | None = None
    ) -> Evaluator:
        """Plays as much as a point of the curve does."""
        environment = environment or self._environment
        return self._evaluator(environment, policy, self._starts, _STARTS, self._point_steps)

    def final_evaluator(self, policy: Policy, episodes: int | None) -> Evaluator:
        """For a more exact final score."""
        return self._evaluator(
            self._environment, policy, episodes, _FINAL_STARTS, self._final_steps
        )

    def start(self, run: Run, seed: np.ndarray) -> None:
        """Scores random actions, on the starts that the seed decides."""
        self.random = self._at_random(seed)
        self._beside = f", random {self.random.mean_return:.4g}"

    def note(self, run: Run, scores: Scores, clock: Clock, candidate: bool = True) -> None:
        """Shows a point of the curve on the progress bar. A `candidate` may be exported."""
        if self.best and candidate:
            self.best.offer(scores, clock)
        run.status = f"mean return {scores.mean_return:.4g}{self._beside}"

    def exported_weights(self) -> contextlib.AbstractContextManager:
        """Inside it, the team is the one to export."""
        return self.best.loaded() if self.best else contextlib.nullcontext()

    def cost(self, clock: Clock, points: int, *others: Scores) -> tuple[float, float]:
        """The episodes and steps of a curve of so many `points`, of `random`, and of `others`."""
        # A format 1 checkpoint has no such count, but each of its points played every start.
        episodes = np.nan_to_num(clock.evaluation_episodes, nan=points * self.evaluator.episodes)
        played = [self.random, *others]
        return (
            episodes + sum(len(x.lengths) for x in played),
            clock.evaluation_steps + sum(x.steps for x in played),
        )

    def summary(self, final: Scores) -> dict[str, Any]:
        """The entries that every summary has, given the exported team's scores."""
        return {
            "random_policy": figures.returns_of(self.random),
            "better_than_random": figures.is_better(final, self.random),
        } | (self.best.summary() if self.best else {})

    def _evaluator(
        self,
        environment: BatchedEnvironment,
        policy: Policy,
        episodes: int | None,
        usual: int,
        most_steps: float,
    ) -> Evaluator:
        """Plays `episodes`; if None, as many of the `usual` number as fit in `most_steps`."""
        fitting = most_steps // Budget(1).in_steps(environment)
        if episodes or environment.compilable:
            episodes = episodes or int(np.clip(fitting, _FEWEST_STARTS, usual))
            return Evaluator(environment, policy, episodes, self._max_batch_size)
        # Small batches keep to the ration even if a better team's episodes last much longer.
        size = int(np.clip(fitting // 4, 1, _FEWEST_STARTS))
        return Evaluator(environment, policy, usual, size, most_steps)


class BestPolicy:
    """The weights that a policy had at its best point. Other runs read them as this run's team."""

    def __init__(self, policy: Policy) -> None:
        self._live = policy.variables
        self._weights = {name: tf.Variable(x.numpy()) for name, x in self._live.items()}
        # Its episodes and steps, and then each agent's return.
        self._point = tf.Variable(np.zeros(2 + policy.spec.num_agents))

    def track(self, run: Run, stage: str, group: str = TEAM) -> None:
        """Starts afresh, or from the checkpoint, where the weights are the named `group`."""
        self._point.assign(np.full(self._point.shape, -np.inf))
        run.track(group, self._weights)
        run.track(f"best of {stage}", [self._point], finite=False)

    def offer(self, scores: Scores, clock: Clock) -> None:
        """Keeps the present weights, unless earlier ones scored more.

        An agent that has learned to beat an opponent may lower their mean. That is no setback.
        """
        returns = scores.returns.mean(axis=0, dtype=float)
        change = returns - self._point.numpy()[2:]
        if change[change > 0].sum() >= -_OPPOSED_GAIN * change[change < 0].sum():
            self._point.assign([clock.episodes, clock.steps, *returns])
            for name, variable in self._weights.items():
                variable.assign(self._live[name])

    @contextlib.contextmanager
    def loaded(self) -> Iterator[None]:
        """The last weights come back afterwards, so that a longer budget goes on from them."""
        last = {name: variable.numpy() for name, variable in self._live.items()}
        assign(self._live, {name: x.numpy() for name, x in self._weights.items()})
        try:
            yield
        finally:
            assign(self._live, last)

    def summary(self) -> dict[str, Any]:
        episodes, steps = self._point.numpy()[:2]
        return {"best_at": {"episodes": int(episodes), "steps": int(steps)}}
