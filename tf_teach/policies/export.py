"""The one exporter of teams: any policy as a SavedModel, and such a SavedModel as a policy."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec, TimeStep
from tf_teach.errors import ConfigError
from tf_teach.policies import saved_model
from tf_teach.policies.policy import Policy, PolicyStep, observing


def export_team(
    policy: Policy,
    directory: Path,
    usual_mask: np.ndarray | bool = True,
    absent: Sequence[int] = (),
) -> Path:
    """Saves `serving_default`, and for discrete actions also `masked` and `together`.

    The policy's state is flattened into `state`. A policy with none gets one number, which is
    set to 1 once the episode has begun.

    Args:
        policy: Acts in the task's own units.
        directory: Holds the versions.
        usual_mask: [N, A] bool, the choices that `serving_default` may make, since it has no mask.
        absent: The agents whose policy it lacks. Their actions mean nothing.
    """
    spec, layout = policy.spec, policy.initial_state(1)
    parts = tf.nest.flatten(layout)
    sizes = [math.prod(part.shape) for part in parts]
    shapes = {"observation": [spec.num_agents, spec.observation_size], "state": [sum(sizes) or 1]}

    def serve(actor: Policy, observation: Any, state: Any, action_mask: Any = ()) -> dict:
        observation = saved_model.require_finite("observation", observation)
        state = tf.where(tf.math.is_finite(state), state, 0.0)
        unpacked = [
            tf.cast(tf.reshape(flat, [-1, *part.shape[1:]]), part.dtype)
            for flat, part in zip(tf.split(state, sizes, 1) if parts else [], parts, strict=True)
        ]
        time_step = observing(observation)._replace(action_mask=action_mask)
        step = actor.act(time_step, tf.nest.pack_sequence_as(layout, unpacked))
        packed = [
            tf.reshape(tf.cast(part, tf.float32), [-1, size])
            for part, size in zip(tf.nest.flatten(step.state), sizes, strict=True)
        ]
        return {
            "action": _as_served(spec, step.action),
            "state": tf.concat(packed, axis=1) if packed else tf.ones_like(state),
        }

    alone = functools.partial(serve, policy.decentralized())
    if not spec.discrete:
        signatures = {"serving_default": saved_model.signature(**shapes)(alone)}
    else:
        choices = [spec.num_agents, spec.action_size]
        with_mask = saved_model.signature(**shapes, action_mask=tf.TensorSpec(choices, tf.bool))
        masked = with_mask(alone)

        @saved_model.signature(**shapes)
        def unmasked(observation: tf.Tensor, state: tf.Tensor) -> dict:
            mask = tf.broadcast_to(usual_mask, [tf.shape(state)[0], *choices])
            return masked(observation, state, mask)

        together = with_mask(functools.partial(serve, policy))
        signatures = {"serving_default": unmasked, "masked": masked, "together": together}
    module = tf.Module()
    module.weights = list(policy.variables.values())
    if spec.choice_parts is not None:
        module.choice_parts = tf.Variable(spec.choice_parts, trainable=False)
    if absent:
        module.absent = tf.Variable(np.isin(range(spec.num_agents), absent), trainable=False)
    return saved_model.export(module, signatures, directory)


class ExportedTeam(Policy):
    """Acts through a SavedModel that `export_team` wrote, checked against a task's sizes.

    Attributes:
        absent: [N] bool: the agents whose policy it lacks.
    """

    def __init__(self, path: Path, spec: TeamSpec, model: Any = None) -> None:
        """`model` is what lies at the path, if that is already open."""
        self._model = model = saved_model.load(path, "serving_default", model)
        weights = enumerate(getattr(model, "weights", ()))
        super().__init__(spec, {str(number): weight for number, weight in weights})
        self.absent = np.array(getattr(model, "absent", np.zeros(spec.num_agents, bool)))
        masked = "masked" in self._model.signatures
        self._act = self._model.signatures["masked" if masked else "serving_default"]
        inputs = self._act.structured_input_signature[1]
        if "state" not in inputs:
            raise ConfigError(f"{path} is an advisor, not a team.")
        self._state_size = inputs["state"].shape[1]
        sized = inputs["action_mask"] if masked else self._act.structured_outputs["action"]
        found = (*inputs["observation"].shape[1:], sized.shape[-1], masked)
        needed = (spec.num_agents, spec.observation_size, spec.action_size, spec.discrete)
        if found != needed:
            raise ConfigError(
                f"{path} is for (agents, observation size, action size, discrete) = {found}, but "
                f"the environment has {needed}."
            )
        parts: Any = () if spec.choice_parts is None else spec.choice_parts
        if not np.array_equal(getattr(self._model, "choice_parts", ()), parts):
            raise ConfigError(f"{path} is for actions with other parts than the environment's.")

    def initial_state(self, batch_size: int) -> Any:
        return tf.zeros([batch_size, self._state_size])

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        mask = {"action_mask": time_step.action_mask} if self.spec.discrete else {}
        outputs = self._act(observation=time_step.observation, state=state, **mask)
        action = tf.ensure_shape(outputs["action"], [state.shape[0], *outputs["action"].shape[1:]])
        state = tf.ensure_shape(outputs["state"], state.shape)
        return PolicyStep(from_served(self.spec, action), state)


def _as_served(spec: TeamSpec, action: tf.Tensor) -> tf.Tensor:
    """A policy's actions in the task's own form."""
    if spec.choice_parts is None:
        return action + spec.first_choice if spec.discrete else action
    rows = action + tf.range(spec.num_agents) * spec.action_size
    return tf.gather(np.concatenate(spec.choice_parts), rows)


def from_served(spec: TeamSpec, action: tf.Tensor) -> tf.Tensor:
    """The inverse of `_as_served`."""
    if spec.choice_parts is None:
        return action - spec.first_choice if spec.discrete else action
    matches = tf.reduce_all(action[:, :, None] == spec.choice_parts, axis=-1)
    # The first match, since the padding's zeros may repeat a real choice.
    return tf.reduce_min(tf.where(matches, tf.range(spec.action_size), spec.action_size), axis=-1)
