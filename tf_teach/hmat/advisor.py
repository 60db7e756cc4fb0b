"""The interface that fixed rules, learned teachers and exported advisors share."""

from __future__ import annotations

import abc
from typing import NamedTuple

import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.config import checks
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.hmat.consultation import Consultation


class Advice(NamedTuple):
    """When, [B, K] bool, and what, [B, K, G] in [-1, 1]."""

    advise: tf.Tensor
    goal: tf.Tensor


class Advisor(abc.ABC):
    """Decides, for each teacher-student pair, whether to advise and which goal.

    Attributes:
        budget: The most pieces of advice in a teaching session; None for no limit.
        imitation: Scales how strongly students imitate this advisor.
        session_state: Variables that are checkpointed, and zeroed for each teaching session.
    """

    def __init__(self, budget: int | None = None, imitation: float = 1.0) -> None:
        if budget is not None:
            checks.whole(self, budget=budget)
        checks.non_negative(self, imitation=imitation)
        self.budget, self.imitation = budget, imitation
        self.session_state: list[tf.Variable] = []

    def build(self, team: AdvisingTeam) -> None:  # noqa: B027
        """Creates whatever depends on the team's sizes."""

    @abc.abstractmethod
    def advise(self, view: Consultation, uniform: tf.Tensor) -> Advice:
        """Runs in a compiled graph. `uniform` is [B, K, 2 + G] draws in [0, 1), for its use."""

    def after_episodes(self, episodes: Trajectory) -> None:  # noqa: B027
        """Runs in the same graph after each batch of advised episodes, to update its state."""
