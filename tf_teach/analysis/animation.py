"""Episodes as GIFs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from tf_teach.analysis.plots import PLAIN_TEXT


def save_gif(
    path: Path, draw: Callable[[Axes, int], None], frames: int, seconds_per_frame: float = 0.1
) -> None:
    """Saves `draw(axes, frame)` for each frame.

    The axes are square and bare, with room for a two-line title, and are emptied between frames.
    """
    figure = Figure(figsize=(4.4, 4.8), dpi=90)
    canvas = FigureCanvasAgg(figure)
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.88), aspect="equal")
    axes.set_axis_off()

    def render(frame: int) -> np.ndarray:
        # Several times quicker than `axes.clear()`, which rebuilds the axis objects.
        for artist in [*axes.patches, *axes.lines, *axes.texts, *axes.collections]:
            artist.remove()
        draw(axes, frame)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())

    # With no fixed height for the title, each frame would lay out the hidden axes to find one.
    with matplotlib.rc_context({**PLAIN_TEXT, "axes.titley": 1.0}):
        save_frames(path, map(render, range(frames)), seconds_per_frame)


def save_frames(path: Path, frames: Iterable[np.ndarray], seconds_per_frame: float = 0.1) -> None:
    """Saves [height, width, 3 or 4] uint8 frames, and holds the last one for a second."""
    images = [
        Image.fromarray(frame).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
        for frame in frames
    ]
    durations = [round(1000 * seconds_per_frame)] * (len(images) - 1) + [1000]
    images[0].save(path, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
