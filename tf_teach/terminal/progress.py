"""What the terminal shows while a run goes on."""

from __future__ import annotations

import sys

import tqdm


def bar(label: str, done: int, total: int) -> tqdm.tqdm:
    """A progress bar with time left. In a log file it redraws rarely."""
    return tqdm.tqdm(
        desc=f"{label:<28}",
        initial=done,
        total=total,
        file=sys.stderr,
        mininterval=0.2 if sys.stderr.isatty() else 15,
        maxinterval=15,
        bar_format="{desc} {percentage:3.0f}%|{bar:24}| {elapsed} spent, {remaining} left{postfix}",
    )


def say(message: str) -> None:
    """Prints a line without breaking a bar."""
    tqdm.tqdm.write(message, file=sys.stderr)
