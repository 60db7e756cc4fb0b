"""A learner's replay table, and how trajectories become its items."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import select
from environments.trajectory import Trajectory
from tf_teach.agents import format_1
from tf_teach.agents.collector import Collector
from tf_teach.agents.learner import ReplaySettings
from tf_teach.agents.windows import cut
from tf_teach.policies.policy import Policy
from tf_teach.replay.interface import Table
from tf_teach.runs.run import Run

DEFAULT_EPISODES, DEFAULT_SLOTS = 10_000, 500_000
"""With no capacity set, replay holds whichever of these is less."""


def for_replay(trajectory: Trajectory) -> Trajectory:
    """Drops what no learner reads. Call it in the graph, which then doesn't record those parts."""
    discrete, action = trajectory.action.dtype.is_integer, trajectory.action
    return trajectory._replace(
        action=select(trajectory.active, action, tf.zeros_like(action)),
        imitate=tf.where(trajectory.active, trajectory.imitate, 0.0),
        action_mask=trajectory.action_mask if discrete else (),
        state=(),
        extras=(),
    )


class Experience:
    """A replay table whose items are unrolls, or windows of them.

    Attributes:
        name: The table's.
        capacity: In items.
        layout: The specs of one item.
    """

    def __init__(
        self,
        name: str,
        policy: Policy,
        settings: ReplaySettings,
        collector: Collector,
        slots: int | None = None,
        from_format_1: Callable[[Trajectory, np.ndarray], Trajectory] = format_1.items,
        extras: Any = (),
    ) -> None:
        """`slots` is the length of what is added, if that differs from the collector's unrolls.

        `extras` are the specs of one slot's, if items keep them.
        """
        self.name, self._settings = name, settings
        self.capacity = _capacity(settings, collector)
        slots = settings.window or slots or collector.slots
        extras = tf.nest.map_structure(lambda x: tf.TensorSpec([slots, *x.shape], x.dtype), extras)
        self.layout = item_layout(policy, slots)._replace(extras=extras)
        self._upgrade = lambda rows: from_format_1(self.layout, rows)

    def table(self, run: Run) -> Table:
        return run.table(self.name, self.layout, self._upgrade)

    def add(self, run: Run, trajectory: Trajectory) -> None:
        """Takes what `for_replay` returned."""
        items = credit_idle_agents(tf.nest.map_structure(np.asarray, trajectory))
        if self._settings.window:
            items = cut(items, self._settings.window)
        items = items._replace(
            policy_state=tf.nest.map_structure(lambda x: x[:, :1], items.policy_state)
        )
        if not (used := items.active.any(axis=(1, 2))).all():
            items = tf.nest.map_structure(lambda x: x[used], items)
        if used.any():
            self.table(run).add(items)

    def sample(self, run: Run) -> Trajectory:
        return self.table(run).sample(self._settings.sample_size)


def credit_idle_agents(trajectory: Trajectory) -> Trajectory:
    """Makes an agent's action lead to the moment when it next acts, within the unroll.

    While an agent sits out, it may still be paid, and its episode may end. Both count for its last
    action, and its next observation is the one that it returns with.
    """
    idle = trajectory.played[..., None] & ~trajectory.active
    if not (trajectory.reward[idle].any() or trajectory.discount[idle].any()):
        return trajectory
    trajectory = tf.nest.map_structure(np.copy, trajectory)
    reward, discount = trajectory.reward, trajectory.discount
    for t in reversed(range(idle.shape[1])):
        out = idle[:, t]
        if t:
            before = out & trajectory.played[:, t - 1, None]
            reward[:, t - 1][before] += reward[:, t][before]
            discount[:, t - 1][before] *= discount[:, t][before]
        reward[:, t][out] = discount[:, t][out] = 0
        for seen in tf.nest.flatten([trajectory.observation, trajectory.action_mask]):
            seen[:, t][out] = seen[:, t + 1][out]
    return trajectory


def _capacity(settings: ReplaySettings, collector: Collector) -> int:
    environment, slots = collector.environment, settings.window or collector.slots
    items_per_episode = math.ceil(environment.spec.time_limit / slots)
    if settings.steps:
        return math.ceil(settings.steps / (slots * environment.horizon))
    if settings.episodes:
        return settings.episodes * items_per_episode
    return settings.items or min(DEFAULT_EPISODES * items_per_episode, -(-DEFAULT_SLOTS // slots))


def item_layout(policy: Policy, slots: int) -> Trajectory:
    """The specs of one item."""
    spec, shaped = policy.spec, tf.TensorSpec
    team, seen = [slots, spec.num_agents], [slots + 1, spec.num_agents]
    return Trajectory(
        observation=shaped([*seen, spec.observation_size]),
        action=shaped(team, tf.int32) if spec.discrete else shaped([*team, spec.action_size]),
        reward=shaped(team),
        discount=shaped(team),
        active=shaped(team, tf.bool),
        played=shaped([slots], tf.bool),
        imitate=shaped(team),
        action_mask=shaped([*seen, spec.action_size], tf.bool) if spec.discrete else (),
        global_state=shaped([slots + 1, spec.state_size]) if spec.state_size else (),
        policy_state=tf.nest.map_structure(shaped.from_tensor, policy.initial_state(1)),
    )
