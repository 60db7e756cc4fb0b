"""The training loop as LALA uses it: curves and losses are logged at points that spread out."""

from __future__ import annotations

import bisect
import math

import numpy as np
import tensorflow as tf

from tf_teach.agents.learner import Losses
from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.reporting import Reporting
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.lala.evaluation import figures_of, score
from tf_teach.lala.learner import AdvisedLearner
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.run import Run

_SPACING = 0.15


class LalaTrainer(Trainer):
    """The points' cycle numbers grow geometrically, so that early and late learning both show."""

    def __init__(
        self,
        learner: AdvisedLearner,
        schedule: Schedule,
        budget: Budget,
        reporting: Reporting,
        spacing: float | None,
    ) -> None:
        super().__init__("training", learner.team.task, learner, schedule, budget, table="windows")
        self._reporting, self._points = reporting, [1]
        self._spacing = _SPACING if spacing is None else spacing
        self.rationed_points = reporting.points if spacing is None else None
        self._metrics: Losses = {}

    def evaluation_due(self, clock: Clock) -> bool:
        while (last := self._points[-1]) < clock.iteration:
            self._points.append(last + max(1, math.floor(last * self._spacing)))
        return self._points[bisect.bisect_left(self._points, clock.iteration)] == clock.iteration

    def evaluate(self, run: Run, clock: Clock) -> Scores:
        scores = score(self._reporting.evaluator, run.seed_for("curve"))
        for tag, value in self._metrics.items():
            run.log(tag, self.position(clock), value)
        self._metrics = {}
        for name, value in figures_of(scores, self.environment.spec).items():
            self.log_point(run, f"curve/{name}", clock, value)
        self._reporting.note(run, scores, clock)
        return scores

    def _record_losses(self, run: Run, clock: Clock, losses: Losses) -> None:
        run.check_finite({name.removeprefix("loss/"): x for name, x in losses.items()})
        self._metrics = losses or self._metrics

    def _play_seed(self, run: Run, number: int) -> np.ndarray:
        return run.seed_for("episodes", number)

    def _update_seed(self, run: Run, iteration: int) -> np.ndarray:
        return run.seed_for("updates", iteration)

    def _split(self, seed: tf.Tensor) -> list[tf.Tensor]:
        return tf.unstack(tf.random.split(seed, alg="philox"))
