"""A script for `rendezvous.py` that is good only for the scout."""

from __future__ import annotations

import numpy as np


def scout(observation: dict[str, np.ndarray], agent: str) -> np.ndarray | None:
    return observation["beacon"] - observation["position"] if agent == "scout" else None
