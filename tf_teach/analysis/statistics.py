"""Statistics over seeds, after Agarwal et al. 2021. Bootstraps resample the seeds themselves."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

_RESAMPLES = 5000


class Estimate(NamedTuple):
    """A value and its 95% percentile-bootstrap interval, which is NaN from a single seed."""

    value: float
    low: float
    high: float


def interquartile_mean(scores: np.ndarray) -> Estimate:
    (draws,), cut = _draws(len(scores)), len(scores) // 4
    return _estimate(np.sort(scores[draws])[:, cut : len(scores) - cut].mean(axis=1))


def mean(scores: np.ndarray) -> Estimate:
    (draws,) = _draws(len(scores))
    return _estimate(scores[draws].mean(axis=1))


def probability_of_improvement(scores: np.ndarray, baseline: np.ndarray) -> Estimate:
    """How often a run scores above one of the baseline's; ties count half."""
    wins = (1 + np.sign(scores[:, None] - baseline)) / 2
    own, other = map(_times_drawn, _draws(*wins.shape))
    return _estimate(np.einsum("ij,ij->i", own @ wins, other) / wins.size)


@functools.lru_cache(maxsize=8)
def _draws(*sizes: int) -> list[np.ndarray]:
    """For each sample, rows of indices: itself, then its resamples unless some size is 1."""
    generator, count = np.random.default_rng(0), _RESAMPLES if min(sizes) > 1 else 0
    return [np.vstack([np.arange(n), generator.integers(n, size=(count, n))]) for n in sizes]


def _times_drawn(draws: np.ndarray) -> np.ndarray:
    places = draws + np.arange(0, draws.size, draws.shape[1])[:, None]
    return np.bincount(places.ravel(), minlength=draws.size).reshape(draws.shape)


def _estimate(figures: np.ndarray) -> Estimate:
    """From a statistic of each row of `_draws`."""
    interval = np.percentile(figures[1:], [2.5, 97.5]) if len(figures) > 1 else [np.nan] * 2
    return Estimate(*map(float, (figures[0], *interval)))
