"""The Policy interface: how a team acts."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec, TimeStep
from environments.trajectory import Trajectory
from tf_teach.errors import ConfigError

Variables = dict[str, tf.Variable]
Weights = Mapping[str, np.ndarray]
"""The values of `Variables`."""


class NoValuesError(ConfigError):
    """Something needs values from a policy that has none."""


class PolicyStep(NamedTuple):
    """[B, N, A] or [B, N] actions, the next state, and any [B, ...] extras to record."""

    action: tf.Tensor
    state: Any = ()
    extras: Any = ()


class Policy(abc.ABC):
    """Acts for every agent of a task, each from its own observations. Only `act` is required.

    Its methods run in compiled graphs, on a batch of episodes.

    Attributes:
        spec: The task's sizes.
        variables: All that it reads, by name.
        state_kind: Policies that name the same kind always have equal states, whatever their
            weights, so a team of them keeps one.
        compilable: Whether XLA can compile `act`.
    """

    state_kind: str | None = None
    compilable = True

    def __init__(self, spec: TeamSpec, variables: Variables | None = None) -> None:
        self.spec, self.variables = spec, variables or {}

    @abc.abstractmethod
    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        """One step. `noise` is one step's share of what the method `noise` drew."""

    def initial_state(self, batch_size: int) -> Any:
        """Its memory at an episode's start: a nest of [B, ...] tensors, which must be zeros."""
        return ()

    def noise(
        self, seed: tf.Tensor, shape: Sequence[int], scale: Any = 1.0, random_share: Any = 0.0
    ) -> Any:
        """Draws the random numbers for many steps at once, which is far cheaper than one by one.

        Args:
            seed: Stateless.
            shape: The leading dimensions, such as [T, B].
            scale: Multiplies its exploration noise. It broadcasts to [B, N, 1].
            random_share: The share of its actions that are uniformly random. Likewise.
        """
        return ()

    def values(self, time_step: TimeStep, actions: tf.Tensor, agents: tuple[int, ...]) -> tf.Tensor:
        """[B, M]: what the critic of `agents[m]` makes of joint action m of [B, M, N, A]."""
        raise NoValuesError(f"This advisor needs a critic, and {type(self).__name__} has none.")

    def action_values(self, trajectory: Trajectory) -> tf.Tensor:
        """[B, T, N, A] masked values of each agent's discrete choices."""
        raise NoValuesError(f"LALA needs values of choices, and {type(self).__name__} has none.")

    def adopt(self, agent: int, weights: Weights) -> None:
        """Gives an agent the weights that it has in another policy of this kind.

        By default agents share their weights, so all get them.
        """
        require_shapes(self.variables, weights)
        for name, variable in self.variables.items():
            variable.assign(weights[name])

    def seated(self, agents: tuple[int, ...]) -> Policy:
        """The policy of a team whose member m acts as this one's agent `agents[m]` would."""
        return _Reseated(self, agents)

    def decentralized(self) -> Policy:
        """The same policy, without any shortcut that reads several agents' observations at once."""
        return self

    def weights(self) -> Weights:
        return {name: variable.numpy() for name, variable in self.variables.items()}


def observing(observation: tf.Tensor, global_state: tf.Tensor = ()) -> TimeStep:
    """A time step for a policy of continuous actions, from [B, N, O] observations alone."""
    return TimeStep(observation, (), (), (), (), global_state)


def require_shapes(wanted: Mapping[str, Any], found: Mapping[str, Any]) -> None:
    """Refuses weights that are not those of the same network."""
    for name in [*wanted, *found]:
        need, have = (tuple(x[name].shape) if name in x else "absent" for x in (wanted, found))
        if need != have:
            raise ConfigError(f"its '{name}' is {have}, and this run's is {need}")


class _Reseated(Policy):
    """Gives each member's observation to a whole team, and takes one agent's answer."""

    def __init__(self, policy: Policy, agents: tuple[int, ...]) -> None:
        super().__init__(policy.spec, policy.variables)
        self._policy, self._agents = policy, agents

    def initial_state(self, batch_size: int) -> Any:
        return tuple(self._policy.initial_state(batch_size) for _ in self._agents)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        steps = [
            self._policy.act(columns(time_step, [member] * self.spec.num_agents), own_state)
            for member, own_state in enumerate(state)
        ]
        actions = [step.action[:, agent] for step, agent in zip(steps, self._agents, strict=True)]
        return PolicyStep(tf.stack(actions, axis=1), tuple(step.state for step in steps))


def pick(x: tf.Tensor, agents: Sequence[int]) -> tf.Tensor:
    """[B, M, ...] from [B, N, ...]: the entries of M agents, who may repeat."""
    return tf.stack([x[:, agent] for agent in agents], axis=1)


def columns(time_step: TimeStep, agents: Sequence[int]) -> TimeStep:
    """What some agents get of a time step."""
    own = time_step._replace(global_state=(), ended=())
    return tf.nest.map_structure(lambda x: pick(x, agents), own)
