"""Training with no teacher, for any learner."""

from __future__ import annotations

import dataclasses
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from environments.trajectory import Trajectory
from tf_teach.agents.collector import Collector, Tally
from tf_teach.agents.experience import Experience, for_replay
from tf_teach.agents.learner import Learner
from tf_teach.agents.loop import Budget, Clock, Loop, log_losses
from tf_teach.compute.compiled import Compiled
from tf_teach.config import bindings, checks
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Policy
from tf_teach.policies.team import state_of
from tf_teach.runs.collection import Collection, Iteration
from tf_teach.runs.run import Run

_DEFAULT_WARM_UP = (Budget(1000), Budget(0, steps=25_000))


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Schedule:
    """How a team plays while it trains with no teacher.

    Attributes:
        round_episodes: Copies of the task that are played at once, before each block of updates.
        random_episodes: The warm-up, in which actions are uniformly random and nothing is updated.
            By default it is 1,000 episodes, 25,000 steps or half the budget, whichever is least.
        random_share: The share of actions that stay random after that.
        final_rate: Learning rates and noise fall linearly to this fraction.
        random_steps: The warm-up in steps, in place of `random_episodes`.
        unroll_steps: The most decisions that a copy plays between blocks of updates. Longer
            episodes carry on in the next unroll. None plays whole episodes, however long.
    """

    round_episodes: int = 32
    random_episodes: int | None = None
    random_share: float = 0.0
    final_rate: float = 0.1
    random_steps: int | None = None
    unroll_steps: int | None = 100

    def __post_init__(self) -> None:
        checks.fields(self, checks.count, "round_episodes")
        checks.fields(self, checks.fraction, "random_share", "final_rate")
        for name in ("random_episodes", "random_steps", "unroll_steps"):
            if getattr(self, name) is not None:
                checks.fields(self, checks.count if name == "unroll_steps" else checks.whole, name)
        if self.random_steps is not None:
            bindings.superseded(self, "random_episodes", by="random_steps")

    @property
    def warm_up(self) -> Budget | None:
        """None for the default."""
        if self.random_episodes is None and self.random_steps is None:
            return None
        return Budget(self.random_episodes or 0, self.random_steps)


class Trainer(Loop):
    """Each iteration plays one unroll and makes one block of updates.

    Attributes:
        environment: Where it plays.
        learner: What it trains.
        experience: Its replay table.
        collection: What collectors in other processes can do for it.
        whole_episodes: Never cuts an episode, whatever the schedule says.
    """

    whole_episodes = False

    def __init__(
        self,
        name: str,
        environment: BatchedEnvironment,
        learner: Learner,
        schedule: Schedule,
        budget: Budget,
        collect_policy: Policy | None = None,
        table: str | None = None,
    ) -> None:
        """`name` labels its metrics, seeds and progress bar, and by default its replay table."""
        self.environment, self.learner, self.schedule = environment, learner, schedule
        self._policy = policy = collect_policy or learner.collect_policy
        unroll_steps = None if self.whole_episodes else schedule.unroll_steps
        collector = Collector(environment, policy, schedule.round_episodes, unroll_steps)
        super().__init__(name, collector, budget)
        self.experience = Experience(table or name, learner.policy, learner.replay, collector)
        self._cost = tf.Variable(np.zeros(2), trainable=False)  # Cached with the weights.
        self._exploration = tf.Variable([1.0, 0.0], trainable=False)  # Scale and random share.
        self._play = Compiled(self._play_unroll, environment.compilable)
        shared = [*policy.variables.values(), self._exploration]
        self.collection = Collection(self.experience.name, shared, self._add_unroll, len(Tally()))
        most_steps = self.budget.episodes * environment.spec.max_steps * environment.horizon
        most_episodes = self.budget.steps or self.budget.episodes
        self._check_warm_up(Clock(episodes=most_episodes, steps=self.budget.steps or most_steps))

    def tables(self) -> dict[str, int]:
        return {self.experience.name: self.experience.capacity}

    def train(self, run: Run) -> None:
        """Trains the learner from the weights that it has, or from the run's checkpoint."""
        run.track(self.stage, self.learner.variables)
        run.track(f"{self.stage} episodes", self.collector.variables, finite=False)
        self.run(run)
        self._check_warm_up(self.clock(run))

    def pretrain(self, run: Run, settings: object) -> None:
        """Takes the policy's weights from the cache, where `settings` name them, or trains them."""

        def train() -> None:
            self.learner.restart(run.seed_for(self.stage, "weights"))
            self.train(run)
            clock = self.clock(run)
            self._cost.assign(np.nan_to_num([clock.episodes, clock.steps]))
            self.experience.table(run).clear()

        self._cost.assign(np.zeros(2))
        variables = self.learner.policy.variables | {"cost": self._cost}
        run.pretrain(self.stage, settings, variables, train)

    @property
    def cost(self) -> tuple[float, float]:
        """The episodes and steps that `pretrain` stands for. Format 1 recorded neither."""
        episodes, steps = self._cost.numpy()
        return episodes if steps else self.budget.episodes, steps or np.nan

    def collect(self, run: Run, clock: Clock) -> Tally:
        share = 1.0 if self._warming_up(clock) else self.schedule.random_share
        self._exploration.assign([self._rate(clock), share])
        tally = Tally(*run.gather(self.collection, clock.iteration))
        if tally.episodes:
            mean = tally.total_return / tally.episodes
            run.log(f"{self.stage}/training_return", self.position(clock), mean)
        return tally

    def update(self, run: Run, before: Clock, after: Clock) -> None:
        if not self._warming_up(after):
            seed = run.seed_for(self.stage, "learn", before.iteration)
            losses = self.learner.update(self.experience.sample(run), seed, self._rate(before))
            log_losses(run, self.stage, self.position(before), losses)

    def _rate(self, clock: Clock) -> float:
        return 1 - (1 - self.schedule.final_rate) * self.progress(clock)

    def _warming_up(self, clock: Clock) -> bool:
        if warm_up := self.schedule.warm_up:
            return self.progress(clock, warm_up) < 1
        shares = [2 * self.progress(clock), *(self.progress(clock, x) for x in _DEFAULT_WARM_UP)]
        return max(shares) < 1

    def _check_warm_up(self, end: Clock) -> None:
        if self._warming_up(end):
            name = "random_episodes" if self.schedule.random_steps is None else "random_steps"
            raise ConfigError(
                f"'{self.stage}' would learn nothing: its budget ends within its warm-up, "
                f"Schedule.{name} = {getattr(self.schedule, name)}. Raise one or lower the other."
            )

    def _add_unroll(self, run: Run, iteration: Iteration) -> np.ndarray:
        trajectory, tally = self._play(self._play_seed(run, iteration.number))
        self.experience.add(run, trajectory)
        return tally.numpy()

    def _play_seed(self, run: Run, number: int) -> np.ndarray:
        return run.seed_for(self.stage, "play", number)

    def _split(self, seed: tf.Tensor) -> list[tf.Tensor]:
        """The seeds of the starts and of the noise. `GaussianPolicy` offsets its own."""
        return [seed, seed]

    def _play_unroll(self, seed: tf.Tensor) -> tuple[Trajectory, Any]:
        shape = [self.collector.slots, self.collector.copies]
        start_seed, noise_seed = self._split(seed)
        noise = self._policy.noise(noise_seed, shape, *tf.unstack(self._exploration))
        trajectory, tally = self.collector.unroll(self._policy, start_seed, noise)
        memory = state_of(self.learner.collect_policy, self._policy, trajectory.policy_state)
        return for_replay(trajectory._replace(policy_state=memory)), tally
