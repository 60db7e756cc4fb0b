"""A batched environment, offered as a PettingZoo parallel environment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from pettingzoo import ParallelEnv

from environments.interface import BatchedEnvironment, State, TimeStep

Start = Callable[[tf.Tensor, dict[str, Any]], tuple[State, TimeStep]]
"""(stateless seed, the options given to `reset`) -> the start of a batch of one episode."""


class BatchedAsParallel(ParallelEnv):
    """Steps a batch of one episode through the environment's own TensorFlow `step`."""

    def __init__(self, environment: BatchedEnvironment, start: Start) -> None:
        spec = environment.spec
        self.metadata = {"name": type(environment).__name__, "render_modes": []}
        self.render_mode = None
        self.possible_agents = list(spec.agents)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: spaces.Box(-np.inf, np.inf, (spec.observation_size,), np.float32)
            for agent in spec.agents
        }
        self.action_spaces: dict[str, spaces.Space] = {
            agent: spaces.Discrete(spec.action_size)
            if spec.action_low is None or spec.action_high is None
            else spaces.Box(spec.action_low[i], spec.action_high[i], dtype=np.float32)
            for i, agent in enumerate(spec.agents)
        }
        self._spec, self._start = spec, start
        self._step = tf.function(environment.step, jit_compile=environment.compilable)
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict, dict]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        stateless_seed = tf.constant(self._random.integers(2**31, size=2), tf.int32)
        self._state, time_step = self._start(stateless_seed, options or {})
        self.agents, self._steps = list(self.possible_agents), 0
        return self._by_agent(time_step.observation.numpy()[0]), {a: {} for a in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise RuntimeError("The episode is over: call reset() first.")
        joint = np.stack([self._checked(agent, actions) for agent in self.possible_agents])
        self._state, after = self._step(self._state, tf.constant(joint[None]))
        self._steps += 1
        observation, reward, terminated, truncated = (field.numpy()[0] for field in after[:4])
        truncated = (truncated | (self._steps >= self._spec.max_steps)) & ~terminated
        fields = (observation, reward.tolist(), terminated.tolist(), truncated.tolist())
        observations, rewards, terminations, truncations = map(self._by_agent, fields)
        infos: dict[str, dict] = {agent: {} for agent in self.agents}
        self.agents = [a for a in self.agents if not (terminations[a] or truncations[a])]
        return observations, rewards, terminations, truncations, infos

    def _by_agent(self, values: Any) -> dict[str, Any]:
        pairs = zip(self.possible_agents, values, strict=True)
        return {agent: value for agent, value in pairs if agent in self.agents}

    def _checked(self, agent: str, actions: dict[str, Any]) -> np.ndarray:
        """The agent's action. A continuous one is clipped to its bounds."""
        space = self.action_spaces[agent]
        if agent not in self.agents:
            return np.zeros(space.shape or (), np.int32 if self._spec.discrete else np.float32)
        if agent not in actions:
            raise ValueError(f"No action was given for {agent}.")
        action = np.asarray(actions[agent])
        if isinstance(space, spaces.Box) and action.shape == space.shape:
            action = np.clip(action, space.low, space.high).astype(np.float32)
        if not space.contains(action):
            raise ValueError(f"{agent}'s action {actions[agent]!r} is not in {space}.")
        return action.astype(np.int32) if self._spec.discrete else action
