"""The worker: a TD3 policy that reaches sub-goals, trained on random ones and then frozen."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, State, TeamSpec, TimeStep
from environments.trajectory import Trajectory
from tf_teach.agents.hierarchy.subgoals import Subgoals
from tf_teach.agents.loop import Budget
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.td3.learner import Td3Learner
from tf_teach.agents.td3.networks import Actors
from tf_teach.agents.td3.settings import Td3Settings
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.policies.exploration import GaussianPolicy
from tf_teach.policies.policy import observing
from tf_teach.runs.run import Run


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Hierarchy:
    """Splits each agent into a manager, which picks sub-goals, and a worker.

    Attributes:
        subgoals: The space of sub-goals.
        horizon: Steps between a manager's decisions.
        td3: The worker's learner.
        schedule: The worker's training.
        episodes: Its length. Each episode gives every agent one random sub-goal.
        episode_steps: The length of those episodes.
    """

    subgoals: Subgoals = gin.REQUIRED
    horizon: int = 5
    td3: Td3 = gin.REQUIRED
    schedule: Schedule = gin.REQUIRED
    episodes: int = 3200
    episode_steps: int = 25

    def __post_init__(self) -> None:
        checks.instance(self, Subgoals, subgoals=self.subgoals)
        checks.instance(self, Td3, td3=self.td3)
        checks.instance(self, Schedule, schedule=self.schedule)
        checks.fields(self, checks.count, "horizon", "episodes", "episode_steps")


def to_units(action: tf.Tensor, low: np.ndarray, high: np.ndarray) -> tf.Tensor:
    """Maps [-1, 1] onto [low, high], never past either, whatever the rounding."""
    return tf.clip_by_value((high + low) / 2 + action * (high - low) / 2, low, high)


def from_units(action: tf.Tensor, low: Any, high: Any) -> tf.Tensor:
    """The inverse of `to_units`. A dimension with no range becomes 0."""
    return tf.clip_by_value(tf.math.divide_no_nan(2 * action - (high + low), high - low), -1.0, 1.0)


class Worker:
    """One network that all agents use, so their bodies must be alike.

    Attributes:
        subgoals: What it is asked for.
        horizon: For how many steps at a time.
        policy: Its policy, as a team of one.
        trainer: Its training.
    """

    def __init__(self, environment: BatchedEnvironment, hierarchy: Hierarchy) -> None:
        spec, self.subgoals, self.horizon = environment.spec, hierarchy.subgoals, hierarchy.horizon
        self.subgoals.check(spec.observation_size)
        for bound in (np.asarray(spec.action_low), np.asarray(spec.action_high)):
            if np.any(bound != bound[0]):
                raise ConfigError("A Hierarchy needs all agents to have the same action space.")
        self._settings = [environment, hierarchy]
        practice = Reaching(environment, self.subgoals, hierarchy.episode_steps)
        alone = dataclasses.replace(practice.spec, agents=("worker",))
        settings = hierarchy.td3.without_memory()
        actors = _WorkerActor(alone, settings, self.subgoals.squash)
        learner = Td3Learner(Matd3Agent(alone, settings, actors=actors))
        self.policy, everyone = learner.policy, learner.policy.seated((0,) * spec.num_agents)
        everyone.spec = practice.spec
        exploring = GaussianPolicy(
            everyone, hierarchy.td3.exploration_noise, range(spec.num_agents)
        )
        budget, schedule = Budget(hierarchy.episodes), hierarchy.schedule
        self.trainer = _PerAgentTrainer("worker", practice, learner, schedule, budget, exploring)

    def pretrain(self, run: Run) -> None:
        self.trainer.pretrain(run, self._settings)

    def act(self, observation: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        """[B, N, A] actions in [-1, 1], toward [B, N, G] goals in their own units."""
        return self.policy.act(observing(self.subgoals.worker_input(observation, goal))).action


class _WorkerActor(Actors):
    def __init__(
        self,
        spec: TeamSpec,
        settings: Td3Settings,
        squash: Callable[[tf.Tensor], tf.Tensor],
        name: str = "worker",
    ) -> None:
        super().__init__(spec, settings, shared=True, name=name)
        self._squash = squash

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return self._squash(outputs)


class _PerAgentTrainer(Trainer):
    """Stores each agent's episode as an episode of a team of one."""

    whole_episodes = True

    def _play_unroll(self, seed: tf.Tensor) -> tuple[Trajectory, tf.Tensor]:
        trajectory, tally = super()._play_unroll(seed)

        def split(x: tf.Tensor) -> tf.Tensor:
            return tf.concat(tf.split(x, x.shape[2], axis=2), axis=0)

        each = tf.nest.map_structure(split, trajectory._replace(played=()))
        return each._replace(played=each.active[..., 0]), tally


class Reaching(BatchedEnvironment):
    """The worker's task: within the real environment, each agent reaches a random sub-goal."""

    def __init__(self, environment: BatchedEnvironment, subgoals: Subgoals, steps: int) -> None:
        self._environment, self._subgoals = environment, subgoals
        self.compilable = environment.compilable
        spec = environment.spec
        example = subgoals.worker_input(tf.zeros((1, spec.observation_size)), subgoals.low[None])
        self.spec = dataclasses.replace(
            spec.with_unit_actions(spec.action_size),
            observation_size=example.shape[-1],
            max_steps=min(steps, spec.max_steps),
            state_size=0,
        )

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        low, high = self._subgoals.low, self._subgoals.high
        shape = [batch_size, self.spec.num_agents, len(low)]
        goal = to_units(tf.random.stateless_uniform(shape, seed + 2, -1, 1), low, high)
        state, first = self._environment.reset(seed, batch_size)
        seen = self._subgoals.worker_input(first.observation, goal)
        first = first._replace(global_state=())
        return (state, first.observation, goal), first._replace(observation=seen)

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        inner, before, goal = state
        spec = self._environment.spec
        action = to_units(action, np.asarray(spec.action_low), np.asarray(spec.action_high))
        inner, after = self._environment.step(inner, action)
        # The task's own end is no part of reaching a goal, so the worker bootstraps through it.
        return (inner, after.observation, goal), after._replace(
            observation=self._subgoals.worker_input(after.observation, goal),
            reward=self._subgoals.worker_reward(before, after.observation, goal),
            terminated=tf.zeros_like(after.terminated),
            truncated=after.terminated | after.truncated,
            global_state=(),
        )
