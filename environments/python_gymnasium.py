"""A Gymnasium environment, offered as a PettingZoo parallel environment."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, load_env_creator
from pettingzoo import ParallelEnv

from environments.python_episode import unpack
from environments.spaces import BadEnvironmentError, brief

_NUMBERS, _LISTS = (int, float), (list, tuple)
_RESET = ("observation", "info")
_STEP = ("observation", "reward", "terminated", "truncated", "info")


class GymnasiumAsParallel(ParallelEnv):
    """`Tuple` spaces hold one entry for each agent. Any other environment is a team of one.

    Every agent stays in `agents`, since the environment expects an action even from those that have
    finished. The flags say who is playing.
    """

    def __init__(self, environment: gymnasium.Env) -> None:
        self._environment, self.metadata = environment, environment.metadata
        seen: Any = getattr(environment, "observation_space", None)
        acts: Any = getattr(environment, "action_space", None)
        self._is_team = isinstance(acts, spaces.Tuple)
        if seen is None or acts is None:
            raise BadEnvironmentError(
                f"{type(self.unwrapped).__name__} must set observation_space and action_space."
            )
        if not self._is_team:
            seen, acts = [seen], [acts]
        elif not (isinstance(seen, spaces.Tuple) and len(seen) == len(acts) > 0):
            raise BadEnvironmentError(
                f"The action space {brief(acts)} has one entry for each agent, so the observation "
                f"space must be a Tuple of the same length, not {brief(seen)}."
            )
        self.agents = self.possible_agents = [f"agent_{index}" for index in range(len(acts))]
        self.observation_spaces = dict(zip(self.agents, seen, strict=True))
        self.action_spaces = dict(zip(self.agents, acts, strict=True))

    @property
    def unwrapped(self) -> Any:
        return self._environment.unwrapped

    @property
    def time_limit(self) -> int | None:
        """That of a `TimeLimit`, unless the user's own `step` wraps it and so may overrule it."""
        layer = self._environment
        while isinstance(layer, gymnasium.Wrapper):
            if not type(layer).step.__module__.startswith("gymnasium."):
                break
            if isinstance(layer, gymnasium.wrappers.TimeLimit):
                return layer._max_episode_steps
            layer = layer.env
        return None

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        observation, info = unpack("reset", self._environment.reset(seed=seed), _RESET)
        return self._by_agent("observation", observation), self._masks(info)

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        joint = tuple(map(actions.__getitem__, self.agents))
        result = self._environment.step(joint if self._is_team else joint[0])
        observation, reward, terminated, truncated, info = unpack("step", result, _STEP)
        return (
            self._by_agent("observation", observation),
            self._by_agent("reward", reward, may_be_shared=True),
            self._by_agent("terminated", terminated, may_be_shared=True),
            self._by_agent("truncated", truncated, may_be_shared=True),
            self._masks(info),
        )

    def state(self) -> Any:
        return self._environment.get_wrapper_attr("state")()

    def render(self) -> Any:
        # Some, such as rware, accept a `render_mode` but go by the older argument.
        if "mode" in inspect.signature(self.unwrapped.render).parameters:
            return self.unwrapped.render(mode="rgb_array")
        return self._environment.render()

    def close(self) -> None:
        self._environment.close()

    def _by_agent(self, name: str, value: Any, may_be_shared: bool = False) -> dict[str, Any]:
        if not self._is_team or (may_be_shared and isinstance(value, _NUMBERS)):
            return dict.fromkeys(self.agents, value)
        if isinstance(value, _LISTS) or getattr(value, "shape", ()) != ():
            if len(value) == len(self.agents):
                return dict(zip(self.agents, value, strict=True))
        elif may_be_shared and hasattr(value, "ndim"):  # An array with no dimensions.
            return dict.fromkeys(self.agents, value)
        raise BadEnvironmentError(
            f"The environment's {name} is {brief(value)}, but must have one entry for each of "
            f"{len(self.agents)} agents{', or be one value for all' if may_be_shared else ''}."
        )

    def _masks(self, info: Any) -> dict[str, Any]:
        if not isinstance(info, dict) or info.get("action_mask") is None:
            return {}
        masks = self._by_agent("action_mask", info["action_mask"])
        return {agent: {"action_mask": mask} for agent, mask in masks.items()}


def registered_factory(spec: EnvSpec) -> Callable[..., gymnasium.Env]:
    """It holds all that was registered, so it also works in a process that registers nothing."""
    creator = spec.entry_point
    return functools.partial(
        _make, spec, load_env_creator(creator) if isinstance(creator, str) else creator
    )


def _make(spec: EnvSpec, creator: Any, /, **arguments: Any) -> gymnasium.Env:
    return gymnasium.make(dataclasses.replace(spec, entry_point=creator), **arguments)
