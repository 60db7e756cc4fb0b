"""Learning curves, and how to compare those whose points lie at different places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Curve(NamedTuple):
    """[T] values, after [T] training episodes and, if the run recorded them, environment steps."""

    values: np.ndarray
    episodes: np.ndarray
    steps: np.ndarray | None

    @classmethod
    def parse(cls, stored: Any) -> Curve | None:
        """From an entry of `curves.json`; None if it lacks a point or a number."""
        if not isinstance(stored, dict) or (values := _numbers(stored.get("values"))) is None:
            return None
        episodes, steps = (_axis(stored.get(unit), len(values)) for unit in ("episodes", "steps"))
        return None if episodes is None else cls(values, episodes, steps)

    def at(self, places: np.ndarray, unit: str) -> np.ndarray:
        """Interpolates linearly. Of several points at one place, the last counts."""
        axis = getattr(self, unit)
        last = np.append(np.diff(axis) > 0, True)
        return np.interp(places, axis[last], self.values[last])


def shared_range(curves: Sequence[Curve], unit: str) -> np.ndarray:
    """The places of all the curves' points, within the range that every curve covers."""
    axes = [getattr(curve, unit) for curve in curves]
    places = np.unique(np.concatenate(axes))
    return places[(places >= max(x[0] for x in axes)) & (places <= min(x[-1] for x in axes))]


def _numbers(stored: Any) -> np.ndarray | None:
    try:
        numbers = np.array(stored, float)  # null becomes NaN.
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers.ndim == 1 and len(numbers) and np.isfinite(numbers).all() else None


def _axis(stored: Any, length: int) -> np.ndarray | None:
    axis = _numbers(stored)
    return axis if axis is not None and len(axis) == length and all(np.diff(axis) >= 0) else None
