"""Our teacher: TD3 with a Bernoulli actor for when, and a critic that is exact in expectation."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import gin
import tensorflow as tf

from tf_teach.agents import td3_losses
from tf_teach.agents.matd3 import Matd3
from tf_teach.agents.stacked_mlp import StackedMlp
from tf_teach.agents.td3_networks import Actors, Critics, swap
from tf_teach.agents.td3_settings import Td3
from tf_teach.config import checks
from tf_teach.hmat.advisor import Advice
from tf_teach.hmat.classroom import Classroom
from tf_teach.hmat.consultation import TeacherObservation
from tf_teach.hmat.teacher import Teacher


@gin.configurable
class LearnedTeacher(Teacher):
    """Learns when to advise, and what if asked to."""

    def __init__(
        self,
        td3: Td3 = gin.REQUIRED,
        what_from: str | None = None,
        entropy: float = 0.03,
        random_cycles: int = 10,
        update_every: int = 1,
        coin_flips: float = 0.1,
        value_scale: float = 5.0,
        budget: int | None = None,
    ) -> None:
        """
        Args:
            td3: Its learner.
            what_from: None advises the proposal g^ij as it is. Otherwise a network learns the
                goal from the 'proposal', the 'observation' alone, or 'everything' in eq. 3.
            entropy: Weighs the entropy of when, which keeps both choices in its experience.
            random_cycles: See `Teacher`, as for the rest.
        """
        super().__init__(td3, random_cycles, update_every, coin_flips, value_scale, budget)
        checks.one_of(self, (None, "proposal", "observation", "everything"), what_from=what_from)
        checks.non_negative(self, entropy=entropy)
        self._what_from, self._entropy = what_from, entropy

    def build(self, classroom: Classroom) -> None:
        agents, observation_size, goal_size = classroom.team.shape
        features = self._feature_size(classroom)
        columns = {
            None: (0, 0),
            "proposal": (0, goal_size),
            "observation": (goal_size, goal_size + agents * observation_size),
            "everything": (0, features),
        }[self._what_from]
        shape = (len(classroom.students), features, 1 + (goal_size if self._what_from else 0))
        self.agent = _BernoulliMatd3(
            shape,
            self.td3,
            actors=_WhenAndWhat(shape, self.td3.actor_hidden, columns),
            critics=PairwiseCritic(shape, self.td3.critic_hidden, shared=True),
        )
        self.agent.entropy = self._entropy

    def action(self, advice: Advice) -> tf.Tensor:
        when = tf.cast(advice.advise, tf.float32)[..., None]
        return tf.concat([when, advice.goal], axis=-1) if self._what_from else when

    def _policy(self, seen: TeacherObservation) -> tuple[tf.Tensor, tf.Tensor]:
        action = self.agent.actors.act(self.features(seen))
        return action[..., 0], action[..., 1:] if self._what_from else seen.proposal

    def _explore(self, probability: tf.Tensor, goal: tf.Tensor, chance: tf.Tensor) -> Advice:
        advice = super()._explore(probability, goal, chance)
        return advice if self._what_from else advice._replace(goal=goal)


def pairwise_value(coefficients: tf.Tensor, when: tf.Tensor) -> tf.Tensor:
    """V + Σ_k w_k A_k + Σ_{k<l} w_k w_l A_kl, for [..., K] choices w.

    It is linear in each w_k, so at probabilities it is the expectation over independent choices,
    at a cost of K² and not 2^K. For K = 2 it can be any table over the four joint choices.
    """
    choices = tf.unstack(when - 0.5, axis=-1)
    products = [a * b for a, b in itertools.combinations(choices, 2)]
    terms = tf.stack([tf.ones_like(choices[0]), *choices, *products], axis=-1)
    return tf.reduce_sum(coefficients * terms, axis=-1)


def bernoulli_entropy(logit: tf.Tensor) -> tf.Tensor:
    return tf.nn.softplus(logit) - logit * tf.sigmoid(logit)


class PairwiseCritic(Critics):
    """A network of the observations and goals gives the coefficients of `pairwise_value`."""

    def values(
        self, observation: tf.Tensor, actions: tf.Tensor, members: tuple[int, ...] | None = None
    ) -> tf.Tensor:
        coefficients = swap(self._outputs(observation, actions[..., 1:], members))
        return pairwise_value(coefficients, actions[..., 0])

    def _sizes(self, shape: tuple[int, int, int], hidden: Sequence[int]) -> list[int]:
        pairs, features, action_size = shape
        return [pairs * (features + action_size - 1), *hidden, 1 + pairs * (pairs + 1) // 2]


class _WhenAndWhat(Actors):
    """The probability of advising from all features, then the goal from some `columns`."""

    def __init__(
        self,
        shape: tuple[int, int, int],
        hidden: Sequence[int],
        columns: tuple[int, int],
        name: str = "teacher",
    ) -> None:
        pairs, features, action_size = shape
        super().__init__((pairs, features, 1), hidden, name=name)
        self._columns = slice(*columns)
        sizes = [columns[1] - columns[0], *hidden, action_size - 1]
        self.what = StackedMlp(pairs, sizes) if action_size > 1 else None

    def outputs(self, observation: tf.Tensor, members: tuple[int, ...] | None = None) -> tf.Tensor:
        when = super().outputs(observation, members)
        if self.what is None:
            return when
        return tf.concat([when, swap(self.what(swap(observation[..., self._columns])))], axis=-1)

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.sigmoid(outputs[..., :1]), tf.tanh(outputs[..., 1:])], axis=-1)


class _BernoulliMatd3(Matd3):
    """With probabilities as actions, TD3's target is expected SARSA's."""

    entropy = 0.0

    def _target_actions(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        on_goals = tf.concat([tf.zeros_like(noise[..., :1]), noise[..., 1:]], axis=-1)
        return super()._target_actions(outputs, on_goals)

    def _penalty(self, outputs: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        entropy = bernoulli_entropy(outputs[..., 0])
        penalty = td3_losses.policy_loss(self.entropy * entropy, weights)
        if outputs.shape[-1] > 1:
            penalty += super()._penalty(outputs[..., 1:], weights)
        return penalty
