"""Exports a Q team as a SavedModel that loads with TensorFlow alone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from tf_teach.agents.q_networks import View
from tf_teach.agents.q_team import QTeam
from tf_teach.policies.saved_model import export, require_shape


def export_team(team: QTeam, directory: Path) -> Path:
    """Saves the greedy policy, with the signatures `serving_default`, `masked` and `together`.

    `state` is a flag that the episode has begun, then the last observations if the network
    reads them. `serving_default` has no mask, so it keeps each agent to the actions that it was
    ever allowed in training, which leaves out a smaller action space's padding.
    """
    spec, remembers = team.spec, team.network.remembers
    seen = [spec.num_agents, spec.observation_size]
    choices = [spec.num_agents, spec.action_size]
    state_size = 1 + remembers * spec.num_agents * spec.observation_size
    ever_allowed = team.ever_allowed.numpy()
    inputs = [
        tf.TensorSpec([None, *seen], name="observation"),
        tf.TensorSpec([None, state_size], name="state"),
        tf.TensorSpec([None, *choices], tf.bool, name="action_mask"),
    ]

    def respond(
        act: Callable[[View], tf.Tensor],
        observation: tf.Tensor,
        state: tf.Tensor,
        action_mask: tf.Tensor,
    ) -> dict:
        observation = require_shape("observation", observation, [None, *seen])
        batch = tf.shape(observation)[0]
        state = require_shape("state", state, [batch, state_size])
        action_mask = require_shape("action_mask", action_mask, [batch, *choices])
        previous, next_state = observation, tf.ones_like(state[:, :1])
        if remembers:
            begun = state[:, :1, None] > 0
            previous = tf.where(begun, tf.reshape(state[:, 1:], [-1, *seen]), observation)
            next_state = tf.concat([next_state, tf.reshape(observation, [-1, state_size - 1])], 1)
        action = act(View.of_team(observation, previous, action_mask))
        return {"action": action + spec.first_choice, "state": next_state}

    masked, together = (
        tf.function(functools.partial(respond, act), input_signature=inputs, autograph=False)
        for act in (team.act, team.act_together)
    )

    @tf.function(input_signature=inputs[:2], autograph=False)
    def serving_default(observation: tf.Tensor, state: tf.Tensor) -> dict:
        batch = tf.shape(require_shape("observation", observation, [None, *seen]))[0]
        return masked(observation, state, tf.tile(ever_allowed[None], [batch, 1, 1]))

    module = tf.Module()
    module.weights = list(team.network.weights)
    signatures = {"serving_default": serving_default, "masked": masked, "together": together}
    return export(module, signatures, directory)
