"""A team's Gymnasium spaces, as flat and padded arrays."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from environments.joint_choices import JointChoices

MAX_OBSERVATION_SIZE = 100_000
MAX_GRID_SIZE = 4096  # A larger one needs a convolutional network.
MAX_ACTION_BOUND = 10_000_000
"""A larger bound, such as the largest float, stands in for infinity."""

_Flattener = Callable[[Any, np.ndarray], None]
"""Writes a value into the start of a float32 row. Raises one of `_MISFITS` for a wrong shape."""
_MISFITS = (KeyError, IndexError, TypeError, ValueError)

_FIXED_SIZE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class BadEnvironmentError(ValueError):
    """An environment is of an unsupported kind, or broke its own contract."""


class TeamSpaces:
    """The spaces of all of an environment's possible agents.

    Attributes:
        agents: Each agent's spaces.
        index: Each agent's position, by name.
        observation_size: The largest agent's.
        action_size: The largest agent's.
        discrete: Whether actions are choices.
        choices: [N, A] bool, false in the padding of the actions.
    """

    def __init__(self, environment: Any) -> None:
        _check_interface(environment)
        self.agents = [
            AgentSpaces(name, environment.observation_space(name), environment.action_space(name))
            for name in environment.possible_agents
        ]
        first = self.agents[0]
        if isinstance(environment, AECEnv):
            raise BadEnvironmentError(
                f"Turn-based play is not supported: {first.name}, with actions "
                f"{first.action_space}, is in an AEC environment. Name its parallel_env."
            )
        for agent in self.agents:
            if agent.discrete != first.discrete:
                raise BadEnvironmentError(
                    f"{agent.name}'s action space {agent.action_space} can't be mixed with "
                    f"{first.name}'s {first.action_space}."
                )
        self.index = {agent.name: index for index, agent in enumerate(self.agents)}
        if len(self.index) < len(self.agents):
            raise BadEnvironmentError(f"possible_agents repeats a name: {brief(list(self.index))}.")
        self.discrete = first.discrete
        self.observation_size = max(agent.observation_size for agent in self.agents)
        self.action_size = max(agent.action_size for agent in self.agents)
        sizes = np.array([[agent.action_size] for agent in self.agents])
        self.choices = np.arange(self.action_size) < sizes

    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The [N, A] lower and upper bounds of continuous actions, padded with zeros."""
        low, high = np.zeros((2, *self.choices.shape), np.float32)
        low[self.choices] = np.concatenate([x.action_space.low for x in self.agents], axis=None)
        high[self.choices] = np.concatenate([x.action_space.high for x in self.agents], axis=None)
        return low, high

    def choice_parts(self) -> np.ndarray | None:
        """[N, A, P], as `TeamSpec.choice_parts`; None unless some agent's action has parts."""
        if not any(agent.joint for agent in self.agents):
            return None
        tables = [
            x.actions(np.arange(x.action_size)).reshape(x.action_size, -1) for x in self.agents
        ]
        parts = np.zeros((*self.choices.shape, max(x.shape[1] for x in tables)), np.int32)
        for padded, table in zip(parts, tables, strict=True):
            padded[: len(table), : table.shape[1]] = table
        return parts


class AgentSpaces:
    """Observations are laid out as `gymnasium.spaces.flatten` does it.

    Attributes:
        observation_size: The length of a flat observation.
        action_size: The action's dimensions if continuous; its choices if discrete.
        discrete: Which of the two.
        joint: What each choice stands for, if the action has several parts.
    """

    def __init__(self, name: Any, observation_space: Any, action_space: Any):
        self.name, self.observation_space, self.action_space = name, observation_space, action_space
        for kind, space in (("observation", observation_space), ("action", action_space)):
            if not isinstance(space, spaces.Space):
                origin = f"{type(space).__module__}.{type(space).__name__}"
                self._refuse(kind, space, f"it is a {origin}. Use gymnasium.spaces")
        if fault := unsupported(observation_space):
            self._refuse("observation", observation_space, fault)
        self.observation_size = spaces.flatdim(observation_space)
        self.joint = None
        if isinstance(action_space, spaces.MultiDiscrete | spaces.MultiBinary):
            try:
                self.joint = JointChoices(action_space)
            except ValueError as error:
                self._refuse("action", action_space, str(error))
        self.discrete = bool(self.joint) or isinstance(action_space, spaces.Discrete)
        if not self.discrete:
            if not (isinstance(action_space, spaces.Box) and action_space.low.dtype.kind == "f"):
                reason = "it must be Discrete, MultiDiscrete, MultiBinary, or a Box of floats"
                self._refuse("action", action_space, reason)
            if np.abs([action_space.low, action_space.high]).max() > MAX_ACTION_BOUND:
                reason = f"it is unbounded. Give its real range, within ±{MAX_ACTION_BOUND:,}"
                self._refuse("action", action_space, reason)
        self.action_size = len(self.joint.table) if self.joint else spaces.flatdim(action_space)
        self._flatten = _flattener(observation_space)
        keys = observation_space.keys() if isinstance(observation_space, spaces.Dict) else ()
        self._inner = "observation" not in keys
        self._wrapped = False

    def write(self, observation: Any, row: np.ndarray) -> None:
        """Flattens it into `row`. NaN is looked for later, in a whole batch at once."""
        try:
            # In PettingZoo's tutorial on masks, the space is that of the "observation" entry alone.
            if isinstance(observation, dict) and "observation" in observation and self._inner:
                observation, self._wrapped = observation["observation"], True
            self._flatten(observation, row)
        except _MISFITS as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else brief(error)
            raise BadEnvironmentError(
                f"{self.name}'s observation {brief(observation)} does not fit its space "
                f"{brief(self.observation_space)}: {cause}."
            ) from error

    def read(self, row: np.ndarray, mask: np.ndarray) -> Any:
        """The observation that `write` was given, as far as float32 holds it."""
        space, row = self.observation_space, row[: self.observation_size]
        observation = spaces.unflatten(space, row.copy())
        if not self._wrapped:
            return observation
        return {"observation": observation, "action_mask": mask[: self.action_size].astype(np.int8)}

    def mask(self, observation: Any, info: Any) -> np.ndarray | bool:
        """The allowed choices, from an `action_mask` in the observation or the info."""
        for holder in (observation, info):
            if isinstance(holder, dict) and (mask := holder.get("action_mask")) is not None:
                try:
                    if self.joint:
                        return self.joint.allowed(mask)
                    if np.shape(mask) != (self.action_size,):
                        raise ValueError("it needs one entry for each choice")
                    return np.asarray(mask, bool)
                except _MISFITS as error:
                    raise BadEnvironmentError(
                        f"{self.name}'s action_mask {brief(mask)} misfits {self.action_space}: "
                        f"{brief(error)}."
                    ) from error
        return True

    def actions(self, padded: np.ndarray) -> np.ndarray:
        """This agent's [B, A] or [B] actions, each of the type that its space's `sample` gives."""
        space = self.action_space
        if self.joint:
            # An agent that is not acting may be given a choice from the padding.
            return self.joint.actions(np.minimum(padded, self.action_size - 1))
        if self.discrete:
            return (padded + space.start).astype(space.dtype)
        actions = padded[:, : self.action_size].astype(space.dtype).reshape(-1, *space.shape)
        return np.minimum(np.maximum(actions, space.low), space.high)  # After rounding.

    def _refuse(self, kind: str, space: Any, reason: str) -> NoReturn:
        raise BadEnvironmentError(
            f"{self.name}'s {kind} space {brief(space)} is not supported: {reason}."
        )


class StateSpace:
    """The space of an environment's `state()`."""

    def __init__(self, space: spaces.Space) -> None:
        self.space, self.size, self._flatten = space, spaces.flatdim(space), _flattener(space)

    def __reduce__(self) -> Any:
        return StateSpace, (self.space,)

    def flatten(self, state: Any) -> np.ndarray:
        row = np.zeros(self.size, np.float32)
        try:
            self._flatten(state, row)
        except _MISFITS as error:
            raise BadEnvironmentError(
                f"state() returned {brief(state)}, which does not fit {brief(self.space)}. "
                "Bind PettingZoo.global_state = False to do without it."
            ) from error
        return row


def unsupported(space: spaces.Space) -> str | None:
    """Why values of this space can't be a network's input, if they can't."""
    for leaf in _leaves(space):
        if not isinstance(leaf, _FIXED_SIZE):
            return f"{type(leaf).__name__} has no size"
        if _is_image(leaf) and (size := spaces.flatdim(leaf)) > MAX_GRID_SIZE:
            return (
                f"it holds an image of {size:,} numbers, and the limit is {MAX_GRID_SIZE:,}. "
                "Shrink it, or give features in its place"
            )
    if spaces.flatdim(space) > MAX_OBSERVATION_SIZE:
        return f"over {MAX_OBSERVATION_SIZE} numbers"
    return None


def _flattener(space: Any, start: int = 0) -> _Flattener:
    """Lays values out as `gymnasium.spaces.flatten` does, but takes the bounds as mere hints.

    Walking a space takes longer than many an environment's step, so it is done once, here.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = []
        for key, child in _children(space):
            parts.append((key, _flattener(child, start)))
            start += spaces.flatdim(child)
        length = len(parts) if isinstance(space, spaces.Tuple) else None

        def write_parts(value: Any, row: np.ndarray) -> None:
            if length and len(value) != length:
                raise ValueError(f"it has {len(value)} parts, not {length}")
            for key, write in parts:
                write(value[key], row)

        return write_parts

    place, shape = slice(start, start + spaces.flatdim(space)), space.shape
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        flat_shape = shape if len(shape) == 1 else None

        def write_numbers(value: Any, row: np.ndarray) -> None:
            usual = type(value) is np.ndarray and value.shape == flat_shape
            row[place] = value if usual else _flat(value, shape)

        return write_numbers

    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    ranges = list(zip(np.ravel(space.start).tolist(), counts, strict=True))
    warned = False

    def write_one_hot(value: Any, row: np.ndarray) -> None:
        nonlocal warned
        row[place], offset = 0, start
        for index, number in enumerate(_flat(value, shape).tolist()):
            first, count = ranges[index]
            if not float(number).is_integer():
                raise ValueError(f"it is {number} at index {index}, which is not a whole number")
            if first <= number < first + count:
                row[offset + int(number) - first] = 1
            elif not warned:
                warned = True
                warnings.warn(
                    f"An observation is outside {brief(space)}. All such values look alike to the "
                    "agent, as a one-hot vector of zeros. Widen the space to tell them apart.",
                    stacklevel=1,
                )
            offset += count

    return write_one_hot


def brief(value: Any) -> str:
    """A value's text on one short line."""
    text = " ".join(str(value).split())
    return text if len(text) <= 200 else f"{text[:200]}..."


def _check_interface(environment: Any) -> None:
    kind = type(environment).__name__
    if not hasattr(environment, "possible_agents") or len(environment.possible_agents) == 0:
        raise BadEnvironmentError(
            f"The factory returned a {kind}. It must return a gymnasium.Env, or a "
            "pettingzoo.ParallelEnv whose constructor lists the agents in possible_agents."
        )
    for name in ("observation_space", "action_space"):
        if not _accepts(getattr(environment, name, None), "agent"):
            raise BadEnvironmentError(
                f"{kind}.{name} must be a method that takes an agent: def {name}(self, agent)."
            )
    if not _accepts(getattr(environment, "reset", None), seed=0):
        raise BadEnvironmentError(
            f"{kind}.reset must take a seed: def reset(self, seed=None, options=None)."
        )


def _accepts(function: Any, *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:
        pass  # Compiled code may have no signature to check.
    return True


def _children(space: Any) -> Iterable[tuple[Any, spaces.Space]]:
    return space.items() if isinstance(space, spaces.Dict) else enumerate(space)


def _leaves(space: spaces.Space) -> Iterator[spaces.Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for _, child in _children(space):
            yield from _leaves(child)
    else:
        yield space


def _is_image(space: spaces.Space) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    return len(space.shape) >= 3 or (len(space.shape) == 2 and np.all(space.high == 255).item())


def _flat(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = value if type(value) is np.ndarray else np.asarray(value)
    # A bare number and an array of one are interchangeable.
    if array.shape != shape and not array.size == np.prod(shape) == 1:
        raise ValueError(f"its shape is {array.shape}, not {shape}")
    return array if array.ndim == 1 else array.ravel()
