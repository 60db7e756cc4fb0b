"""A LALA run: collect episodes, update from replay, evaluate, export."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from tf_teach.agents import q_bottleneck  # noqa: F401  Registers it with gin.
from tf_teach.agents.q_export import export_team
from tf_teach.agents.q_team import QTeam
from tf_teach.agents.q_windows import Windows
from tf_teach.compute import replicas
from tf_teach.compute.compiled import Compiled
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.lala import pictures
from tf_teach.lala.advising import Advising, Metrics
from tf_teach.lala.conflicts import ConflictRule, Conflicts
from tf_teach.lala.evaluation import Evaluator, views_agree
from tf_teach.lala.export import export_advisor
from tf_teach.replay.interface import Table
from tf_teach.runs.experiment import Collection, Experiment, Turn
from tf_teach.runs.run import Run

TABLE = "windows"
TARGET_SUCCESS = 0.9
_ANIMATED_EPISODES = 3
_MOST_AGENTS_ALWAYS_SCORED_SEPARATELY = 12  # Each agent's working alone costs N times as much.


@gin.configurable
class Lala(Experiment):
    """Trains a `QTeam` on any task with discrete actions, in cycles of playing and updating.

    Args:
        environment: The task.
        advising: Builds the advisor and discriminators, or None for the No-Advice control.
        conflict_rule: Which two actions conflict; equal ones if None.
        episodes: The training budget, rounded down to whole cycles.
        episodes_per_cycle: Played at once, with exploration.
        updates_per_cycle: Updates after each batch of episodes.
        batch_size: Windows in an update.
        window: Consecutive steps in a window, and so in the decision graph.
        replay_windows: The replay's capacity. Keep it small: teammates change quickly.
        final_rate: Learning rates fall linearly to this fraction of their first values.
        curve_episodes: Evaluation episodes for each point of the learning curves.
        curve_spacing: The next point comes after this fraction more training episodes.
        final_episodes: Evaluation episodes for the summary.
    """

    def __init__(
        self,
        environment: BatchedEnvironment | None = None,
        advising: Callable[[QTeam, Conflicts], Advising] | None = Advising,
        conflict_rule: ConflictRule | None = None,
        episodes: int = 10_000,
        episodes_per_cycle: int = 8,
        updates_per_cycle: int = 8,
        batch_size: int = 8,
        window: int = 3,
        replay_windows: int = 500,
        final_rate: float = 0.1,
        curve_episodes: int = 100,
        curve_spacing: float = 0.15,
        final_episodes: int = 1000,
    ) -> None:
        checks.instance(self, BatchedEnvironment, environment=environment)
        assert environment
        checks.count(
            self,
            episodes=episodes,
            episodes_per_cycle=episodes_per_cycle,
            updates_per_cycle=updates_per_cycle,
            batch_size=batch_size,
            window=window,
            replay_windows=replay_windows,
            curve_episodes=curve_episodes,
            final_episodes=final_episodes,
        )
        checks.fraction(self, final_rate=final_rate)
        checks.non_negative(self, curve_spacing=curve_spacing)
        if episodes < episodes_per_cycle:
            raise ConfigError("Lala.episodes must be at least Lala.episodes_per_cycle.")
        self.environment = environment
        self.team = QTeam(environment.spec)
        self.conflicts = Conflicts(conflict_rule, environment.spec.action_size)
        self.advising = advising(self.team, self.conflicts) if advising else None
        judges = self.advising and self.advising.discriminators
        if judges and batch_size * window % judges.set_size:
            raise ConfigError("Discriminators.set_size must divide Lala.batch_size × Lala.window.")
        self.layout = Windows.layout(environment.spec, window)

        self._cycles, self._episodes_per_cycle = episodes // episodes_per_cycle, episodes_per_cycle
        self._updates, self._batch_size, self._window = updates_per_cycle, batch_size, window
        self._replay_windows, self._final_rate = replay_windows, final_rate
        self._curve_cycles = _spaced_cycles(self._cycles, curve_spacing)
        self._curve_evaluator = Evaluator(environment, self.team, curve_episodes)
        self._final_evaluator = Evaluator(environment, self.team, final_episodes)
        self._play = Compiled(self._play_windows, environment.compilable)
        self._replicas = replicas.Replicas()
        self._set_windows = math.lcm(judges.set_size, window) // window if judges else 1
        self.block = Compiled(self._update_block, xla=self._replicas.count == 1)

    def tables(self) -> dict[str, int]:
        return {TABLE: self._replay_windows}

    def collection(self) -> Collection:
        return Collection(TABLE, self.team.network.weights, self._take_turn)

    def close(self) -> None:
        self.environment.close()

    def run(self, run: Run) -> dict[str, Any]:
        self.train(run)
        summary = self.summarize(run)
        export_team(self.team, run.root_dir / "export" / "team")
        if self.advising:
            directory = run.root_dir / "export" / "advisor"
            export_advisor(self.advising.advisor, directory, self.advising.causal)
        pictures.save_plots(run)
        if self.environment.drawable:
            play = Compiled(self.team.play, self.environment.compilable)
            played = play(self.environment, run.seed_for("animation"), _ANIMATED_EPISODES)
            pictures.save_episodes(run.root_dir / "episodes.gif", self.environment, played)
            summary["simulator_episodes"] += _ANIMATED_EPISODES
        return summary

    def train(self, run: Run) -> None:
        """Trains from fresh weights or the run's checkpoint. Another call compiles nothing."""
        parts: list[QTeam | Advising] = [self.team, self.advising] if self.advising else [self.team]
        for part in parts:
            part.restart(run.seed_for("weights", type(part).__name__))
            for name, variables in part.state.items():
                run.track(name, variables)
        table, collection = run.table(TABLE, self.layout), self.collection()
        for cycle in run.steps("training", self._cycles):
            run.gather(collection, cycle, self._cycles)
            metrics = self.update(table, run.seed_for("updates", cycle), cycle / self._cycles)
            run.check_finite({k.removeprefix("loss/"): v for k, v in metrics.items()})
            if cycle + 1 in self._curve_cycles:
                self._log(run, (cycle + 1) * self._episodes_per_cycle, metrics)

    def collect(self, seed: np.ndarray) -> Windows:
        """Plays one cycle's episodes with the team's current weights, and returns replay items."""
        return self._play(seed).without_empty()

    def update(self, table: Table, seed: np.ndarray, progress: float) -> dict[str, float]:
        """One cycle's updates, `progress` of the way through training; gives mean metrics."""
        block = table.sample(self._updates * self._batch_size)
        rate = np.float32(1 - (1 - self._final_rate) * progress)
        metrics = self.block(block, seed, rate)
        return {name: float(value) for name, value in metrics.items()}

    def summarize(self, run: Run) -> dict[str, Any]:
        """The trained team's figures, on episodes that neither training nor the curves drew."""
        separately = self.team.spec.num_agents <= _MOST_AGENTS_ALWAYS_SCORED_SEPARATELY
        checked = 0 if separately else self._episodes_per_cycle
        if checked:
            separately = not views_agree(self.team, self.collect(run.seed_for("views")))
        scores = self._final_evaluator(run.seed_for("final evaluation"), separately)
        summary: dict[str, Any] = {"mean_steps": scores["steps"], "final_return": scores["return"]}
        if "success" in scores:
            steps, success = run.history("curve/success")
            reached = steps[success >= TARGET_SUCCESS]
            first = int(reached[0]) if len(reached) else None
            summary = {"success_rate": scores["success"], **summary, "episodes_to_target": first}
        episodes = self._cycles * self._episodes_per_cycle
        curves = len(run.history("curve/return")[0]) * self._curve_evaluator.episodes
        simulated = episodes + curves + checked + self._final_evaluator.episodes
        return summary | {"episodes": episodes, "simulator_episodes": simulated}

    def _take_turn(self, run: Run, turn: Turn) -> float:
        windows = self.collect(run.seed_for("episodes", turn.number))
        run.table(TABLE, self.layout).add(windows)
        return len(windows.active)

    def _log(self, run: Run, episodes: int, metrics: dict[str, float]) -> None:
        scores = self._curve_evaluator(run.seed_for("curve"))
        for tag, value in (metrics | {f"curve/{k}": v for k, v in scores.items()}).items():
            run.log(tag, episodes, value)

    def _play_windows(self, seed: tf.Tensor) -> Windows:
        played = self.team.play(self.environment, seed, self._episodes_per_cycle, explore=True)
        return Windows.cut(played, self._window)

    def _update_block(self, block: Windows, seed: tf.Tensor, rate: tf.Tensor) -> Metrics:
        self.team.optimizer.slow_to(rate)
        if self.advising:
            self.advising.slow_to(rate)
        batches = tf.nest.map_structure(
            lambda x: tf.reshape(x, [self._updates, self._batch_size, *x.shape[1:]]), block
        )

        @tf.function(autograph=False)
        def update(index: tf.Tensor) -> Metrics:
            windows = tf.nest.map_structure(lambda x: tf.gather(x, index), batches)
            with self._replicas.strategy.scope():
                return self._replicas.run(
                    lambda rows: self._update_once(rows, seed + index), windows, self._set_windows
                )

        names = update.get_concrete_function(tf.constant(0)).structured_outputs
        _, totals = tf.while_loop(
            lambda index, totals: index < self._updates,
            lambda index, totals: (index + 1, tf.nest.map_structure(tf.add, totals, update(index))),
            (tf.constant(0), dict.fromkeys(names, 0.0)),
        )
        return {name: total / self._updates for name, total in totals.items()}

    def _update_once(self, windows: Windows, seed: tf.Tensor) -> Metrics:
        values = self.team.values(windows.views)
        if self.advising:
            metrics = self.advising.update(windows, values, seed)
        else:
            info = self.team.train(windows, seed=seed)
            metrics = {"loss/agents": info.loss, "loss/td": info.extra}
        return metrics | {"conflict_rate/agents": self.conflicts.rate(values, windows.active)}


def _spaced_cycles(last: int, spacing: float) -> set[int]:
    """Cycle numbers that grow geometrically, so that early and late learning both show."""
    cycles, cycle = {last}, 1
    while cycle < last:
        cycles.add(cycle)
        cycle += max(1, math.floor(cycle * spacing))
    return cycles
