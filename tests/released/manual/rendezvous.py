"""A small PettingZoo environment: a scout and a hauler must both reach a beacon.

It shows what tf_teach accepts as it is: Dict observations in float64, action bounds that differ
by agent and by dimension, individual rewards, and agents that leave as they arrive.
"""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

STEPS, ARRIVED = 12, 0.1
STRIDES = {"scout": ([-0.3, -0.3], [0.3, 0.3]), "hauler": ([-0.1, -0.2], [0.25, 0.2])}


class Rendezvous(ParallelEnv):
    metadata: ClassVar = {"name": "rendezvous"}

    def __init__(self) -> None:
        self.possible_agents = list(STRIDES)
        point = spaces.Box(-10, 10, (2,), np.float64)
        self._observation_space = spaces.Dict({"beacon": point, "position": point})
        self._action_spaces = {
            agent: spaces.Box(np.array(low, np.float32), np.array(high, np.float32))
            for agent, (low, high) in STRIDES.items()
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self._observation_space

    def action_space(self, agent: str) -> spaces.Space:
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        generator = np.random.default_rng(seed)
        self.agents, self._steps = list(self.possible_agents), 0
        self._beacon = generator.uniform(-0.5, 0.5, 2)
        self._positions = {agent: generator.uniform(-1, 1, 2) for agent in self.agents}
        return self._observe(), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, np.ndarray]) -> tuple[dict, dict, dict, dict, dict]:
        self._steps += 1
        rewards = {}
        for agent in self.agents:
            self._positions[agent] = self._positions[agent] + actions[agent]
            rewards[agent] = -float(np.linalg.norm(self._positions[agent] - self._beacon))
        terminations = {agent: reward > -ARRIVED for agent, reward in rewards.items()}
        truncations = dict.fromkeys(self.agents, self._steps >= STEPS)
        observations = self._observe()
        self.agents = [a for a in self.agents if not (terminations[a] or truncations[a])]
        return observations, rewards, terminations, truncations, {a: {} for a in rewards}

    def _observe(self) -> dict[str, dict[str, np.ndarray]]:
        return {a: {"beacon": self._beacon, "position": self._positions[a]} for a in self.agents}
