"""Reads who is playing, who was paid and how it ended from what a PettingZoo environment returns.

The rules, for each step:

- Every agent in `environment.agents` is sent an action, as in PettingZoo's own loop.
- An agent has finished once its flag is true. It is back once it is listed again after an absence,
  or is listed with an observation and a false flag.
- An agent acts next if it is listed, has not finished and has just been given an observation.
- An agent that leaves the list with a false flag has paused. With no flag, it has terminated.
- The episode is over at an `__all__` flag, when no listed agent is unfinished, or at `max_steps`.
- An action that is not followed by an observation is reported as terminal, since a learner has
  nothing to bootstrap from.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environments.spaces import BadEnvironmentError, StateSpace, TeamSpaces, brief

_ALL = "__all__"
_SEQUENCES, _NUMBERS = (tuple, list), (float, int)
_MAPPINGS = (dict, Mapping)  # The first is far quicker to check.
_RESET = ("observations", "infos")
_STEP = ("observations", "rewards", "terminations", "truncations", "infos")


class Episode:
    """One episode of one copy of an environment. Its attributes are one row of a `TimeStep`.

    An agent that is given no observation keeps its last one, or zeros until it joins.
    """

    def __init__(
        self,
        environment: Any,
        seed: int,
        team: TeamSpaces,
        state_space: StateSpace | None,
        max_steps: int,
    ) -> None:
        """Resets the environment. `state_space` is that of its `state()`, or None to skip that."""
        self._environment, self._team, self._state_space = environment, team, state_space
        self._steps_left = max_steps
        count = len(team.agents)
        self.observation = np.zeros((count, team.observation_size), np.float32)
        self.action_mask = team.choices  # Shared until an agent is given a mask.
        self._rows = list(self.observation)
        self.global_state = np.zeros(0, np.float32)
        self.reward, self.ended = [0.0] * count, False
        self.terminated = self.truncated = self._nobody = [False] * count

        observations, infos = _dicts("reset", environment.reset(seed=seed), _RESET)
        seen = self._observe(observations, infos)
        self._listed = self._list_agents()
        self._unfinished = set(self._listed)
        self._acting = seen & self._unfinished
        self.acting = self._flags(self._acting)
        if not self._acting:
            raise BadEnvironmentError(
                f"No agent can act after reset(): agents is {brief(list(self._listed.values()))}, "
                f"and there are observations for {brief(list(observations))}."
            )
        self._read_state()

    def step(self, actions: Sequence[np.ndarray], row: int) -> None:
        """Sends each listed agent `actions[its index][row]`."""
        joint = {name: actions[index][row] for index, name in self._listed.items()}
        result = self._environment.step(joint)
        observations, rewards, terminations, truncations, infos = _dicts("step", result, _STEP)
        self._steps_left -= 1
        self._pay(rewards)
        self._follow_agents(self._observe(observations, infos), terminations, truncations)
        self._read_state()

    def _follow_agents(self, seen: set[int], terminations: Mapping, truncations: Mapping) -> None:
        before, unfinished = self._listed, self._unfinished
        self._listed = listed = self._list_agents()
        flags = any(terminations.values()) or any(truncations.values())
        if self._steps_left and not flags and seen == listed.keys() == unfinished == self._acting:
            self.terminated = self.truncated = self._nobody
            return  # The usual step: those who acted go on.
        finishing: dict[int, bool] = {}  # Whether each of them was cut short.
        left = []
        for name, index in self._team.index.items():
            terminated, truncated = terminations.get(name), truncations.get(name)
            flagged = terminated is not None or truncated is not None
            if terminated or truncated:
                if index in unfinished:
                    finishing[index] = not terminated
            elif index in listed:
                if index not in before or (flagged and index in seen):
                    unfinished.add(index)
            elif index in before and index in unfinished and not flagged:
                left.append(index)
        unfinished.difference_update(finishing, left)

        over = bool(terminations.get(_ALL))
        out_of_time = bool(truncations.get(_ALL)) and not over
        finishing.update(dict.fromkeys(left, out_of_time))
        over = over or (not out_of_time and unfinished.isdisjoint(listed))
        self.ended = over or out_of_time or not self._steps_left
        if self.ended:
            finishing.update(dict.fromkeys(unfinished, not over))
            unfinished.clear()

        acted, self._acting = self._acting, seen & unfinished & listed.keys()
        cut_short = {index for index in finishing if finishing[index] and index in seen}
        self.acting, self.truncated = self._flags(self._acting), self._flags(cut_short)
        self.terminated = self._flags((finishing.keys() - cut_short) | (acted - seen))

    def _flags(self, agents: set[int]) -> list[bool]:
        return [index in agents for index in range(len(self._nobody))]

    def _list_agents(self) -> dict[int, Any]:
        """The agents that must be sent an action: their names by index, in the listed order."""
        # Without a list, only the flags say who is playing.
        names = getattr(self._environment, "agents", self._team.index)
        try:
            return {self._team.index[name]: name for name in names}
        except KeyError as error:
            raise self._stranger(error, "is in agents") from None

    def _observe(self, observations: Mapping, infos: Mapping) -> set[int]:
        """Records the observations and masks, and returns who was given one."""
        seen, team = set(), self._team
        for index, agent in enumerate(team.agents):
            if (observation := observations.get(agent.name)) is not None:
                seen.add(index)
                agent.write(observation, self._rows[index])
                if agent.discrete:
                    mask = agent.mask(observation, infos.get(agent.name))
                    if self.action_mask is team.choices:
                        if mask is True:
                            continue
                        self.action_mask = team.choices.copy()
                    self.action_mask[index, : agent.action_size] = mask
        return seen

    def _pay(self, rewards: Mapping) -> None:
        self.reward = [0.0] * len(self.reward)
        for name, reward in rewards.items():
            if (index := self._team.index.get(name)) is not None:
                self.reward[index] = (
                    reward if isinstance(reward, _NUMBERS) else _number(name, reward)
                )
            elif name != _ALL or len(rewards) == 1:
                raise self._stranger(repr(name), "was paid a reward")

    def _read_state(self) -> None:
        if self._state_space is None:
            return
        try:
            state = self._environment.state()
        except Exception:
            if not self.ended:
                raise
            # Some environments have no state once their agents are gone: don't bootstrap.
            self.terminated = list(np.logical_or(self.terminated, self.truncated))
            self.truncated = self._nobody
            return
        self.global_state = self._state_space.flatten(state)

    def _stranger(self, name: Any, deed: str) -> BadEnvironmentError:
        return BadEnvironmentError(
            f"{name} {deed}, but is not in possible_agents, {brief(list(self._team.index))}."
        )


def unpack(method: str, result: Any, names: tuple[str, ...]) -> Sequence[Any]:
    """What `reset` or `step` returned, if that is one value for each name."""
    if not isinstance(result, _SEQUENCES) or len(result) != len(names):
        sized = isinstance(result, _SEQUENCES)
        found = f"{len(result)} values" if sized else f"one {type(result).__name__}"
        raise BadEnvironmentError(
            f"{method}() must return {'two' if len(names) == 2 else 'five'} values, "
            f"({', '.join(names)}), but it returned {found}."
        )
    return result


def _dicts(method: str, result: Any, names: tuple[str, ...]) -> Sequence[Mapping]:
    for index, part in enumerate(unpack(method, result, names)):
        if not isinstance(part, _MAPPINGS):
            if names[index] == "infos":
                return *result[:-1], {}
            raise BadEnvironmentError(
                f"{method}() must return its {names[index]} as a dict by agent, not {brief(part)}."
            )
    return result


def _number(name: Any, reward: Any) -> float:
    try:
        return float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise BadEnvironmentError(
            f"{name}'s reward is {brief(reward)}, but must be one number."
        ) from None
