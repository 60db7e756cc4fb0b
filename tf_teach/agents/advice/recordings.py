"""Recorded episodes as an expert: a learner of the team's own kind is fitted to them."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import NoReturn

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.advice.method import ONLY_IMITATE
from tf_teach.agents.experience import item_layout
from tf_teach.agents.hierarchy.worker import from_units
from tf_teach.agents.learner import with_advice
from tf_teach.agents.team import Team
from tf_teach.errors import ConfigError
from tf_teach.policies.export import from_served

_BLOCKS, _SLOTS = 100, 10


class Clone:
    """Behaviour cloning, from the file that docs/experts.md describes.

    Attributes:
        policy: Acts as the recorded agents did, once it is fitted.
        recorded: [N] bool: the agents of which the file has an action.
    """

    def __init__(self, path: Path, team: Team) -> None:
        self._observation, self._action, self._active = _read(path, team.task.spec)
        self._learner, self.recorded = team.new_learner(), self._active.any(axis=0)
        self.policy = self._learner.policy

    def fit(self, seed: np.ndarray) -> None:
        learner, generator = self._learner, np.random.default_rng(seed)
        items, slots = learner.replay.sample_size, learner.replay.window or _SLOTS
        blank = tf.nest.map_structure(
            lambda x: np.zeros([items, *x.shape], x.dtype.as_numpy_dtype),
            item_layout(self.policy, slots),
        )
        learner.restart(seed)
        for block in range(_BLOCKS):
            starts = generator.choice(np.flatnonzero(self._active.any(axis=1)), (items, 1))
            sample = self._items(blank, (starts + np.arange(slots + 1)) % len(self._action))
            sample = with_advice(learner, sample, sample.action, ONLY_IMITATE * sample.active)
            learner.update(sample, seed + block, 1 - block / _BLOCKS)

    def _items(self, blank: Trajectory, steps: np.ndarray) -> Trajectory:
        return blank._replace(
            observation=self._observation[steps],
            action=self._action[steps[:, :-1]],
            active=self._active[steps[:, :-1]],
            played=~blank.played,
            action_mask=tf.nest.map_structure(np.ones_like, blank.action_mask),
        )


def _read(path: Path, spec: TeamSpec) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The observations, the actions as a learner has them, and who acted."""

    def refuse(reason: str) -> NoReturn:
        raise ConfigError(f"The expert '{path}' {reason}.")

    try:
        with np.load(path) as file:
            observation, action = (file[x].astype(np.float32) for x in ("observations", "actions"))
            active = file.get("active", np.ones(observation.shape[:2])).astype(bool)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        refuse(f"needs arrays of numbers named 'observations' and 'actions': {error}")
    team: tuple[int, ...] = (*observation.shape[:1], spec.num_agents)
    parts = () if spec.choice_parts is None else spec.choice_parts.shape[-1:]
    for name, array, shape in [
        ("observations", observation, (*team, spec.observation_size)),
        ("actions", action, (*team, *(parts if spec.discrete else [spec.action_size]))),
        ("active", active, team),
    ]:
        if array.shape != shape:
            refuse(f"has '{name}' of shape {array.shape}, and this task needs {shape}")
    if not active.any():
        refuse("has no steps")
    observation[~active], action[~active] = 0, 0
    faulty = ~np.isfinite(np.dstack([observation, action])).all(axis=-1)
    if spec.discrete:
        whole = np.nan_to_num(action).clip(-1e9, 1e9).astype(np.int32)
        faulty |= np.atleast_3d(whole != action).any(axis=-1)
        action = np.asarray(from_served(spec, whole), np.int32)
        faulty |= active & ((action < 0) | (action >= spec.action_size))
        action = action * active
    else:
        action = from_units(action, spec.action_low, spec.action_high).numpy()
    for step, agent in np.argwhere(faulty)[:1]:
        refuse(f"has NaN, infinity or an unknown action for {spec.agents[agent]} at step {step}")
    return observation, action, active
