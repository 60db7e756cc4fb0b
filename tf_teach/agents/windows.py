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
            half have one. Rare rewards would otherwise hardly be seen. An episode's first such
            reward, its second and so on get equal parts, so that a team that has learned one stage
            of a task still notices the next.
        seed: Decides the draw.
    """
    length = slots or trajectory.played.shape[1]
    overhang = length - 1 if slots else 0

    def most_in_each_window(x: np.ndarray) -> np.ndarray:
        padded = np.pad(x, [(0, 0), (overhang, overhang)])
        return np.lib.stride_tricks.sliding_window_view(padded, length, axis=1).max(axis=-1)

    generator = np.random.default_rng(seed)
    usable = np.argwhere(most_in_each_window(trajectory.active.any(axis=-1)))
    chosen = generator.choice(usable, count)
    stages = most_in_each_window(_reward_numbers(trajectory))
    if 0 < 2 * np.count_nonzero(stages) < len(usable):
        rewarded, stage = np.argwhere(stages), stages[stages > 0]
        weight, replaced = 1 / np.bincount(stage)[stage], generator.random(count) < rewarded_share
        chosen[replaced] = generator.choice(rewarded, replaced.sum(), p=weight / weight.sum())
    return _windows(trajectory, chosen[:, 0], chosen[:, 1] - overhang, length)


def _reward_numbers(trajectory: Trajectory) -> np.ndarray:
    """[B, T]: k at an episode's k-th step with a reward above the median, and 0 elsewhere."""
    active, reward = trajectory.active, trajectory.reward
    rewarded = (active & (reward > np.median(reward[active]))).any(axis=-1)
    so_far = np.cumsum(rewarded, axis=1)
    at_start = np.maximum.accumulate(so_far * ~trajectory.played, axis=1)
    return (so_far - at_start) * rewarded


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
