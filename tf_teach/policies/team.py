"""A team whose agents follow different policies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from environments.interface import TimeStep
from environments.trajectory import Trajectory
from tf_teach.policies.policy import Policy, PolicyStep, pick


def team_of(members: Sequence[Policy]) -> Policy:
    """The policy in which agent i acts as it does in `members[i]`."""
    return members[0] if len(set(members)) == 1 else _Team(members)


def state_of(member: Policy, team: Policy, state: Any) -> Any:
    """The part of a team's state that belongs to one of the policies it was made of."""
    if team is member or not isinstance(team, _Team):
        return state
    return team.states(state)[team.policies.index(member)]


class _Team(Policy):
    def __init__(self, members: Sequence[Policy]) -> None:
        self.policies = list(dict.fromkeys(members))
        self._sources = [self.policies.index(member) for member in members]
        variables = {
            f"{index}/{name}": variable
            for index, policy in enumerate(self.policies)
            for name, variable in policy.variables.items()
        }
        super().__init__(members[0].spec, variables)
        kinds = {policy.state_kind for policy in self.policies}
        self._one_state = len(kinds) == 1 and None not in kinds

    def states(self, state: Any) -> list[Any]:
        """Each policy's."""
        return [state] * len(self.policies) if self._one_state else list(state)

    def initial_state(self, batch_size: int) -> Any:
        return self._joined([policy.initial_state(batch_size) for policy in self.policies])

    def noise(self, *arguments: Any, **keywords: Any) -> Any:
        return tuple(policy.noise(*arguments, **keywords) for policy in self.policies)

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        parts = zip(
            self.policies, self.states(state), noise or [()] * len(self.policies), strict=True
        )
        steps = [policy.act(time_step, *own) for policy, *own in parts]
        action = self._merge([step.action for step in steps], axis=1)
        return PolicyStep(action, self._joined([step.state for step in steps]))

    def values(self, time_step: TimeStep, actions: tf.Tensor, agents: tuple[int, ...]) -> tf.Tensor:
        each = [
            self.policies[self._sources[agent]].values(time_step, pick(actions, [m]), (agent,))
            for m, agent in enumerate(agents)
        ]
        return tf.concat(each, axis=1)

    def action_values(self, trajectory: Trajectory) -> tf.Tensor:
        """The trajectory's `policy_state` must be this team's."""
        parts = zip(self.policies, self.states(trajectory.policy_state), strict=True)
        each = [policy.action_values(trajectory._replace(policy_state=x)) for policy, x in parts]
        return self._merge(each, axis=2)

    def seated(self, agents: tuple[int, ...]) -> Policy:
        seated = [policy.seated(agents) for policy in self.policies]
        return team_of([seated[self._sources[agent]] for agent in agents])

    def decentralized(self) -> Policy:
        alone = [policy.decentralized() for policy in self.policies]
        return _Team([alone[source] for source in self._sources])

    def _joined(self, states: list[Any]) -> Any:
        return states[0] if self._one_state else tuple(states)

    def _merge(self, results: list[tf.Tensor], axis: int) -> tf.Tensor:
        """Each agent's entry from its own policy's result."""
        each = [tf.unstack(result, axis=axis) for result in results]
        return tf.stack([each[source][agent] for agent, source in enumerate(self._sources)], axis)
