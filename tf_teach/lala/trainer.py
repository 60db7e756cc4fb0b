"""The training loop as LALA uses it: curves and losses are logged at points that spread out."""

from __future__ import annotations

import bisect
import math

import numpy as np
import tensorflow as tf

from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.lala.evaluation import figures_of, score
from tf_teach.lala.learner import AdvisedLearner
from tf_teach.policies.evaluation import Evaluator, Scores
from tf_teach.runs.run import Run


class LalaTrainer(Trainer):
    """The points' cycle numbers grow geometrically, so that early and late learning both show."""

    def __init__(
        self,
        learner: AdvisedLearner,
        schedule: Schedule,
        budget: Budget,
        evaluator: Evaluator,
        spacing: float,
    ) -> None:
        super().__init__("training", learner.team.task, learner, schedule, budget, table="windows")
        self.evaluator, self._spacing, self._points = evaluator, spacing, [1]

    def update(self, run: Run, before: Clock, after: Clock) -> None:
        seed = run.seed_for("updates", before.iteration)
        self._metrics = self.learner.update(self.experience.sample(run), seed, self._rate(before))
        run.check_finite({name.removeprefix("loss/"): x for name, x in self._metrics.items()})

    def evaluation_due(self, clock: Clock) -> bool:
        while (last := self._points[-1]) < clock.iteration:
            self._points.append(last + max(1, math.floor(last * self._spacing)))
        return self._points[bisect.bisect_left(self._points, clock.iteration)] == clock.iteration

    def evaluate(self, run: Run, clock: Clock) -> Scores:
        scores = score(self.evaluator, run.seed_for("curve"))
        for tag, value in self._metrics.items():
            run.log(tag, self.position(clock), value)
        for name, value in figures_of(scores, self.environment.spec).items():
            self.log_point(run, f"curve/{name}", clock, value)
        return scores

    def _play_seed(self, run: Run, number: int) -> np.ndarray:
        return run.seed_for("episodes", number)

    def _split(self, seed: tf.Tensor) -> list[tf.Tensor]:
        return tf.unstack(tf.random.split(seed, alg="philox"))
