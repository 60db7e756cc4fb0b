"""The worker: a TD3 policy that reaches sub-goals, trained on random ones and then frozen."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, State, TeamSpec, TimeStep
from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.subgoals import Subgoals
from tf_teach.agents.td3_networks import Actors
from tf_teach.agents.td3_settings import Td3
from tf_teach.agents.td3_training import Schedule, Td3Trainer
from tf_teach.agents.transitions import Transitions
from tf_teach.config import checks
from tf_teach.errors import ConfigError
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


class Worker:
    """One network that all agents use, so their bodies must be alike."""

    def __init__(self, environment: BatchedEnvironment, hierarchy: Hierarchy) -> None:
        spec, self.subgoals = environment.spec, hierarchy.subgoals
        self.subgoals.check(spec.observation_size)
        for bound in (np.asarray(spec.action_low), np.asarray(spec.action_high)):
            if np.any(bound != bound[0]):
                raise ConfigError("A Hierarchy needs all agents to have the same action space.")
        self._settings = [environment, hierarchy]
        self._episodes = hierarchy.episodes
        self.practice = Reaching(environment, self.subgoals, hierarchy.episode_steps)
        shape = (1, self.practice.spec.observation_size, spec.action_size)
        self.actors = _WorkerActor(shape, hierarchy.td3.actor_hidden, self.subgoals.squash)
        team = Matd3(shape, hierarchy.td3, actors=self.actors)
        self.trainer = _Td3TrainerPerAgent("worker", self.practice, team, hierarchy.schedule)

    def pretrain(self, run: Run) -> None:
        self.trainer.pretrain(run, self._episodes, self._settings)

    def act(self, observation: tf.Tensor, goal: tf.Tensor) -> tf.Tensor:
        """[B, N, A] actions in [-1, 1], toward [B, N, G] goals in their own units."""
        return self.actors.act(self.subgoals.worker_input(observation, goal))


class _WorkerActor(Actors):
    def __init__(
        self,
        shape: tuple[int, int, int],
        hidden: Sequence[int],
        squash: Callable[[tf.Tensor], tf.Tensor],
        name: str = "worker",
    ) -> None:
        super().__init__(shape, hidden, shared=True, name=name)
        self._squash = squash

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return self._squash(outputs)


class _Td3TrainerPerAgent(Td3Trainer):
    """Stores each agent's episode as an episode of a team of one."""

    def _play_round(
        self, seed: tf.Tensor, noise: tf.Tensor, random_share: tf.Tensor
    ) -> tuple[Transitions, tf.Tensor]:
        experience, mean_return = super()._play_round(seed, noise, random_share)

        def split(x: tf.Tensor) -> tf.Tensor:
            return tf.concat(tf.split(x, x.shape[2], axis=2), axis=0)

        return tf.nest.map_structure(split, experience), mean_return


class Reaching(BatchedEnvironment):
    """The worker's task: within the real environment, each agent reaches a random sub-goal."""

    def __init__(self, environment: BatchedEnvironment, subgoals: Subgoals, steps: int) -> None:
        self._environment, self._subgoals = environment, subgoals
        self.compilable = environment.compilable
        spec = environment.spec
        example = subgoals.worker_input(tf.zeros((1, spec.observation_size)), subgoals.low[None])
        bound = np.ones((spec.num_agents, spec.action_size), np.float32)
        steps = min(steps, spec.max_steps)
        self.spec = TeamSpec(spec.agents, example.shape[-1], spec.action_size, steps, -bound, bound)

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        low, high = self._subgoals.low, self._subgoals.high
        shape = [batch_size, self.spec.num_agents, len(low)]
        goal = to_units(tf.random.stateless_uniform(shape, seed + 2, -1, 1), low, high)
        state, first = self._environment.reset(seed, batch_size)
        seen = self._subgoals.worker_input(first.observation, goal)
        return (state, first.observation, goal), first._replace(observation=seen)

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        inner, before, goal = state
        spec = self._environment.spec
        action = to_units(action, np.asarray(spec.action_low), np.asarray(spec.action_high))
        inner, after = self._environment.step(inner, action)
        # The task's own end is no part of reaching a goal, so the worker bootstraps through it.
        return (inner, after.observation, goal), self.time_step(
            self._subgoals.worker_input(after.observation, goal),
            self._subgoals.worker_reward(before, after.observation, goal),
            truncated=after.terminated | after.truncated,
        )
