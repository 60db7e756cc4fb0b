"""Statistics over seeds, after Agarwal et al. 2021, with 95% intervals that hold at five seeds.

That paper's percentile bootstrap suits many tasks at once. On one task's five seeds it covers
the true value only about 84% of the time, so these intervals are in closed form.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

_UPPER_TAIL = 0.975


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN from a single seed."""

    value: float
    low: float = np.nan
    high: float = np.nan


def mean(scores: np.ndarray) -> Estimate:
    """With Student's interval, which is too narrow if the scores are very skewed."""
    value, count = float(np.mean(scores)), len(scores)
    if count < 2:
        return Estimate(value)
    margin = float(_student(count) * np.std(scores, ddof=1) / count**0.5)
    return Estimate(value, value - margin, value + margin)


def interquartile_mean(scores: np.ndarray) -> Estimate:
    """The mean without the lowest and highest quarters. Scores may be +inf.

    The interval spans two others. Tukey and McLaughlin's, from the winsorised variance, can reach
    beyond the scores, as it must with few seeds; but it is too narrow when some runs fail
    outright. The other covers that case: it slides the two quartiles down, and up, by the sampling
    error of a rank.
    """
    ranked, count = np.sort(scores).astype(float), len(scores)
    kept = ranked[count // 4 : count - count // 4]
    value = float(kept.mean())
    if count < 2:
        return Estimate(value)
    shift = _student(count) * 0.5 / count**0.5
    low, high = (_mean_between(ranked, 0.25 + x, 0.75 + x) for x in (-shift, shift))
    if np.isfinite(value):
        squares = count * np.var(np.clip(ranked, kept[0], kept[-1]))
        margin = _student(len(kept)) * (squares / len(kept) / (len(kept) - 1)) ** 0.5
        low, high = min(low, value - margin), max(high, value + margin)
    return Estimate(value, float(low), float(high))


def probability_of_improvement(scores: np.ndarray, baseline: np.ndarray) -> Estimate:
    """How often a run scores above one of the baseline's; ties count half.

    Whatever the distributions, this varies no more than a proportion of as many trials as the
    smaller sample has (Birnbaum and Klose). The interval is Agresti and Coull's for that.
    """
    value = float(np.mean((scores[:, None] > baseline) + (scores[:, None] == baseline) / 2))
    if (trials := min(len(scores), len(baseline))) < 2:
        return Estimate(value)
    z = float(special.ndtri(_UPPER_TAIL))
    centre = (value * trials + z**2 / 2) / (trials + z**2)
    margin = z * (centre * (1 - centre) / (trials + z**2)) ** 0.5
    return Estimate(value, max(centre - margin, 0.0), min(centre + margin, 1.0))


def _student(count: int) -> float:
    """The half-width, in standard errors, of the interval for a mean of `count` values."""
    return special.stdtrit(count - 1, _UPPER_TAIL)


def _mean_between(ranked: np.ndarray, start: float, stop: float) -> float:
    """The mean between two quantiles. Those outside [0, 1] are the lowest or the highest score."""
    edges = np.r_[-np.inf, np.arange(1, len(ranked)) / len(ranked), np.inf]
    weights = np.diff(np.clip(edges, start, stop))
    inside = ranked[weights > 0]
    # The clip undoes rounding, so that equal scores give exactly that score.
    return np.clip(np.average(inside, weights=weights[weights > 0]), inside[0], inside[-1])
