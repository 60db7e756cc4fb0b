"""Turns the float32 replay rows of a format 1 checkpoint into trajectories."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from environments.trajectory import Trajectory


def items(layout: Trajectory, rows: np.ndarray) -> Trajectory:
    """For students, and for teams that train with no teacher."""
    if layout.action.dtype.is_integer:
        return _windows(layout, rows)
    return n_step_items(layout, rows, gamma=1.0, steps=1)


def n_step_items(layout: Trajectory, rows: np.ndarray, gamma: float, steps: int) -> Trajectory:
    """For episodes whose rewards were stored as sums over `steps`, which this takes apart."""
    before, action, reward, discount, after, active, imitate = _transitions(layout, rows)
    active = active > 0
    if steps > 1:
        reward *= active
        for t in reversed(range(reward.shape[1])):
            for ahead, later in enumerate(range(t + 1, min(t + steps, reward.shape[1])), 1):
                reward[:, t] -= gamma**ahead * reward[:, later]
        discount[:, :-1][active[:, 1:]] = 1
    observation = np.concatenate([before, after[:, -1:]], axis=1)
    return Trajectory(observation, action, reward, discount, active, active.any(axis=-1), imitate)


def unlinked_transitions(layout: Trajectory, rows: np.ndarray) -> Sequence[np.ndarray]:
    """The fields of episodes whose steps don't lead to each other, and so take two slots each."""
    return _transitions(layout, rows, layout.played.shape[0] // 2)


def _transitions(layout: Trajectory, rows: np.ndarray, steps: int = 0) -> list[np.ndarray]:
    steps = steps or layout.played.shape[0]
    seen, action, each = ([steps, *x.shape[1:]] for x in layout[:3])
    return _split(rows, [seen, action, each, each, seen, each, each])


def _windows(layout: Trajectory, rows: np.ndarray) -> Trajectory:
    """A window's observations began one step before it."""
    slots, *seen = layout.observation.shape
    shapes = [[slots + 1, *seen], layout.action_mask.shape, *[layout.reward.shape] * 4]
    observation, mask, action, reward, discount, active = _split(rows, shapes)

    def memory(spec: tf.TensorSpec) -> np.ndarray:
        """A Q policy's: whether the episode has begun, and the previous observation."""
        return observation[:, :1] if spec.shape.rank > 1 else np.ones((len(rows), 1), np.float32)

    return Trajectory(
        observation[:, 1:],
        action.astype(np.int32),
        reward,
        discount,
        active > 0,
        active.any(axis=-1),
        np.zeros_like(reward),
        action_mask=mask > 0,
        policy_state=tf.nest.map_structure(memory, layout.policy_state),
    )


def _split(rows: np.ndarray, shapes: Sequence[Sequence[int]]) -> list[np.ndarray]:
    columns = np.split(rows, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
    return [x.reshape(-1, *shape).copy() for x, shape in zip(columns, shapes, strict=True)]
