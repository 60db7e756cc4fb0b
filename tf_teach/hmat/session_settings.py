"""The settings of a teaching session."""

from __future__ import annotations

import dataclasses

import gin

from tf_teach.agents.loop import Budget
from tf_teach.config import checks
from tf_teach.errors import ConfigError


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Session:
    """A teaching session takes fresh students through `cycles` of the four phases.

    Attributes:
        cycles: Its length.
        advised_episodes: Episodes a cycle in which advice may be given.
        exploring_episodes: How many of those have exploration noise on unadvised goals.
        evaluation_episodes: Unadvised, noise-free episodes a cycle. Students learn from them too.
        random_cycles: Cycles at the start in which novices' own goals are random.
        final_rate: The students' learning rates fall linearly to this fraction.
        frozen_knowledge: Teachers advise from what they knew at the start of the session, so an
            agent that learns a new skill can still teach its old one.
        lead_by_example: An agent that advises, and is not advised, follows and imitates what it
            teaches.
        temporary_updates: Updates of the temporary policies, for rewards that need them.
        temporary_batch_size: Their batch size.
        advice_cost: Taken from the teacher's reward for each piece of advice.
        return_steps: Decisions summed before the teacher bootstraps, for rewards that need no
            temporary update.
        report_every: Cycles between points of the learning curve. By default 1, but a Python
            environment's evaluation is rationed.
        report_starts: The fixed starts that each point plays, unadvised. By default 100, likewise.
        report_seed: Decides those starts; by default, the run's seed does.
        steps: Its length in steps, in place of `cycles`.
        unroll_steps: The most decisions that a cycle plays of each episode. A longer advised
            episode carries on in the next cycle, and the session lasts for as many episodes as
            `cycles` would hold. None plays whole episodes, however long.
    """

    cycles: int = 200
    advised_episodes: int = 3
    exploring_episodes: int = 1
    evaluation_episodes: int = 0
    random_cycles: int = 5
    final_rate: float = 1.0
    frozen_knowledge: bool = True
    lead_by_example: bool = True
    temporary_updates: int = 50
    temporary_batch_size: int = 10
    advice_cost: float = 0.0
    return_steps: int = 3
    report_every: int | None = None
    report_starts: int | None = None
    report_seed: int | str | None = None
    steps: int | None = None
    unroll_steps: int | None = 100

    def __post_init__(self) -> None:
        Budget.of(self, self.cycles, self.steps, unit="cycles")
        checks.fields(self, checks.optional(checks.count), "unroll_steps")
        checks.fields(self, checks.count, "advised_episodes", "return_steps")
        checks.fields(self, checks.count, "temporary_updates", "temporary_batch_size")
        checks.fields(self, checks.optional(checks.count), "report_every", "report_starts")
        checks.fields(self, checks.whole, "exploring_episodes", "evaluation_episodes")
        checks.fields(self, checks.whole, "random_cycles")
        checks.fields(self, checks.fraction, "final_rate")
        checks.fields(self, checks.flag, "frozen_knowledge", "lead_by_example")
        checks.fields(self, checks.non_negative, "advice_cost")
        if self.exploring_episodes > self.advised_episodes:
            raise ConfigError("Session.exploring_episodes can't exceed Session.advised_episodes.")

    @property
    def budget(self) -> Budget:
        return Budget(self.cycles * (self.advised_episodes + self.evaluation_episodes), self.steps)
