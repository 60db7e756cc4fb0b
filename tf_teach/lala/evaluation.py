"""LALA's figures for a greedy team, with no advisor present."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.policies.evaluation import Evaluator, Scores
from tf_teach.policies.policy import Policy

BATCH_SIZE = 50
"""Episodes played at once. A batch lasts as long as its longest episode, so small is quick."""
_COMPARED_WINDOWS = 8


def score(evaluator: Evaluator, seed: np.ndarray) -> Scores:
    seeds = np.random.default_rng(seed).integers(2**31, size=(evaluator.batches, 2), dtype=np.int32)
    return evaluator.play([tf.random.split(x, alg="philox")[0] for x in seeds])


def figures_of(scores: Scores, spec: TeamSpec) -> dict[str, float]:
    """Means over the episodes. Where the task defines success, a failure takes the step limit."""
    each = {
        "return": scores.returns.mean(axis=1),
        "lowest_return": scores.returns.min(axis=1),
        "steps": scores.lengths,
    }
    if len(scores.success):
        each["success"] = scores.success
        each["steps"] = np.where(scores.success, scores.lengths, spec.max_steps)
    return {name: float(values.mean(dtype=float)) for name, values in each.items()}


def shortcut_is_sound(policy: Policy, windows: Trajectory) -> bool:
    """Whether, on a few windows, each agent alone finds the values that the team finds together."""
    alone = policy.decentralized()
    for row in range(min(_COMPARED_WINDOWS, len(windows.played))):
        window = tf.nest.map_structure(lambda x, row=row: tf.constant(x[row : row + 1]), windows)
        acted = window.active.numpy()
        own, shared = (x.action_values(window).numpy()[acted] for x in (alone, policy))
        if not np.allclose(own, shared, 1e-3, 1e-3):
            return False
    return True
