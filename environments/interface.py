"""What a method may know about an environment.

One shape legend serves the whole project: B batch, T time, N agents, O observation, A action
(its dimensions if continuous, its choices if discrete), G sub-goal, K teacher-student pairs,
S global state, P the parts of an action such as `MultiDiscrete`'s.
"""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from environments.spaces import AgentSpaces

State = Any
"""Any nest of tensors, each with a leading batch dimension."""


@dataclasses.dataclass(frozen=True, eq=False)
class TeamSpec:
    """The sizes of a task. Agents with smaller spaces are padded with zeros to the largest.

    Attributes:
        agents: The N agents' names.
        observation_size: O.
        action_size: A.
        max_steps: T. An episode that is still running then is truncated.
        action_low: [N, A] lower bounds of continuous actions; None if actions are discrete.
        action_high: [N, A] upper bounds, likewise.
        first_choice: What the task itself calls each agent's choice 0. Only exports use it.
        state_size: S, or 0 if the task has no global state.
        choice_parts: [N, A, P] int32, if the task's own actions have several discrete parts: the
            parts that each choice stands for. Exports then use it in place of `first_choice`.
        fixed_steps: The length of every episode, if the task seems to keep its own time limit.
    """

    agents: tuple[str, ...]
    observation_size: int
    action_size: int
    max_steps: int
    action_low: np.ndarray | None = None
    action_high: np.ndarray | None = None
    first_choice: tuple[int, ...] | int = 0
    state_size: int = 0
    choice_parts: np.ndarray | None = None
    fixed_steps: int | None = None

    @property
    def time_limit(self) -> int:
        """How long an episode can last, as far as is known."""
        return min(self.fixed_steps or self.max_steps, self.max_steps)

    @property
    def num_agents(self) -> int:
        return len(self.agents)

    @property
    def discrete(self) -> bool:
        return self.action_low is None

    def with_unit_actions(self, size: int) -> TeamSpec:
        """The same team, with continuous actions of `size` dimensions that each span [-1, 1]."""
        bound = np.ones((self.num_agents, size), np.float32)
        return dataclasses.replace(self, action_size=size, action_low=-bound, action_high=bound)


class TimeStep(NamedTuple):
    """What the agents get from `reset` or `step`.

    Attributes:
        observation: [B, N, O] float32.
        reward: [B, N] float32.
        terminated: [B, N] bool. The agent's episode is over and has no future value.
        truncated: [B, N] bool. The agent's episode was cut short, so learners bootstrap.
        action_mask: [B, N, A] bool. The discrete actions allowed next; all true if continuous.
        global_state: [B, S] float32, which only centralised critics see; () if S is 0.
        acting: [B, N] bool. The agents whose actions the next step takes. Leave it as () if all
            agents act from the reset until their own termination or truncation. Give it if agents
            may pause, return or join; then every reward counts, even one paid to an agent that
            did not act.
        ended: [B] bool. The episode is over. It is given with `acting`, and is otherwise ().
    """

    observation: tf.Tensor
    reward: tf.Tensor
    terminated: tf.Tensor
    truncated: tf.Tensor
    action_mask: tf.Tensor
    global_state: tf.Tensor = ()
    acting: tf.Tensor = ()
    ended: tf.Tensor = ()


class BatchedEnvironment(abc.ABC):
    """A pair of pure functions over a batch of episodes.

    An episode that has ended is still stepped until the whole batch has. What it returns then is
    ignored, but must be finite. The caller enforces `spec.max_steps`.

    Attributes:
        spec: The task's sizes.
        compilable: Whether XLA can compile `reset` and `step`.
        max_batch_size: The most episodes that an evaluation should play at once; None for any.
        horizon: The steps of the task underneath that one step takes, if it wraps another.
        agent_spaces: Each agent's Gymnasium spaces, if the task has them.
        frozen_agents: Those that it plays itself, whatever actions they are given.
    """

    spec: TeamSpec
    compilable: bool = True
    max_batch_size: int | None = None
    horizon: int = 1
    agent_spaces: Sequence[AgentSpaces] = ()
    frozen_agents: Sequence[int] = ()

    @property
    def typical_steps(self) -> int:
        """An episode's usual length, to size unrolls and evaluations by. Some may be longer."""
        return self.spec.max_steps

    @abc.abstractmethod
    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        """Starts `batch_size` episodes from a stateless seed, [2] int32."""

    @abc.abstractmethod
    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        """Applies [B, N, A] float32 actions in the task's units, or [B, N] int32 choices."""

    def restart(
        self, state: State, time_step: TimeStep, seed: tf.Tensor, ended: tf.Tensor
    ) -> tuple[State, TimeStep]:
        """Starts new episodes where `ended`, [B] bool, and leaves the others as they are."""
        fresh = self.reset(seed, ended.shape[0])
        return select(ended, fresh, (state, time_step))

    def independent_copy(self) -> BatchedEnvironment:
        """An environment whose episodes go on undisturbed while this one plays others.

        Pure functions hold no episodes, so by default it is this one. `close` closes both.
        """
        return self

    def success(self, state: State) -> tf.Tensor | None:
        """[B] bool: whether an episode that ends in `state` succeeded. None if undefined."""
        return None

    def draw(self, axes: Axes, state: State) -> None:
        """Draws one episode's state, given as NumPy arrays with no batch dimension."""
        raise NotImplementedError

    @property
    def drawable(self) -> bool:
        return type(self).draw is not BatchedEnvironment.draw

    def close(self) -> None:  # noqa: B027
        """Releases whatever the environment holds."""

    def time_step(
        self,
        observation: tf.Tensor,
        reward: tf.Tensor | float = 0.0,
        terminated: tf.Tensor | bool = False,
        truncated: tf.Tensor | bool = False,
        action_mask: tf.Tensor | bool = True,
        global_state: tf.Tensor | tuple = (),
    ) -> TimeStep:
        """Builds a `TimeStep`, broadcasting each field: a team reward may be [B, 1]."""
        team = list(observation.shape[:2])
        return TimeStep(
            observation,
            tf.broadcast_to(reward, team),
            tf.broadcast_to(terminated, team),
            tf.broadcast_to(truncated, team),
            tf.broadcast_to(action_mask, [*team, self.spec.action_size]),
            global_state,
        )


def select(condition: tf.Tensor, chosen: Any, otherwise: Any) -> Any:
    """`tf.where` for two nests of tensors, with a condition on their leading dimensions."""

    def where(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        x = tf.convert_to_tensor(x)
        return tf.where(condition[(..., *[None] * (x.shape.rank - condition.shape.rank))], x, y)

    return tf.nest.map_structure(where, chosen, otherwise)
