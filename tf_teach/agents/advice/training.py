"""One arm of `teach` with experts: a team that learns with the teacher, or with a control."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environments.interface import BatchedEnvironment
from tf_teach.agents import figures
from tf_teach.agents.advice.experts import Alone, Expert, load_experts
from tf_teach.agents.advice.method import Method
from tf_teach.agents.advice.trainer import AdvisedTrainer
from tf_teach.agents.curve_trainer import CurveTrainer
from tf_teach.agents.loop import Budget
from tf_teach.agents.trainer import Schedule
from tf_teach.agents.training import Training
from tf_teach.policies.evaluation import Scores
from tf_teach.runs.run import Run


class AdvisedTraining(Training):
    """With no method, it is plain training.

    Attributes:
        experts: They are loaded once, and the controls share them.
    """

    experts: Sequence[Expert] = ()

    def __init__(
        self,
        environment: BatchedEnvironment,
        experts: Any,
        method: Method | None,
        **settings: Any,
    ) -> None:
        """`experts` lists what users may name, or `Expert`s. `settings` are `Training`'s."""
        self._given, self.method = experts, method
        super().__init__(environment, **settings)

    def train_with(self, run: Run, scores: Mapping[str, Scores]) -> None:
        """Trains, given what `meet_experts` found."""
        if isinstance(self.trainer, AdvisedTrainer):
            self.trainer.expert_returns = np.array([x.mean_return for x in scores.values()])
        self.train(run)

    def meet_experts(self, run: Run) -> dict[str, Scores]:
        """Scores each on the curve's starts. A faulty one fails here, before any training."""
        scores = {}
        for expert in self.experts:
            if expert.clone:
                expert.clone.fit(run.seed_for("clone", expert.name))
            evaluator = self.reporting.like_the_curve(Alone(expert))
            scores[expert.name] = evaluator(figures.starts_seed(run, self.trainer.seed))
        return scores

    def _new_trainer(self, name: str, schedule: Schedule, budget: Budget) -> CurveTrainer:
        if self.method is None:
            return super()._new_trainer(name, schedule, budget)
        self.experts = load_experts(self._given, self.team)
        arguments = name, self.team, schedule, budget, self.reporting
        return AdvisedTrainer(*arguments, self.experts, self.method)
