"""The Learner interface: how a team improves from replayed experience."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Callable

import numpy as np

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Policy, Variables, Weights

Losses = dict[str, float]


@dataclasses.dataclass(frozen=True)
class ReplaySettings:
    """How a learner uses replay. The first capacity that is set applies.

    Attributes:
        sample_size: Items fetched for each call of `update`.
        window: Slots in an item; a whole unroll if None.
        steps: The capacity in the task's steps.
        episodes: The capacity in episodes.
        items: The capacity in items.
    """

    sample_size: int = 128
    window: int | None = None
    steps: int | None = None
    episodes: int | None = None
    items: int | None = None


class Learner(abc.ABC):
    """Trains the policies of some agents. Continuous actions span [-1, 1].

    Attributes:
        policy: Acts greedily.
        collect_policy: Explores. Its state is laid out as `policy`'s is.
        replay: What it asks of replay.
        updates: Gradient steps in one call of `update`.
        batch_size: The size of each one's batch.
        separate_weights: Whether every agent, even a frozen one, has weights of its own in
            `policy`. If not, the learners start alike and frozen agents keep their own policy.
        exploration_share: The share of a budget over which the share of its actions that are
            random falls from all of them to its `collect_policy`'s own.
        takes_advice: Whether it imitates a trajectory's `advice`, where that is given. If not, it
            imitates an expert only where the team did what the expert would.
    """

    policy: Policy
    collect_policy: Policy
    replay = ReplaySettings()
    updates, batch_size = 50, 128
    separate_weights = False
    exploration_share = 0.0
    takes_advice = False

    @property
    @abc.abstractmethod
    def variables(self) -> Variables:
        """Everything that an update changes, by name. Checkpoints hold these."""

    @abc.abstractmethod
    def restart(self, seed: np.ndarray) -> None:
        """Forgets all training. It assigns to the same variables, so nothing is traced again."""

    @abc.abstractmethod
    def update(self, trajectory: Trajectory, seed: np.ndarray, rate: float = 1.0) -> Losses:
        """Learns from sampled items, given as NumPy arrays, and returns its mean losses by name.

        It should imitate actions as `trajectory.imitate` says. `rate` scales its learning rates.
        """

    @property
    def usual_mask(self) -> np.ndarray | bool:
        """[N, A] bool: the discrete actions that an export may choose when it is given no mask."""
        return True

    def adopt(self, agent: int, weights: Weights) -> None:
        """Starts an agent from the `policy` weights of an earlier learner of this kind."""
        self.policy.adopt(agent, weights)


LearnerBuilder = Callable[[TeamSpec, tuple[int, ...]], Learner]
"""(the task's sizes, the agents that learn) -> a new learner. A `Learner` class is usually one."""


def with_advice(
    learner: Learner, sample: Trajectory, advice: np.ndarray, weight: np.ndarray
) -> Trajectory:
    """A sample that tells the learner to imitate the actions in `advice`, by [B, T, N] `weight`."""
    weight = (weight * sample.active).astype(np.float32)
    if learner.takes_advice:
        return sample._replace(advice=advice, imitate=weight)
    followed = (advice == sample.action).reshape(*weight.shape, -1).all(axis=-1)
    return sample._replace(imitate=weight * followed)


def check_builder(owner: object, /, **values: object) -> None:
    """Refuses a constructor's argument that is not a `LearnerBuilder`."""
    for name, value in values.items():
        if not callable(value) or (dataclasses.is_dataclass(value) and isinstance(value, type)):
            raise ConfigError(
                f"{type(owner).__name__}.{name} must build a learner, as @Td3() and @QTeam do, "
                f"not {value!r}."
            )
