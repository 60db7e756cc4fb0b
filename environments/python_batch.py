"""Copies of a PettingZoo parallel environment, stepped together into padded arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from environments.spaces import AgentSpaces, BadEnvironmentError

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The fields of a `TimeStep`."""


class PythonBatch:
    """Plays one batch of episodes at a time, making copies as it needs them.

    Attributes:
        agents: Each agent's spaces.
        observation_size: The largest agent's.
        action_size: The largest agent's.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._copies = make, [make()]
        first = self._copies[0]
        if not hasattr(first, "possible_agents"):
            raise BadEnvironmentError(f"{type(first).__name__} is not a PettingZoo environment.")
        self.agents = [
            AgentSpaces(name, first.observation_space(name), first.action_space(name))
            for name in first.possible_agents
        ]
        if isinstance(first, AECEnv):
            raise BadEnvironmentError(
                f"Turn-based play is not supported: {self.agents[0].agent}, with actions "
                f"{self.agents[0].action_space}, is in an AEC environment. Name its parallel_env."
            )
        for agent in self.agents:
            if agent.discrete != self.agents[0].discrete:
                raise BadEnvironmentError(
                    f"{agent.agent}'s action space {agent.action_space} can't be mixed with "
                    f"{self.agents[0].agent}'s {self.agents[0].action_space}."
                )
        self.observation_size = max(agent.observation_size for agent in self.agents)
        self.action_size = max(agent.action_size for agent in self.agents)
        flat = [spaces.flatten_space(agent.observation_space) for agent in self.agents]
        # Finite bounds, so that one comparison also finds NaN and infinity.
        self._low, self._high = np.nan_to_num(bounds(flat, self.observation_size))
        sizes = np.array([[agent.action_size] for agent in self.agents])
        self._exists = np.arange(self.action_size) < sizes

    def another(self) -> PythonBatch:
        """A batch that shares no copy with this one."""
        return PythonBatch(self._make)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._copies += [self._make() for _ in range(len(seeds) - len(self._copies))]
        team = (len(seeds), len(self.agents))
        self._observation = np.zeros((*team, self.observation_size), np.float32)
        self._mask = np.tile(self._exists, (len(seeds), 1, 1))
        self._playing = [dict(enumerate(self.agents)) for _ in seeds]
        for episode, seed in enumerate(seeds):
            observations, infos = self._copies[episode].reset(seed=int(seed))
            for index, agent in enumerate(self.agents):
                if agent.agent not in observations:
                    raise BadEnvironmentError(
                        f"{agent.agent} is absent after reset: agents can't join an episode late."
                    )
                self._record(episode, index, observations, infos)
        return self._checked(np.zeros(team, np.float32), *np.zeros((2, *team), bool))

    def step(self, actions: np.ndarray) -> Arrays:
        """Agents that have left keep their last observation."""
        reward = np.zeros(actions.shape[:2], np.float32)
        terminated, truncated = np.zeros(reward.shape, bool), np.zeros(reward.shape, bool)
        own = [agent.actions(actions[:, index]) for index, agent in enumerate(self.agents)]
        for episode, playing in enumerate(self._playing):
            if not playing:
                continue
            copy = self._copies[episode]
            joint = {agent.agent: own[index][episode] for index, agent in playing.items()}
            observations, rewards, terminations, truncations, infos = copy.step(joint)
            remaining = copy.agents
            # By who acted: `copy.agents` no longer lists those whose last step it was.
            for index, agent in list(playing.items()):
                name = agent.agent
                reward[episode, index] = rewards.get(name, 0.0)
                if name in observations:
                    self._record(episode, index, observations, infos)
                if terminations.get(name) or truncations.get(name) or name not in remaining:
                    cut_short = truncations.get(name) and not terminations.get(name)
                    (truncated if cut_short else terminated)[episode, index] = True
                    del playing[index]
        return self._checked(reward, terminated, truncated)

    def close(self) -> None:
        for copy in self._copies:
            copy.close()
        self._copies = []

    def _record(self, episode: int, index: int, observations: dict, infos: dict) -> None:
        agent = self.agents[index]
        observation = observations[agent.agent]
        self._observation[episode, index, : agent.observation_size] = agent.flatten(observation)
        if agent.discrete:
            mask = agent.mask(observation, infos.get(agent.agent))
            self._mask[episode, index, : agent.action_size] = mask

    def _checked(self, reward: np.ndarray, terminated: np.ndarray, truncated: np.ndarray) -> Arrays:
        seen = self._observation
        if not (fits := (seen >= self._low) & (seen <= self._high)).all():
            episode, index, _ = np.argwhere(~fits)[0]
            agent = self.agents[index]
            raise agent.mismatch(seen[episode, index, : agent.observation_size])
        if not (finite := np.isfinite(reward)).all():
            agent = self.agents[np.argwhere(~finite)[0, 1]]
            raise BadEnvironmentError(f"{agent.agent}'s reward is NaN or infinite.")
        if self.agents[0].discrete:
            self._check_masks()
        return seen.copy(), reward, terminated, truncated, self._mask.copy()

    def _check_masks(self) -> None:
        for episode, index in zip(*np.nonzero(~self._mask.any(axis=-1)), strict=True):
            if index in self._playing[episode]:
                raise BadEnvironmentError(
                    f"{self.agents[index].agent}'s action_mask allows nothing."
                )
            self._mask[episode, index] = self._exists[index]


def bounds(boxes: Sequence[Any], size: int) -> tuple[np.ndarray, np.ndarray]:
    """The [N, size] lower and upper bounds of each agent's Box, flat and padded with zeros."""
    low, high = np.zeros((2, len(boxes), size), np.float32)
    with np.errstate(over="ignore"):
        for index, box in enumerate(boxes):
            low[index, : box.low.size], high[index, : box.low.size] = box.low.flat, box.high.flat
    return low, high
