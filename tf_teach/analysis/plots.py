"""Learning-curve plots."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Curves = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""label -> (episodes [T], values [T] or [repeats, T])."""

PLAIN_TEXT: Any = {"text.parse_math": False}
"""Matplotlib settings under which a label with dollar signs stays text."""


def plot_curves(
    path: Path,
    curves: Curves,
    ylabel: str,
    title: str = "",
    levels: Mapping[str, float] | None = None,
    xlabel: str = "training episodes",
) -> None:
    """Saves a plot of each curve's mean, in a band of one standard deviation over its repeats.

    `levels` are drawn as dashed horizontal lines.
    """
    with matplotlib.rc_context(PLAIN_TEXT):
        figure = Figure(figsize=(7.5, 4.5), dpi=110)
        axes = figure.add_axes((0.11, 0.11, 0.87, 0.82))  # A layout engine would draw it twice.
        draw_curves(axes, curves, levels)
        axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
        figure.savefig(path)


def draw_curves(axes: Axes, curves: Curves, levels: Mapping[str, float] | None = None) -> None:
    """What `plot_curves` draws, for figures with several panels."""
    for index, (label, (episodes, values)) in enumerate(curves.items()):
        mean, spread = np.atleast_2d(values).mean(axis=0), np.atleast_2d(values).std(axis=0)
        color, style = f"C{index % 10}", "-" if index < 10 else "-."
        axes.plot(episodes, mean, style, color=color, label=label, zorder=3 - index / 100)
        axes.fill_between(episodes, mean - spread, mean + spread, color=color, alpha=0.15, lw=0)
    for index, (label, level) in enumerate((levels or {}).items()):
        axes.axhline(level, color="0.2", linestyle=["--", ":", "-."][index % 3], lw=1, label=label)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="small", ncols=1 + len(curves) // 7)
