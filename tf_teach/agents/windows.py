"""Windows of consecutive slots, taken from NumPy unrolls."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from environments.trajectory import PER_OBSERVATION, Trajectory


def cut(trajectory: Trajectory, slots: int) -> Trajectory:
    """Windows that share no slot. The last of each unroll is padded."""
    unrolls, length = trajectory.played.shape
    rows, starts = np.meshgrid(np.arange(unrolls), np.arange(0, length, slots), indexing="ij")
    return _windows(trajectory, rows.ravel(), starts.ravel(), slots)


def draw(
    trajectory: Trajectory, slots: int | None, count: int, rewarded_share: float, seed: np.ndarray
) -> Trajectory:
    """Random windows. They may overhang an unroll's ends, so that all steps are drawn alike.

    Args:
        trajectory: A random sample of replay.
        slots: A window's length; None for whole items.
        count: How many.
        rewarded_share: The share that is drawn from those with a reward above the median, if under
            half have one. Rare rewards would otherwise hardly be seen.
        seed: Decides the draw.
    """
    length = slots or trajectory.played.shape[1]
    overhang = length - 1 if slots else 0

    def holding(flags: np.ndarray) -> np.ndarray:
        padded = np.pad(flags.any(axis=-1), [(0, 0), (overhang, overhang)])
        return np.argwhere(np.lib.stride_tricks.sliding_window_view(padded, length, 1).any(axis=-1))

    generator, active, reward = np.random.default_rng(seed), trajectory.active, trajectory.reward
    usable, rewarded = holding(active), holding(active & (reward > np.median(reward[active])))
    chosen = generator.choice(usable, count)
    if 0 < 2 * len(rewarded) < len(usable):
        replaced = generator.random(count) < rewarded_share
        chosen[replaced] = generator.choice(rewarded, replaced.sum())
    return _windows(trajectory, chosen[:, 0], chosen[:, 1] - overhang, length)


def _windows(
    trajectory: Trajectory, rows: np.ndarray, starts: np.ndarray, slots: int
) -> Trajectory:
    """Slots outside an unroll are zeros."""

    def take(x: np.ndarray, length: int) -> np.ndarray:
        places = starts[:, None] + np.arange(length)
        taken = x[rows[:, None], np.clip(places, 0, x.shape[1] - 1)]
        taken[(places < 0) | (places >= x.shape[1])] = 0
        return taken

    return Trajectory._make(
        tf.nest.map_structure(lambda x, n=slots + (name in PER_OBSERVATION): take(x, n), field)
        for name, field in trajectory._asdict().items()
    )
