"""Recorded episodes as a GIF."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf
from matplotlib.axes import Axes

from environments.interface import BatchedEnvironment
from environments.trajectory import Trajectory
from tf_teach.analysis.animation import save_gif

_MOST_FRAMES = 300


def save_episodes(
    path: Path,
    environment: BatchedEnvironment,
    episodes: Trajectory,
    seconds_per_frame: float = 0.1,
    annotate: Callable[[Axes, int], None] | None = None,
) -> None:
    """Draws whole episodes one after another. Long ones skip steps evenly.

    `annotate` gets the axes and the step, after the environment has drawn itself.
    """
    states = tf.nest.map_structure(lambda x: x.numpy(), episodes.state)
    lengths = episodes.lengths.numpy()
    stride = math.ceil(lengths.sum() / _MOST_FRAMES)
    frames = [(b, t) for b, end in enumerate(lengths) for t in [*range(0, end, stride), end]]

    def draw(axes: Axes, frame: int) -> None:
        episode, step = frames[frame]
        environment.draw(axes, tf.nest.map_structure(lambda x: x[episode, step], states))
        which = f"episode {episode + 1}, " if len(lengths) > 1 else ""
        axes.set_title(f"{which}step {step}", fontsize="small")
        if annotate:
            annotate(axes, step)

    save_gif(path, draw, len(frames), seconds_per_frame)
