"""A teacher that learns, from the students' own replay, whom to follow and how much to imitate."""

from __future__ import annotations

from pathlib import Path

import gin
import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.advice.method import Method, Standing
from tf_teach.agents.normalizers import Normalizer, RewardNormalizer, restart_statistics
from tf_teach.agents.optimizer import Adam
from tf_teach.agents.td3.settings import usual_discount
from tf_teach.agents.td3.stacked_mlp import StackedMlp
from tf_teach.agents.weights import named, prefixed
from tf_teach.compute.compiled import Compiled
from tf_teach.config import checks
from tf_teach.policies import saved_model

_WIDTHS, _LEARNING_RATE, _TRACE_DECAY = (64, 64), 2e-3, 0.9
_UPDATES, _ROWS_PER_SOURCE, _OLD_ITEMS = 10, 64, 32
_FIRST_TRIALS, _TRIAL_STEPS, _TRIAL_SHARE = 0.7, 20_000, 0.15


@gin.configurable
class ValueTeacher(Method):
    """Has one value for each source: what the team gets from here by following it.

    Values are in standard deviations of the reward for each step.

    Args:
        hold: The steps between its choices of a source.
        margin: What an expert's value must beat the student's by. It keeps a useless expert from
            being copied where values tie.
        full_lead: The further lead at which an expert is imitated in full.
        imitation: Scales how strongly the student imitates.
        practice: The share of choices that go to the student, whatever the values.
        trials: The share that go to a random source, once the first trials are over.
    """

    def __init__(
        self,
        hold: int = 10,
        margin: float = 0.02,
        full_lead: float = 0.1,
        imitation: float = 1.0,
        practice: float = 0.2,
        trials: float = 0.05,
    ) -> None:
        checks.count(self, hold=hold)
        checks.non_negative(self, margin=margin, imitation=imitation)
        checks.positive(self, full_lead=full_lead)
        checks.fraction(self, practice=practice, trials=trials)
        self._hold, self._margin, self._full_lead = hold, margin, full_lead
        self._imitation, self._practice, self._last_trials = imitation, practice, trials

    def build(self, spec: TeamSpec, learners: tuple[int, ...], experts: int) -> None:
        self._spec, self._learners, self._sources = spec, list(learners), experts + 1
        self._gamma, size = usual_discount(spec), spec.num_agents * spec.observation_size
        self._inputs, self._rewards = Normalizer(1, size), RewardNormalizer(1, self._gamma)
        self._network = StackedMlp(1, [size, *_WIDTHS, self._sources])
        self._optimizer = Adam(named(self._network), _LEARNING_RATE)
        self._trials = tf.Variable(0.0, trainable=False)
        parts = {"inputs": self._inputs, "rewards": self._rewards, "values": self._network}
        self.variables = prefixed(
            {name: named(x) for name, x in parts.items()} | {"optimizer": self._optimizer.state}
        )
        self._assess, self._block = Compiled(self._assessed), Compiled(self._update_block)

    def restart(self, seed: np.ndarray) -> None:
        self._network.randomize(np.random.default_rng(seed))
        restart_statistics(self._inputs, self._rewards)
        self._optimizer.restart()

    def prepare(self, standing: Standing) -> None:
        over = max(standing.steps / _TRIAL_STEPS, standing.progress / _TRIAL_SHARE)
        self._trials.assign(np.interp(over, [0, 1], [_FIRST_TRIALS, self._last_trials]).item())

    def values(self, observation: tf.Tensor) -> tf.Tensor:
        """[B, K + 1] from [B, N, O]."""
        joint = tf.reshape(observation, [1, -1, self._inputs.mean.shape[-1]])
        return self._network(self._inputs.standardize(joint))[0] * self._step_share

    def best_source(self, values: tf.Tensor) -> tf.Tensor:
        """[B] int32."""
        bonus = self._margin * tf.one_hot(0, self._sources)
        return tf.argmax(values + bonus, axis=-1, output_type=tf.int32)

    def choose(
        self, observation: tf.Tensor, steps: tf.Tensor, last: tf.Tensor, uniform: tf.Tensor
    ) -> tf.Tensor:
        coin, any_source = uniform[:, 0], tf.cast(uniform[:, 1] * self._sources, tf.int32)
        source = tf.where(coin >= 1 - self._practice, 0, self.best_source(self.values(observation)))
        source = tf.where(coin < self._trials, tf.minimum(any_source, self._sources - 1), source)
        return tf.where(steps % self._hold == 0, source, last)

    def imitation(self, sample: Trajectory, recent: Trajectory, seed: np.ndarray) -> np.ndarray:
        both = tf.nest.map_structure(lambda *x: np.concatenate(x), recent, sample)
        new, team = len(recent.played), self._as_one_agent(both)
        latest = tf.nest.map_structure(lambda x: x[:new], team)
        self._inputs.observe(latest.observation[:, :-1], latest.active)
        self._rewards.observe(latest, latest.active)
        values, reward = (x.numpy() for x in self._assess(team))
        usable = both.extras.agrees & both.played[..., None]
        usable[new:, :, 0] = False  # The student that played those is gone.
        used = slice(new + _OLD_ITEMS)
        # No mean of rewards lies outside their range. Unbounded, errors can feed on themselves.
        bounded = values[used].clip(min(reward.min(), 0), max(reward.max(), 0))
        targets = returns_while_following(
            self._step_share * reward[used],
            self._gamma * team.discount[used],
            bounded,
            usable[used],
            _TRACE_DECAY,
        )
        self._learn(team.observation[used], targets, usable[used], np.random.default_rng(seed))
        lead = values[new:, :-1, 1:] - values[new:, :-1, :1] - self._margin
        return self._imitation * np.clip(lead / self._full_lead, 0, 1) * (lead == _most(lead))

    def export(self, directory: Path) -> None:
        """Saves a model from the team's observation to the values and the best source."""

        @saved_model.signature(observation=[self._spec.num_agents, self._spec.observation_size])
        def advise(observation: tf.Tensor) -> dict[str, tf.Tensor]:
            values = self.values(saved_model.require_finite("observation", observation))
            return {"values": values, "source": self.best_source(values)}

        module = tf.Module()
        module.weights = [*self._inputs.weights, *self._network.weights]
        saved_model.export(module, {"serving_default": advise}, directory)

    @property
    def _step_share(self) -> float:
        """Turns a discounted sum into a mean over its steps."""
        return 1 - self._gamma

    def _as_one_agent(self, sample: Trajectory) -> Trajectory:
        """It sees all that the team sees, and is paid the learners' mean reward."""
        seen, learners = sample.observation, self._learners
        return Trajectory(
            observation=seen.reshape(*seen.shape[:2], 1, -1),
            action=(),
            reward=sample.reward[..., learners].mean(axis=-1, keepdims=True),
            discount=sample.discount.max(axis=-1, keepdims=True),
            active=sample.played[..., None],
            played=sample.played,
            imitate=(),
        )

    def _assessed(self, team: Trajectory) -> tuple[tf.Tensor, tf.Tensor]:
        values = tf.reshape(self.values(team.observation), [*team.observation.shape[:2], -1])
        return values, self._rewards.standardize(team).reward

    def _learn(
        self,
        observation: np.ndarray,
        targets: np.ndarray,
        usable: np.ndarray,
        generator: np.random.Generator,
    ) -> None:
        """Each source gets an equal part of every batch, however seldom it was followed."""
        counts = usable.sum(axis=(0, 1))
        places = np.argwhere(usable)
        chance = 1 / counts[places[:, 2]]
        size = _UPDATES, _ROWS_PER_SOURCE * self._sources
        drawn = generator.choice(places, size, p=chance / chance.sum())
        item, slot, source = np.moveaxis(drawn, -1, 0)
        self._block(observation[item, slot], source.astype(np.int32), targets[item, slot, source])

    def _update_block(self, observation: tf.Tensor, source: tf.Tensor, target: tf.Tensor) -> None:
        def update(index: tf.Tensor) -> tuple[tf.Tensor]:
            seen, head, wanted = (tf.gather(x, index) for x in (observation, source, target))
            with tf.GradientTape() as tape:
                value = tf.reduce_sum(self.values(seen) * tf.one_hot(head, self._sources), axis=-1)
                loss = tf.reduce_mean(tf.square(value - wanted))
            self._optimizer.step(loss, tape)
            return (index + 1,)

        tf.while_loop(lambda index: index < _UPDATES, update, (0,), parallel_iterations=1)


def returns_while_following(
    reward: np.ndarray, discount: np.ndarray, values: np.ndarray, follows: np.ndarray, decay: float
) -> np.ndarray:
    """[B, T, K + 1] λ-returns, which bootstrap in full where the team stops following a source.

    `reward` and `discount` are [B, T, 1]; `values` [B, T + 1, K + 1], `follows` [B, T, K + 1].
    """
    returns = reward + discount * values[:, 1:]
    for t in reversed(range(returns.shape[1] - 1)):
        surprise = follows[:, t + 1] * (returns[:, t + 1] - values[:, t + 1])
        returns[:, t] += discount[:, t] * decay * surprise
    return returns


def _most(x: np.ndarray) -> np.ndarray:
    return x.max(axis=-1, keepdims=True)
