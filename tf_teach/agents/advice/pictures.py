"""Shows whom a teacher followed."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from tf_teach.analysis.plots import PLAIN_TEXT, draw_curves

_POINTS = 50


def plot_shares(
    path: Path, over_training: Mapping[str, tuple[np.ndarray, np.ndarray]], by_step: np.ndarray
) -> None:
    """Each expert's share of the steps. `by_step` counts [steps, K + 1], the student's first."""
    reached = np.flatnonzero(by_step.sum(axis=1))
    shares = by_step[reached, 1:] / by_step[reached].sum(axis=1, keepdims=True)
    panels = {
        "training steps": {name: _smoothed(*curve) for name, curve in over_training.items()},
        "step of the episode": {
            name: (reached, share) for name, share in zip(over_training, shares.T, strict=True)
        },
    }
    with matplotlib.rc_context(PLAIN_TEXT):
        figure = Figure(figsize=(10, 4), dpi=110, layout="constrained")
        for axes, (label, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            draw_curves(axes, curves)
            axes.set(xlabel=label, ylabel="share of steps in control", ylim=(0, 1))
        figure.savefig(path)


def _smoothed(*columns: np.ndarray) -> tuple:
    parts = min(len(columns[0]), _POINTS)
    return tuple(np.array([x.mean() for x in np.array_split(column, parts)]) for column in columns)
