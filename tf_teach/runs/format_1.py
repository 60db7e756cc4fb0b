"""Brings a format 1 checkpoint up to date. It kept variables by position, in other groups."""

from __future__ import annotations

import numpy as np

Groups = dict[str, list[np.ndarray]]


def upgrade(variables: Groups, history: Groups) -> None:
    """Regroups the variables, in place, in the order in which they are now listed by name."""
    if "classroom" in variables:
        *variables["students"], tally = variables.pop("classroom")
        variables["advice tally"] = [tally]
    if "Q-network" not in variables:
        return
    variables["team"] = weights = variables.pop("Q-network")
    # The target network went on to list those of frozen teammates.
    target = variables.pop("target Q-network")[: len(weights)]
    *adam, updates = variables.pop("Q optimiser")
    variables["training"] = [*weights, *target, *_paired_moments(adam), updates]
    variables["training"] += variables.pop("allowed actions")
    for name in ("advisor", "discriminators"):
        group = variables.pop(name, [])
        count = len(group) // 3
        variables["training"] += [*group[:count], *_paired_moments(group[count:])]
    if "curve/return" in history:  # LALA's was the lowest agent's.
        history["curve/lowest_return"] = history.pop("curve/return")


def _paired_moments(adam: list[np.ndarray]) -> list[np.ndarray]:
    """Adam's step count, then each weight's two moments, from all the first and all the second."""
    count, moments = len(adam) // 2, adam[1:]
    return [
        *adam[:1],
        *(x for pair in zip(moments[:count], moments[count:], strict=True) for x in pair),
    ]
