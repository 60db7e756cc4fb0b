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


def draw(trajectory: Trajectory, slots: int, count: int, seed: np.ndarray) -> Trajectory:
    """Random windows. They may overhang an unroll's ends, so that all steps are drawn alike."""
    acted = np.pad(trajectory.active.any(axis=-1), [(0, 0), (slots - 1, slots - 1)])
    usable = np.argwhere(np.lib.stride_tricks.sliding_window_view(acted, slots, 1).any(axis=-1))
    rows, ends = np.random.default_rng(seed).choice(usable, count).T
    return _windows(trajectory, rows, ends - (slots - 1), slots)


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
