"""TD3 for an action that starts with a yes or no, with a critic that is exact in expectation."""

from __future__ import annotations

import dataclasses
import itertools

import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.agents.td3 import losses
from tf_teach.agents.td3.agent import Matd3Agent
from tf_teach.agents.td3.networks import Actors, Critics, swap
from tf_teach.agents.td3.settings import Td3Settings
from tf_teach.agents.td3.stacked_mlp import StackedMlp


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

    def _sizes(self, spec: TeamSpec) -> tuple[int, int]:
        agents = spec.num_agents
        return agents * (spec.action_size - 1), 1 + agents * (agents + 1) // 2


class _WhenAndWhat(Actors):
    """The probability of a yes from the whole observation, then a vector from some `columns`."""

    def __init__(
        self, spec: TeamSpec, settings: Td3Settings, columns: slice, name: str = "actors"
    ) -> None:
        super().__init__(dataclasses.replace(spec, action_size=1), settings, name=name)
        self._columns = columns
        sizes = [columns.stop - columns.start, *settings.actor_hidden, spec.action_size - 1]
        self.what = StackedMlp(spec.num_agents, sizes) if spec.action_size > 1 else None

    def outputs(self, observation: tf.Tensor, members: tuple[int, ...] | None = None) -> tf.Tensor:
        when = super().outputs(observation, members)
        if self.what is None:
            return when
        what = self.what(self.standardized(swap(observation))[..., self._columns])
        return tf.concat([when, swap(what)], axis=-1)

    def squash(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.sigmoid(outputs[..., :1]), tf.tanh(outputs[..., 1:])], axis=-1)


class BernoulliAgent(Matd3Agent):
    """With probabilities as actions, TD3's target is expected SARSA's."""

    def __init__(
        self, spec: TeamSpec, settings: Td3Settings, columns: slice, entropy: float
    ) -> None:
        """`entropy` weighs that of the yes or no."""
        actors = _WhenAndWhat(spec, settings, columns)
        critics = PairwiseCritic(spec, settings, shared=True)
        super().__init__(spec, settings, actors=actors, critics=critics)
        self._entropy = entropy

    def _target_actions(self, outputs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        on_goals = tf.concat([tf.zeros_like(noise[..., :1]), noise[..., 1:]], axis=-1)
        return super()._target_actions(outputs, on_goals)

    def _penalty(self, outputs: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        entropy = bernoulli_entropy(outputs[..., 0])
        penalty = losses.policy_loss(self._entropy * entropy, weights)
        if outputs.shape[-1] > 1:
            penalty += super()._penalty(outputs[..., 1:], weights)
        return penalty
