"""The figures that sum up learning curves."""

from __future__ import annotations

import numpy as np

_WINDOW = 5


def episodes_to_target(episodes: np.ndarray, curve: np.ndarray, target: float) -> float:
    """When the mean of the last five points first reaches the target; infinity if never."""
    if len(curve) < _WINDOW:
        return np.inf
    means = np.lib.stride_tricks.sliding_window_view(curve, _WINDOW).mean(axis=1)
    reached = np.flatnonzero(means >= target)
    return float(episodes[reached[0] + _WINDOW - 1]) if len(reached) else np.inf


def summarize(
    episodes: np.ndarray, curves: np.ndarray, target: float | None
) -> dict[str, float | None]:
    """Medians over [sessions, T] curves."""
    scores = {"auc": np.median(curves.mean(axis=1))}
    if target is not None:
        times = [episodes_to_target(episodes, curve, target) for curve in curves]
        scores["episodes_to_target"] = np.median(times)
    return {name: float(x) if np.isfinite(x) else None for name, x in scores.items()}
