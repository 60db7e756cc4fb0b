"""A LALA run: collect episodes, update from replay, evaluate, export."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import gin

from environments.interface import BatchedEnvironment, TeamSpec
from tf_teach.agents import catalog, figures
from tf_teach.agents.discrete import DiscreteLearner
from tf_teach.agents.learner import LearnerBuilder, check_builder
from tf_teach.agents.loop import Budget
from tf_teach.agents.reporting import Reporting
from tf_teach.agents.team import Team
from tf_teach.agents.teammates import TEAM, Teammate
from tf_teach.agents.trainer import Schedule
from tf_teach.config import bindings, checks
from tf_teach.errors import ConfigError
from tf_teach.lala import pictures
from tf_teach.lala.advising import Advising
from tf_teach.lala.conflicts import ConflictRule, Conflicts
from tf_teach.lala.evaluation import BATCH_SIZE, figures_of, score, shortcut_is_sound
from tf_teach.lala.export import export_advisor
from tf_teach.lala.learner import AdvisedLearner
from tf_teach.lala.trainer import LalaTrainer
from tf_teach.policies.animation import save_episodes
from tf_teach.policies.evaluation import record
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.runs.run import Run

TARGET_SUCCESS = 0.9
_ANIMATED_EPISODES = 3
_MOST_AGENTS_ALWAYS_SCORED_SEPARATELY = 12  # Each agent's working alone costs N times as much.


@gin.configurable
class Lala(Experiment):
    """Trains a team on any task with discrete actions, in cycles of playing and updating.

    Args:
        environment: The task.
        advising: Builds the advisor and discriminators, or None for the No-Advice control.
        conflict_rule: Which two actions conflict; equal ones if None.
        episodes: The training budget, rounded down to whole cycles.
        episodes_per_cycle: Played at once, with exploration, before each block of updates. By
            default updates keep pace with the steps, as `Schedule.round_episodes` describes.
        updates_per_cycle: Updates in a block. By default the learner says, as for the next three.
        batch_size: Windows in an update.
        window: Consecutive steps in a window, and so in the decision graph.
        replay_windows: The replay's capacity.
        final_rate: Learning rates fall linearly to this fraction of their first values.
        curve_episodes: Evaluation episodes for each point of the learning curves. By default 100,
            but a Python environment's evaluation is rationed.
        curve_spacing: The next point comes after this fraction more training. By default 0.15,
            likewise.
        final_episodes: Evaluation episodes for the summary. By default 1,000, likewise.
        learner: Builds a `DiscreteLearner`; a `QTeam` if None.
        teammates: One per agent; all novices if None.
        steps: The budget in steps, in place of `episodes`.
        replay_steps: The replay's capacity in steps, in place of `replay_windows`.
        unroll_steps: The most steps that a cycle plays of each episode. Longer ones carry on in
            the next cycle. None plays whole episodes, however long.
        keep_best: Exports and scores the team at its best point. False takes the last.
    """

    def __init__(
        self,
        environment: BatchedEnvironment | None = None,
        advising: Callable[[TeamSpec, Conflicts], Advising] | None = Advising,
        conflict_rule: ConflictRule | None = None,
        episodes: int = 10_000,
        episodes_per_cycle: int | None = None,
        updates_per_cycle: int | None = None,
        batch_size: int | None = None,
        window: int | None = None,
        replay_windows: int | None = None,
        final_rate: float = 0.1,
        curve_episodes: int | None = None,
        curve_spacing: float | None = None,
        final_episodes: int | None = None,
        learner: LearnerBuilder | None = None,
        teammates: Sequence[Teammate] | None = None,
        steps: int | None = None,
        replay_steps: int | None = None,
        unroll_steps: int | None = 100,
        keep_best: bool = True,
    ) -> None:
        checks.instance(self, BatchedEnvironment, environment=environment)
        assert environment
        checks.optional(checks.count)(
            self,
            episodes_per_cycle=episodes_per_cycle,
            updates_per_cycle=updates_per_cycle,
            batch_size=batch_size,
            window=window,
            replay_windows=replay_windows,
            replay_steps=replay_steps,
            unroll_steps=unroll_steps,
            curve_episodes=curve_episodes,
            final_episodes=final_episodes,
        )
        checks.fraction(self, final_rate=final_rate)
        checks.optional(checks.non_negative)(self, curve_spacing=curve_spacing)
        checks.flag(self, keep_best=keep_best)
        budget, spec = Budget.of(self, episodes, steps), environment.spec
        self.budget = "episodes" if steps is None else "steps"
        warm_up = 0 if episodes_per_cycle else None
        schedule = Schedule(episodes_per_cycle, warm_up, 0.0, final_rate, None, unroll_steps)
        if steps is None and episodes < (episodes_per_cycle or 1):
            raise ConfigError("Lala.episodes must be at least Lala.episodes_per_cycle.")
        budget = budget._replace(episodes=episodes - episodes % (episodes_per_cycle or 1))
        if replay_steps is not None:
            bindings.superseded(self, "replay_windows", by="replay_steps")
        check_builder(self, learner=(build := learner or catalog.DefaultDiscreteLearner))
        self.team = Team(self, environment, build, catalog.with_shorthand(self, spec, teammates))
        agents = self.team.learner
        checks.instance(self, DiscreteLearner, learner=agents)
        assert isinstance(agents, DiscreteLearner)
        conflicts = Conflicts(conflict_rule, spec.action_size)
        self.advising = advising(spec, conflicts) if advising else None
        sampling = agents.sampling_with(
            updates=updates_per_cycle,
            batch_size=batch_size,
            window=window,
            replay_steps=replay_steps,
            replay_windows=None if replay_steps else replay_windows,
        )
        self.learner = AdvisedLearner(self.team, self.advising, conflicts, sampling)
        self.reporting = Reporting(self.team, budget, curve_episodes, keep_best, BATCH_SIZE)
        self.trainer = LalaTrainer(self.learner, schedule, budget, self.reporting, curve_spacing)
        self._final_evaluators = [
            self.reporting.final_evaluator(policy, final_episodes)
            for policy in (self.team.policy.decentralized(), self.team.policy)
        ]

    def tables(self) -> dict[str, int]:
        return self.team.tables() | self.trainer.tables()

    def collection(self) -> Collection:
        return self.trainer.collection

    def close(self) -> None:
        self.team.close()

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        summary, task = self.summarize(run), self.team.task
        with self.reporting.exported_weights():
            self.team.save(run, self.learner.usual_mask)
            if task.drawable:
                seed = run.seed_for("animation")
                played = record(task, self.team.policy, seed, _ANIMATED_EPISODES)
                save_episodes(run.root_dir / "episodes.gif", task, played, seconds_per_frame=0.3)
                summary["simulator_episodes"] += _ANIMATED_EPISODES
        if self.advising:
            directory = run.root_dir / "export" / "advisor"
            export_advisor(self.advising.advisor, directory, self.advising.causal)
        pictures.save_plots(run, self.trainer.unit)
        return summary

    def train(self, run: Run) -> None:
        """Trains from fresh weights or the run's checkpoint. Another call compiles nothing."""
        self.team.pretrain(run)
        self.learner.restart(run.seed_for("weights"))
        self.reporting.start(run, run.seed_for("curve"))
        if self.reporting.best:
            self.reporting.best.track(run, self.trainer.stage)
        else:
            run.track(TEAM, self.team.learner.policy.variables)
        self.trainer.train(run)

    def summarize(self, run: Run) -> dict[str, Any]:
        """The trained team's figures, on episodes that neither training nor the curves drew."""
        task, trainer, pretraining = self.team.task, self.trainer, self.team.pretraining_cost
        large = task.spec.num_agents > _MOST_AGENTS_ALWAYS_SCORED_SEPARATELY
        together = large and shortcut_is_sound(self.team.policy, trainer.experience.sample(run))
        with self.reporting.exported_weights():
            scores = score(self._final_evaluators[together], run.seed_for("final evaluation"))
        found = figures_of(scores, task.spec)
        summary: dict[str, Any] = {"mean_steps": found["steps"]}
        summary |= figures.returns_of(scores)
        summary["lowest_return"] = found["lowest_return"]
        if "success" in found:
            reached = run.counts("curve/success")[0][
                run.history("curve/success")[1] >= TARGET_SUCCESS
            ]
            first = int(reached[0]) if len(reached) else None
            summary = {"success_rate": found["success"], **summary, "episodes_to_target": first}
        clock = trainer.clock(run)
        episodes, steps = self.reporting.cost(clock, len(run.history("curve/steps")[0]), scores)
        return summary | {
            **self.reporting.summary(scores),
            "episodes": int(clock.episodes),
            "simulator_episodes": int(clock.episodes + pretraining.episodes + episodes),
            "steps": figures.step_counts(clock.steps, steps, pretraining.steps),
        }
