"""Markdown tables of figures over seeds, and of timings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tf_teach.analysis import statistics


def spread(values: Iterable[float], digits: int = 3) -> str:
    """The mean and the sample standard deviation."""
    numbers = np.array(list(values))
    if len(numbers) == 1:
        return f"{numbers[0]:.{digits}f}"
    return f"{numbers.mean():.{digits}f} ± {numbers.std(ddof=1):.{digits}f}"


def median_and_range(episodes: Iterable[float | None]) -> str:
    """For episodes to a target, which is None where it was never reached."""
    needed = [np.inf if x is None else x for x in episodes]
    figures = np.array([np.median(needed), min(needed), max(needed)])
    median, low, high = (f"{x:,.0f}" if x < np.inf else "never" for x in figures)
    return median if low == high else f"{median} ({low} to {high})"


def lead(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The mean difference over the seeds that both have, with its 95% interval."""
    value, low, high = statistics.mean(
        np.array([a - b for a, b in zip(ours, theirs, strict=False)])
    )
    return f"{value:+.2f}" if np.isnan(low) else f"{value:+.2f} [{low:+.2f}, {high:+.2f}]"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1e3 * seconds:.{1 if seconds < 0.01 else 0}f} ms"
    return f"{seconds:.{1 if seconds < 10 else 0}f} s"


def memory(figures: Mapping[str, float]) -> str:
    return f"{figures['peak_mb']:,.0f} MB"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
