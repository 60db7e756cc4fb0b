"""Exports a team of managers and workers as one policy over the task's own steps."""

from __future__ import annotations

from pathlib import Path

import tensorflow as tf

from tf_teach.agents.managed import Managed
from tf_teach.agents.td3_networks import Actors, flatten
from tf_teach.policies.saved_model import export, signature


def export_team(environment: Managed, actors: Actors, directory: Path) -> Path:
    """`state` is [B, 1 + N × G]: the steps taken, then each agent's current goal."""
    agents, _, goal_size = environment.shape

    @signature(
        observation=[agents, environment.task.spec.observation_size], state=[1 + agents * goal_size]
    )
    def act(observation: tf.Tensor, state: tf.Tensor) -> dict[str, tf.Tensor]:
        steps, held = state[:, 0], tf.reshape(state[:, 1:], [-1, agents, goal_size])
        chosen = environment.goal(actors.act(environment.observe(observation, steps)))
        goal = tf.where((steps % environment.horizon == 0)[:, None, None], chosen, held)
        return {
            "action": environment.follow(observation, goal),
            "state": tf.concat([steps[:, None] + 1, flatten(goal, 1)], axis=1),
        }

    module = tf.Module()
    worker = environment.worker.actors.variables if environment.worker else []
    module.parameters = [*actors.variables, *worker]
    return export(module, {"serving_default": act}, directory)
