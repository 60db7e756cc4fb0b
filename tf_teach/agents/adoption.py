"""Fits an earlier network's weights to one that has gained parts, so that it acts as before."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from tf_teach.policies.policy import Weights

_GAINED = re.compile(r"normalizer|comparisons|memory")


def basic_names(names: Iterable[str]) -> list[str]:
    """Those that every network of a kind has. Format 1 stored these alone, by position."""
    return [name for name in names if not _GAINED.search(name)]


def with_gained_parts(earlier: Weights, own: Weights) -> Weights:
    """Adds what `earlier` lacks of `own`, with values that change no output.

    Statistics stay as those of raw inputs, for good. Kernels from new inputs start at zero, and a
    memory's own cell stays as it is.
    """
    weights = dict(earlier)
    for name in own.keys() - earlier.keys() - set(basic_names(own)):
        fill = {"count": -1, "deviation": 1}.get(name.rpartition("/")[2], 0)
        is_cell = "memory" in name.split("/")
        weights[name] = own[name] if is_cell else np.full_like(own[name], fill)
    return weights
