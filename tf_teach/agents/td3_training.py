"""Plain training of a TD3 team, with no teacher: play a round of episodes, then update."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, TeamSpec, TimeStep
from environments.rollout import Episodes, rollout
from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.td3_networks import Actors
from tf_teach.agents.transitions import Transitions
from tf_teach.compute.compiled import Compiled
from tf_teach.compute.seeds import derive_seed
from tf_teach.config import checks
from tf_teach.replay.interface import Table
from tf_teach.runs.experiment import Collection, Turn
from tf_teach.runs.run import Run

REPORTING_SEED = derive_seed("reporting")
"""Every team is scored on the starts that this seed gives, whatever the run's own seed."""


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Schedule:
    """How a team plays while it trains alone.

    Attributes:
        round_episodes: Episodes played at once, before each block of updates.
        random_episodes: Episodes of uniformly random actions at the start.
        random_share: The share of actions that stay random after that.
        final_rate: Learning rates and noise fall linearly to this fraction.
    """

    round_episodes: int = 32
    random_episodes: int = 1000
    random_share: float = 0.0
    final_rate: float = 0.1

    def __post_init__(self) -> None:
        checks.fields(self, checks.count, "round_episodes")
        checks.fields(self, checks.whole, "random_episodes")
        checks.fields(self, checks.fraction, "random_share", "final_rate")

    def rounds(self, episodes: int) -> int:
        return -(-episodes // self.round_episodes)

    def rate(self, done: int, rounds: int) -> float:
        return 1 - (1 - self.final_rate) * done / rounds


def standard_normal(uniform: tf.Tensor) -> tf.Tensor:
    """From uniform draws in [-1, 1], so that one draw serves every kind of noise."""
    return 2**0.5 * tf.math.erfinv(uniform * (1 - 1e-6))


class Exploration:
    """A batch of episodes' worth of exploration, drawn before the rollout."""

    def __init__(
        self,
        seed: tf.Tensor,
        spec: TeamSpec,
        count: int,
        noise: tf.Tensor | float,
        random_share: tf.Tensor | float,
    ) -> None:
        """`noise` and `random_share` broadcast to [B, N, 1]."""
        shape = [3, spec.max_steps, count, spec.num_agents, spec.action_size]
        normal, uniform, coin = tf.unstack(tf.random.stateless_uniform(shape, seed + 1, -1, 1))
        self._noise = noise * standard_normal(normal)
        self._uniform, self._random = uniform, (coin[..., :1] + 1) / 2 < random_share

    def __call__(self, action: tf.Tensor, t: tf.Tensor) -> tf.Tensor:
        draws = (self._noise, self._uniform, self._random)
        noise, uniform, random = (tf.gather(x, t) for x in draws)
        return tf.where(random, uniform, tf.clip_by_value(action + noise, -1.0, 1.0))


def play(
    environment: BatchedEnvironment,
    actors: Actors,
    seed: tf.Tensor,
    count: int,
    explore: Exploration | None = None,
) -> Episodes:
    """Plays `count` unadvised episodes."""

    def policy(time_step: TimeStep, carry: tuple, t: tf.Tensor) -> tuple[tf.Tensor, tuple, tuple]:
        action = actors.act(time_step.observation)
        return explore(action, t) if explore else action, carry, ()

    return rollout(environment, policy, environment.reset(seed, count))


def scorer(environment: BatchedEnvironment, actors: Actors, count: int) -> Callable[..., float]:
    """A compiled function for the noise-free mean return on the reporting starts.

    With `at_random=True` it scores uniformly random actions instead.
    """

    def score(seed: tf.Tensor, at_random: bool) -> tf.Tensor:
        explore = Exploration(seed, environment.spec, count, 0.0, 1.0) if at_random else None
        return tf.reduce_mean(play(environment, actors, seed, count, explore).returns)

    compiled = Compiled(score, environment.compilable)
    return lambda at_random=False: float(compiled(REPORTING_SEED, at_random))


class Td3Trainer:
    """Trains `team` in an environment whose actions span [-1, 1]."""

    def __init__(
        self, name: str, environment: BatchedEnvironment, team: Matd3, schedule: Schedule
    ) -> None:
        """`name` labels its replay table, metrics, seeds and progress bar."""
        self.name, self.team, self.schedule = name, team, schedule
        self.environment = environment
        self._play = Compiled(self._play_round, environment.compilable)
        self.collection = Collection(name, team.actors.variables, self._collect)

    def tables(self) -> dict[str, int]:
        return {self.name: self.team.settings.replay_episodes}

    def train(
        self,
        run: Run,
        episodes: int,
        known: dict[int, list[np.ndarray]] | None = None,
        after_round: Callable[[int], None] | None = None,
    ) -> None:
        """Trains from the `known` weights or from scratch. `after_round` gets the rounds done."""
        name, team, schedule = self.name, self.team, self.schedule
        table = self._table(run)
        team.restart(run.seed_for(name, "weights"), known)
        run.track(name, team.state)
        rounds = schedule.rounds(episodes)
        for index in run.steps(name, rounds):
            if after_round and index == 0:
                after_round(0)
            played = index * schedule.round_episodes
            run.log(f"{name}/training_return", played, run.gather(self.collection, index, rounds))
            if played + schedule.round_episodes >= schedule.random_episodes:
                sample = table.sample(team.settings.sampled_episodes)
                seed, rate = run.seed_for(name, "learn", index), schedule.rate(index, rounds)
                log_losses(run, name, played, team.learn(sample, seed, rate))
            if after_round:
                after_round(index + 1)

    def pretrain(self, run: Run, episodes: int, settings: object) -> None:
        """Takes the team's weights from the cache, where `settings` name them, or trains them."""

        def train() -> None:
            self.train(run, episodes)
            self._table(run).clear()

        run.pretrain(self.name, settings, self.team.weights, train)

    def _collect(self, run: Run, turn: Turn) -> float:
        schedule = self.schedule
        warming_up = turn.step * schedule.round_episodes < schedule.random_episodes
        experience, mean_return = self._play(
            run.seed_for(self.name, "play", turn.number),
            np.float32(schedule.rate(turn.step, turn.steps) * self.team.settings.exploration_noise),
            np.float32(1.0 if warming_up else schedule.random_share),
        )
        self._table(run).add(experience)
        return float(mean_return)

    def _table(self, run: Run) -> Table:
        steps = self.environment.spec.max_steps
        return run.table(self.name, Transitions.layout(steps, self.team.shape))

    def _play_round(
        self, seed: tf.Tensor, noise: tf.Tensor, random_share: tf.Tensor
    ) -> tuple[Transitions, tf.Tensor]:
        team, count = self.team, self.schedule.round_episodes
        learning = np.isin(np.arange(team.shape[0]), team.learners).astype(np.float32)[:, None]
        spec = self.environment.spec
        explore = Exploration(seed, spec, count, noise * learning, random_share * learning)
        episodes = play(self.environment, team.actors, seed, count, explore)
        return Transitions.of(episodes), tf.reduce_mean(episodes.returns)


def log_losses(run: Run, name: str, step: int, losses: dict[str, np.ndarray]) -> None:
    """Logs a block's losses, and stops the run if one is not finite."""
    run.check_finite({f"{name} {network}": losses[network] for network in ("critic", "actor")})
    for network, loss in losses.items():
        run.log(f"{name}/{network}_loss", step, float(loss))
