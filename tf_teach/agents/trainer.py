"""Training with no teacher, for any learner."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from environments.trajectory import Trajectory
from tf_teach.agents.collector import Collector, Tally
from tf_teach.agents.experience import Experience, for_replay
from tf_teach.agents.learner import Learner, Losses
from tf_teach.agents.loop import MOST_POINTS, Budget, Clock, Loop, log_losses
from tf_teach.compute.compiled import Compiled
from tf_teach.config import bindings, checks
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Policy
from tf_teach.policies.team import state_of
from tf_teach.runs.collection import Collection, Iteration
from tf_teach.runs.run import Run

_COPIES = 16
_WARM_UP, _WARM_UP_SHARE = Budget(0, steps=10_000), 0.1
_BLOCKS, _DECISIONS_PER_BLOCK = 1000, (100, 500)


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Schedule:
    """How a team plays while it trains with no teacher.

    Attributes:
        round_episodes: Copies of the task that are played at once, before each block of updates.
            By default 16 are, and blocks keep pace with the steps: 1,000 of them in the budget,
            but no more than one for 100 decisions, and no fewer than one for 500.
        random_episodes: The warm-up, in which actions are uniformly random and nothing is updated.
            By default it is 10,000 steps, or a tenth of the budget if that is less.
        random_share: The share of actions that stay random after that.
        final_rate: Learning rates and noise fall linearly to this fraction.
        random_steps: The warm-up in steps, in place of `random_episodes`.
        unroll_steps: The most decisions that a copy plays between blocks of updates. Longer
            episodes carry on in the next unroll. None plays whole episodes, however long.
    """

    round_episodes: int | None = None
    random_episodes: int | None = None
    random_share: float = 0.0
    final_rate: float = 0.1
    random_steps: int | None = None
    unroll_steps: int | None = 100

    def __post_init__(self) -> None:
        checks.fields(self, checks.fraction, "random_share", "final_rate")
        checks.fields(self, checks.optional(checks.count), "round_episodes", "unroll_steps")
        checks.fields(self, checks.optional(checks.whole), "random_episodes", "random_steps")
        if self.random_steps is not None:
            bindings.superseded(self, "random_episodes", by="random_steps")

    @property
    def copies(self) -> int:
        return self.round_episodes or _COPIES

    @property
    def warm_up(self) -> Budget | None:
        """None for the default."""
        if self.random_episodes is None and self.random_steps is None:
            return None
        return Budget(self.random_episodes or 0, self.random_steps)


class Trainer(Loop):
    """Each iteration plays one unroll, and makes the blocks of updates that are then due.

    Attributes:
        environment: Where it plays.
        learner: What it trains.
        experience: Its replay table.
        collection: What collectors in other processes can do for it.
        whole_episodes: Never cuts an episode, whatever the schedule says.
        learns_in_warm_up: Updates from the start.
    """

    whole_episodes = learns_in_warm_up = False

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
        collector = Collector(environment, policy, schedule.copies, unroll_steps)
        super().__init__(name, collector, budget)
        self.experience = Experience(table or name, learner.policy, learner.replay, collector)
        self._cost = tf.Variable(np.zeros(2), trainable=False)  # Cached with the weights.
        # The scale of the noise, the share of random actions, and the most slots to play.
        self._orders = tf.Variable([1.0, 0.0, collector.slots], trainable=False)
        self._play = Compiled(self._play_unroll, environment.compilable and policy.compilable)
        shared = [*policy.variables.values(), self._orders]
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
        self._orders.assign([self._rate(clock), self._random_share(clock), self._limit(clock)])
        tally = Tally(*run.gather(self.collection, clock.iteration))
        if tally.episodes:
            mean = tally.total_return / tally.episodes
            run.log(f"{self.stage}/training_return", self.position(clock), mean)
        return tally

    def update(self, run: Run, before: Clock, after: Clock) -> None:
        losses: Losses = {}
        for block in range(self._blocks_due(before, after)):
            seed = self._update_seed(run, before.iteration) + block
            losses = self.learner.update(self._sample(run, seed), seed, self._rate(before))
        self._record_losses(run, before, losses)

    def _sample(self, run: Run, seed: np.ndarray) -> Trajectory:
        return self.experience.sample(run)

    def _blocks_due(self, before: Clock, after: Clock) -> int:
        if self._warming_up(after) and not self.learns_in_warm_up:
            return 0
        if self.schedule.round_episodes:
            return 1
        horizon = self.environment.horizon
        decisions = self.budget.in_steps(self.environment) / horizon
        steps = horizon * np.clip(decisions / _BLOCKS, *_DECISIONS_PER_BLOCK)
        # However small the budget, it ends with a block.
        return max(int(after.steps // steps - before.steps // steps), self.progress(after) >= 1)

    def _record_losses(self, run: Run, clock: Clock, losses: Losses) -> None:
        log_losses(run, self.stage, self.position(clock), losses)

    def _limit(self, clock: Clock) -> int:
        """Slots that keep to a budget in steps, and don't spend a small one in a few unrolls."""
        if not (total := self.budget.steps):
            return self.collector.slots
        most = total / MOST_POINTS if self.collector.continues else total
        each = self.collector.copies * self.environment.horizon
        return math.ceil(min(total - clock.steps, most) / each)

    def _random_share(self, clock: Clock) -> float:
        if self._warming_up(clock):
            return 1.0
        falling = self.learner.exploration_share
        return max(1 - self.progress(clock) / falling if falling else 0, self.schedule.random_share)

    def _rate(self, clock: Clock) -> float:
        return 1 - (1 - self.schedule.final_rate) * self.progress(clock)

    def _warming_up(self, clock: Clock) -> bool:
        if warm_up := self.schedule.warm_up:
            return self.progress(clock, warm_up) < 1
        return self.progress(clock) < _WARM_UP_SHARE and self.progress(clock, _WARM_UP) < 1

    def _check_warm_up(self, end: Clock) -> None:
        if self._warming_up(end):
            name = "random_episodes" if self.schedule.random_steps is None else "random_steps"
            raise ConfigError(
                f"'{self.stage}' would learn nothing: its budget ends within its warm-up, "
                f"Schedule.{name} = {getattr(self.schedule, name)}. Raise one or lower the other."
            )

    def _add_unroll(self, run: Run, iteration: Iteration) -> np.ndarray:
        trajectory, tally = self._play(self._play_seed(run, iteration.number))
        self._store(run, trajectory)
        return tally.numpy()

    def _store(self, run: Run, trajectory: Trajectory) -> None:
        self.experience.add(run, trajectory)

    def _play_seed(self, run: Run, number: int) -> np.ndarray:
        return run.seed_for(self.stage, "play", number)

    def _update_seed(self, run: Run, iteration: int) -> np.ndarray:
        return run.seed_for(self.stage, "learn", iteration)

    def _split(self, seed: tf.Tensor) -> list[tf.Tensor]:
        """The seeds of the starts and of the noise. `GaussianPolicy` offsets its own."""
        return [seed, seed]

    def _play_unroll(self, seed: tf.Tensor) -> tuple[Trajectory, Any]:
        shape = [self.collector.slots, self.collector.copies]
        start_seed, noise_seed = self._split(seed)
        scale, random_share, limit = tf.unstack(self._orders)
        noise = self._policy.noise(noise_seed, shape, scale, random_share)
        limit = tf.cast(limit, tf.int32) if self.budget.steps else None
        trajectory, tally = self.collector.unroll(self._policy, start_seed, noise, limit)
        return self._for_replay(trajectory), tally

    def _for_replay(self, played: Trajectory) -> Trajectory:
        memory = state_of(self.learner.collect_policy, self._policy, played.policy_state)
        return for_replay(played._replace(policy_state=memory))
