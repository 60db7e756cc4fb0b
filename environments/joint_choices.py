"""An action of several discrete parts, as one choice among all their combinations."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

MAX_COMBINATIONS = 1024  # A network has an output for each, and replay a mask entry.


class JointChoices:
    """Numbers the combinations with the last part changing fastest.

    Attributes:
        table: [A, P]: each combination's parts, as the environment numbers them.
    """

    def __init__(self, space: spaces.MultiDiscrete | spaces.MultiBinary) -> None:
        self._space, self._binary = space, isinstance(space, spaces.MultiBinary)
        counts = space.nvec if isinstance(space, spaces.MultiDiscrete) else np.full(space.shape, 2)
        self._counts = counts.ravel().tolist()
        if math.prod(self._counts) > MAX_COMBINATIONS:
            raise ValueError(
                f"its {len(self._counts)} parts have over {MAX_COMBINATIONS:,} combinations. "
                "Split it between more agents, or offer fewer choices"
            )
        self._parts = np.array(list(itertools.product(*map(range, self._counts))))
        self._places = self._parts + np.cumsum([0, *self._counts[:-1]])  # In the masks, end to end.
        self.table = self._parts + np.ravel(getattr(space, "start", 0))

    def actions(self, choices: np.ndarray) -> np.ndarray:
        """[B] choices as B actions, each of the type that the space's `sample` gives."""
        return self.table[choices].astype(self._space.dtype).reshape(-1, *self._space.shape)

    def allowed(self, mask: Any) -> np.ndarray:
        """[A] bool, from a mask as the space's `sample` takes it.

        For `MultiDiscrete` that is a tuple with each part's mask; they may also be laid end to end.
        For `MultiBinary` it is 0 or 1 where a part must be that, and 2 where it is free.
        """
        masks = _leaves(mask)
        flat = np.concatenate(masks)
        if self._binary:
            if len(flat) != len(self._counts):
                raise ValueError("it needs 0, 1 or 2 (either) for each part")
            return ((flat == self._parts) | (flat == 2)).all(axis=1)
        if list(map(len, masks)) not in (self._counts, [sum(self._counts)]):
            raise ValueError(f"it needs a mask for each part, of lengths {self._counts}")
        return flat.astype(bool)[self._places].all(axis=1)


def _leaves(mask: Any) -> list[np.ndarray]:
    """The one-dimensional arrays in a nest of them."""
    if np.isscalar(mask[0]):
        return [np.asarray(mask)]
    return [leaf for part in mask for leaf in _leaves(part)]
