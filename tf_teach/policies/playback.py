"""Scores and animates an exported team, through its SavedModel alone."""

from __future__ import annotations

from pathlib import Path

from environments.from_pettingzoo import PettingZoo
from environments.interface import BatchedEnvironment
from tf_teach.analysis.animation import save_frames
from tf_teach.compute.seeds import derive_seed
from tf_teach.policies.animation import save_episodes
from tf_teach.policies.evaluation import Evaluator, record
from tf_teach.policies.export import ExportedTeam
from tf_teach.terminal import progress

_BATCH_SIZE = 250


def evaluate(
    team: Path, environment: BatchedEnvironment, episodes: int, seed: int, gif: Path | None
) -> dict[str, float]:
    """Means over `episodes`. `return` is the mean over the agents, and `team_return` their sum."""
    policy = ExportedTeam(team, environment.spec)
    evaluator = Evaluator(environment, policy, episodes, _BATCH_SIZE)
    seeds = [derive_seed("evaluate", seed, batch) for batch in range(evaluator.batches)]
    scores = evaluator.play(seeds)
    if gif:
        gif.parent.mkdir(parents=True, exist_ok=True)
        frames = []
        if environment.drawable:
            save_episodes(gif, environment, record(environment, policy, seeds[0], 1))
        elif isinstance(environment, PettingZoo):
            played = record(environment, policy, seeds[0], 1)
            frames = environment.film(seeds[0], played.action[0, : played.lengths[0]].numpy())
        if frames:
            save_frames(gif, frames)
        elif not environment.drawable:
            progress.say(
                "No animation: the environment neither draws itself nor renders to arrays."
            )
    success = {"success": float(scores.success.mean())} if len(scores.success) else {}
    return {
        "return": scores.mean_return,
        "team_return": scores.mean_return * environment.spec.num_agents,
        "length": float(scores.lengths.mean()),
        **success,
        "return_std": float(scores.returns.mean(axis=1).std()),
        "episodes": episodes,
    }
