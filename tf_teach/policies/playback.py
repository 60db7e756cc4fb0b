"""Scores and animates an exported team, through its SavedModel alone."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import tensorflow as tf

from environments.from_pettingzoo import PettingZoo
from environments.interface import BatchedEnvironment
from environments.rollout import Position, unroll
from environments.trajectory import Trajectory
from tf_teach.analysis.animation import save_frames
from tf_teach.compute.compiled import Compiled
from tf_teach.compute.seeds import derive_seed
from tf_teach.errors import ConfigError
from tf_teach.policies.animation import save_episodes
from tf_teach.policies.evaluation import Evaluator
from tf_teach.policies.export import ExportedTeam
from tf_teach.terminal import progress

_BATCH_SIZE = 250
_SPARE_STEPS = 1000  # The animated episode may outlast those that were scored.


def evaluate(
    team: Path, environment: BatchedEnvironment, episodes: int, seed: int, gif: Path | None
) -> dict[str, float]:
    """Means over `episodes`. `return` is the mean over the agents, and `team_return` their sum."""
    policy = ExportedTeam(team, environment.spec)
    for agent in {*np.flatnonzero(policy.absent)} - {*environment.frozen_agents}:
        name = environment.spec.agents[agent]
        raise ConfigError(f"{team} has no policy for {name}, who was frozen. Bind Teach.frozen.")
    evaluator = Evaluator(environment, policy, episodes, _BATCH_SIZE)
    seeds = [derive_seed("evaluate", seed, batch) for batch in range(evaluator.batches)]
    scores = evaluator.play(seeds)
    if gif:
        steps = min(int(scores.lengths.max()) + _SPARE_STEPS, environment.spec.max_steps)
        _animate(gif, environment, policy, seeds[0], steps)
    success = {"success": float(scores.success.mean())} if len(scores.success) else {}
    return {
        "return": scores.mean_return,
        "team_return": scores.mean_return * environment.spec.num_agents,
        "length": float(scores.lengths.mean()),
        **success,
        "return_std": float(scores.returns.mean(axis=1).std()),
        "episodes": episodes,
    }


def _animate(
    gif: Path, environment: BatchedEnvironment, policy: ExportedTeam, seed: np.ndarray, steps: int
) -> None:
    """Saves one episode, of at most `steps` steps."""

    def play(seed: tf.Tensor) -> Trajectory:
        start = Position.at_start(environment.reset(seed, 1), policy.initial_state(1))
        return unroll(environment, lambda x, state, _: policy.act(x, state), start, steps)[0]

    record = Compiled(play, environment.compilable)
    gif.parent.mkdir(parents=True, exist_ok=True)
    if environment.drawable:
        save_episodes(gif, environment, record(seed))
        return
    frames, reason = [], "the environment neither draws itself nor renders to arrays."
    if isinstance(environment, PettingZoo):
        played = record(seed)
        try:
            frames = environment.film(seed, played.action[0, : played.lengths[0]].numpy())
        except Exception as error:  # Many renderers need a display. The scores still stand.
            reason = f"rendering raised {type(error).__name__}: {error}"
    if frames:
        save_frames(gif, frames)
    else:
        progress.say(f"No animation: {reason}")
