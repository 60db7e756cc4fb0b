"""One agent's Gymnasium spaces, as flat vectors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

MAX_OBSERVATION_SIZE = 100_000
_COUNTED = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class BadEnvironmentError(ValueError):
    """An environment is of an unsupported kind, or broke its own contract."""


class AgentSpaces:
    """Observations are laid out as `gymnasium.spaces.flatten` does it.

    Attributes:
        observation_size: The length of a flat observation.
        action_size: The action's dimensions if continuous; its choices if discrete.
        discrete: Which of the two.
    """

    def __init__(self, agent: str, observation_space: spaces.Space, action_space: spaces.Space):
        self.agent, self.observation_space, self.action_space = (
            agent,
            observation_space,
            action_space,
        )
        for leaf in _leaves(observation_space):
            if not isinstance(leaf, (spaces.Box, *_COUNTED)):
                self._refuse("observation", observation_space, f"{type(leaf).__name__} has no size")
            if _is_image(leaf):
                self._refuse("observation", observation_space, "it holds an image")
        self.observation_size = spaces.flatdim(observation_space)
        if self.observation_size > MAX_OBSERVATION_SIZE:
            self._refuse("observation", observation_space, f"over {MAX_OBSERVATION_SIZE} numbers")
        self.discrete = isinstance(action_space, spaces.Discrete)
        if not self.discrete:
            if not (isinstance(action_space, spaces.Box) and action_space.low.dtype.kind == "f"):
                self._refuse("action", action_space, "it must be Discrete, or a Box of floats")
            elif not action_space.is_bounded():
                self._refuse("action", action_space, "it is unbounded")
        self.action_size = spaces.flatdim(action_space)

    def flatten(self, observation: Any) -> np.ndarray:
        """Checks structure and shapes. Values are checked for a whole batch at once, later."""
        try:
            return _flatten(self.observation_space, observation)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise self.mismatch(observation) from error

    def mismatch(self, observation: Any) -> BadEnvironmentError:
        return BadEnvironmentError(
            f"{self.agent}'s observation {_brief(observation)} is NaN, infinite or not in its "
            f"space {_brief(self.observation_space)}."
        )

    def mask(self, observation: Any, info: Any) -> np.ndarray | bool:
        """The allowed choices, from an `action_mask` in the observation or the info."""
        for holder in (observation, info):
            if isinstance(holder, dict) and "action_mask" in holder:
                mask = np.asarray(holder["action_mask"], bool)
                if mask.shape != (self.action_size,):
                    raise BadEnvironmentError(
                        f"{self.agent}'s action_mask {_brief(mask)} misfits {self.action_space}."
                    )
                return mask
        return True

    def actions(self, padded: np.ndarray) -> Any:
        """This agent's [B, A] or [B] actions, each in the environment's own form."""
        space = self.action_space
        if isinstance(space, spaces.Box):
            actions = padded[:, : self.action_size].astype(space.dtype).reshape(-1, *space.shape)
            return np.minimum(np.maximum(actions, space.low), space.high)  # After rounding.
        assert isinstance(space, spaces.Discrete)
        return (padded + space.start).tolist()

    def _refuse(self, kind: str, space: spaces.Space, reason: str) -> None:
        raise BadEnvironmentError(
            f"{self.agent}'s {kind} space {_brief(space)} is not supported: {reason}."
        )


def _leaves(space: spaces.Space) -> Iterator[spaces.Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for child in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(child)
    else:
        yield space


def _is_image(space: spaces.Space) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    return len(space.shape) >= 3 or (len(space.shape) == 2 and np.all(space.high == 255).item())


def _flatten(space: spaces.Space, value: Any) -> np.ndarray:
    if isinstance(space, spaces.Box):
        # Not `space.contains`: it is slow, and refuses float64 values for a float32 space.
        array = np.asarray(value, np.float32)
        if array.shape != space.shape:
            raise ValueError
        return array.ravel()
    if isinstance(space, spaces.Dict):
        return np.concatenate([_flatten(child, value[key]) for key, child in space.items()])
    if isinstance(space, spaces.Tuple):
        return np.concatenate([_flatten(*pair) for pair in zip(space, value, strict=True)])
    if not space.contains(value):
        raise ValueError
    return np.asarray(spaces.flatten(space, value))


def _brief(value: Any) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= 200 else f"{text[:200]}..."
