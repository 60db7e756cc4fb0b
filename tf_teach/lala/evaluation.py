"""Scores a greedy team, with no advisor present."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from environments.rollout import Episodes
from tf_teach.agents.q_networks import View
from tf_teach.agents.q_team import QTeam
from tf_teach.agents.q_windows import Windows
from tf_teach.compute.compiled import Compiled

_BATCH = 50
"""Episodes played at once. A batch lasts as long as its longest episode, so small is quick."""
_COMPARED_STEPS = 8


def episode_scores(environment: BatchedEnvironment, episodes: Episodes) -> dict[str, tf.Tensor]:
    """[B] figures for each episode. Its return is its lowest agent's.

    Where the task defines success, a failure counts as the step limit.
    """
    scores = {"return": tf.reduce_min(episodes.returns, axis=1), "steps": episodes.lengths}
    success = environment.success(episodes.final_state)
    if success is not None:
        steps = tf.where(success, episodes.lengths, environment.spec.max_steps)
        scores |= {"success": success, "steps": steps}
    return {name: tf.cast(score, tf.float32) for name, score in scores.items()}


def views_agree(team: QTeam, windows: Windows) -> bool:
    """Whether, on a few steps from all over these windows, each agent alone finds the values that
    `QNetwork.team_values` gives it.
    """
    network, played = team.network, windows.views
    for row in np.linspace(0, len(windows.active) - 1, _COMPARED_STEPS, dtype=int):
        views = View(*(x[row, :1] for x in played))
        if not np.allclose(network.own_values(views), network.team_values(views), 1e-3, 1e-3):
            return False
    return True


class Evaluator:
    """Plays a fixed number of episodes, whose starts a seed decides. See `QTeam.play`."""

    def __init__(self, environment: BatchedEnvironment, team: QTeam, episodes: int) -> None:
        self.episodes, self._batch = episodes, min(episodes, _BATCH)

        def play(seed: tf.Tensor, separately: bool) -> dict[str, tf.Tensor]:
            played = team.play(environment, seed, self._batch, separately=separately)
            return episode_scores(environment, played)

        self._play = Compiled(play, environment.compilable)

    def __call__(
        self, seed: Sequence[int] | np.ndarray, separately: bool = False
    ) -> dict[str, float]:
        """The mean of each of `episode_scores`."""
        batches = -(-self.episodes // self._batch)
        seeds = np.random.default_rng(seed).integers(2**31, size=(batches, 2), dtype=np.int32)
        scores = [self._play(batch_seed, separately) for batch_seed in seeds]
        return {
            name: float(
                np.concatenate([x[name] for x in scores])[: self.episodes].mean(dtype=float)
            )
            for name in scores[0]
        }
