"""Scores and animates an exported team, through its SavedModel alone."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from environments.from_pettingzoo import PettingZoo
from environments.interface import BatchedEnvironment, TimeStep
from environments.rollout import Episodes, rollout
from tf_teach.analysis.animation import save_frames, save_gif
from tf_teach.compute.seeds import derive_seed
from tf_teach.errors import ConfigError
from tf_teach.policies.saved_model import load
from tf_teach.terminal import progress

_BATCH_SIZE = 250


def evaluate(
    team: Path, environment: BatchedEnvironment, episodes: int, seed: int, gif: Path | None
) -> dict[str, float]:
    """Means over `episodes`; the return is also averaged over the agents."""
    model = load(team, "serving_default")
    batches = -(-episodes // _BATCH_SIZE)
    play = _player(model, team, environment, -(-episodes // batches))
    figures: dict[str, list[np.ndarray]] = {}
    for batch in reversed(range(batches)):
        played = play(derive_seed("evaluate", seed, batch))
        found = {"return": tf.reduce_mean(played.returns, axis=1), "length": played.lengths}
        found |= {"success": environment.success(played.final_state)}
        for name, values in found.items():
            if values is not None:
                figures.setdefault(name, []).append(values.numpy())
    if gif:
        _animate(gif, environment, played, derive_seed("evaluate", seed, 0))
    each = {name: np.concatenate(parts)[:episodes] for name, parts in figures.items()}
    scores = {name: float(values.mean()) for name, values in each.items()}
    return scores | {"return_std": float(each["return"].std()), "episodes": episodes}


def _player(model: Any, team: Path, environment: BatchedEnvironment, count: int) -> Any:
    spec, masked = environment.spec, "masked" in model.signatures
    act = model.signatures["masked" if masked else "serving_default"]
    inputs = act.structured_input_signature[1]
    if "state" not in inputs:
        raise ConfigError(f"{team} is an advisor, not a team.")
    sized = inputs["action_mask"] if masked else act.structured_outputs["action"]
    found = (*inputs["observation"].shape[1:], sized.shape[-1], masked)
    needed = (spec.num_agents, spec.observation_size, spec.action_size, spec.discrete)
    if found != needed:
        raise ConfigError(
            f"{team} is for (agents, observation size, action size, discrete) = {found}, but the "
            f"environment has {needed}."
        )

    def policy(time_step: TimeStep, state: tf.Tensor, t: tf.Tensor) -> tuple[Any, Any, Any]:
        mask = {"action_mask": time_step.action_mask} if masked else {}
        outputs = act(observation=time_step.observation, state=state, **mask)
        action = tf.ensure_shape(outputs["action"], [count, *outputs["action"].shape[1:]])
        action -= spec.first_choice if masked else 0
        return action, tf.ensure_shape(outputs["state"], state.shape), ()

    @tf.function(jit_compile=environment.compilable, autograph=False)
    def play(seed: tf.Tensor) -> Episodes:
        state = tf.zeros([count, inputs["state"].shape[1]])
        return rollout(environment, policy, environment.reset(seed, count), state)

    return play


def _animate(
    path: Path, environment: BatchedEnvironment, played: Episodes, seed: np.ndarray
) -> None:
    length = int(played.lengths[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    if environment.drawable:
        states = tf.nest.map_structure(lambda x: x[0].numpy(), played.state)

        def draw(axes: Any, step: int) -> None:
            environment.draw(axes, tf.nest.map_structure(lambda x: x[step], states))
            axes.set_title(f"step {step}", fontsize="small")

        save_gif(path, draw, length + 1)
    elif isinstance(environment, PettingZoo) and (
        frames := environment.film(seed, played.action[0, :length].numpy())
    ):
        save_frames(path, frames)
    else:
        progress.say("No animation: the environment neither draws itself nor renders to arrays.")
