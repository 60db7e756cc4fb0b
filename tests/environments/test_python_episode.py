"""The adapter against a plain loop, on random environments with the habits of real ones."""

import contextlib
import dataclasses

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo import ParallelEnv

from environments.from_pettingzoo import PettingZoo, episode_seeds

AGENTS = ("ann", "bob", "cy")
ABSENT, PLAYING, PAUSED, FINISHED = range(4)


@dataclasses.dataclass(frozen=True)
class Habits:
    keeps_finished_listed: bool
    repeats_flags: bool
    ends_with_all: bool
    empties_agents: bool
    omits_last_observations: bool
    pays_everyone: bool


def plot(seed):
    """What really happens: [T + 1, N] statuses, [T + 1, N] rewards, and whether time runs out."""
    generator = np.random.default_rng(seed)
    status = [generator.choice([ABSENT, PLAYING], 3)]
    status[0][generator.integers(3)] = PLAYING
    follows = {ABSENT: [ABSENT, PLAYING], PLAYING: [PLAYING, PLAYING, PAUSED, FINISHED]}
    for _ in range(generator.integers(1, 7)):
        status.append(
            np.array([generator.choice(follows.get(x, [x, PLAYING])) for x in status[-1]])
        )
        status[-1][generator.integers(3)] = PLAYING
    status[-1] = status[-2]  # The last step just ends the episode.
    return np.array(status), generator.integers(1, 9, (len(status), 3)), generator.random() < 0.5


class Habitual(ParallelEnv):
    """Tells a plot in its own way. It adds each action to that agent's reward."""

    possible_agents = AGENTS

    def __init__(self, habits):
        self.habits = habits

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.status, self.rewards, self.times_out = plot(seed)
        self.t = 0
        self.agents = self._who(0, PLAYING)
        return dict.fromkeys(self.agents, np.zeros(1)), {}

    def step(self, actions):
        assert list(actions) == self.agents
        self.t = t = self.t + 1
        habits, last = self.habits, t == len(self.status) - 1
        acted, playing = self._who(t - 1, PLAYING), self._who(t, PLAYING)
        finished = self._who(t, FINISHED)
        paid = {x: self.rewards[t, AGENTS.index(x)] for x in AGENTS}
        paid = paid if habits.pays_everyone else {x: paid[x] for x in acted}
        paid |= {x: paid[x] + 10 * actions[x] for x in acted}
        told = acted + playing + (finished if habits.repeats_flags else [])
        terminations, truncations = {x: x in finished for x in told}, dict.fromkeys(told, False)
        if habits.ends_with_all:
            terminations["__all__"] = last and not self.times_out
            truncations["__all__"] = last and self.times_out
        elif last:
            (truncations if self.times_out else terminations).update(dict.fromkeys(acted, True))
        self.agents = playing + (finished if habits.keeps_finished_listed else [])
        if last and habits.empties_agents:
            self.agents = []
        observed = ([] if last else playing) + ([] if habits.omits_last_observations else acted)
        return dict.fromkeys(observed, np.array([t])), paid, terminations, truncations, {}

    def _who(self, t, status):
        return [x for x, own in zip(AGENTS, self.status[t], strict=True) if own == status]


@settings(max_examples=40)
@given(st.builds(Habits), st.integers(0, 2**31 - 1), st.integers(1, 7))
def test_the_adapter_records_what_the_environment_did(habits, key, max_steps):
    key, count = np.array([key, 0], np.int32), 4
    actions = np.random.default_rng(key[0]).integers(4, size=(max_steps, count, 3), dtype=np.int32)
    with contextlib.closing(PettingZoo(Habitual, max_steps, {"habits": habits})) as adapter:
        steps = [adapter.reset(key, count)[1]]
        steps += [adapter.step((), tf.constant(action))[1] for action in actions]
    batch = tf.nest.map_structure(lambda *x: np.stack(x, axis=1), *steps)

    for index, seed in enumerate(episode_seeds(key, count)):
        found = tf.nest.map_structure(lambda x: x[index], batch)  # noqa: B023
        plain = Habitual(habits)
        plain.reset(seed)
        status, natural = plain.status, len(plain.status) - 1
        length = min(natural, max_steps)
        assert found.ended.tolist() == [t >= length for t in range(max_steps + 1)]
        assert found.acting[:length].tolist() == (status[:length] == PLAYING).tolist()
        assert not found.acting[length:].any()
        assert not found.reward[length + 1 :].any()
        for t in range(1, length + 1):
            joint = {x: actions[t - 1, index, AGENTS.index(x)] for x in plain.agents}
            seen, paid, *_ = plain.step(joint)
            assert found.reward[t].tolist() == [paid.get(x, 0) for x in AGENTS]
            for agent, name in enumerate(AGENTS):
                assert (found.observation[t, agent, 0] == t) == (name in seen)
                if status[t - 1, agent] == PLAYING:
                    over = status[t, agent] == FINISHED or (t == natural and not plain.times_out)
                    terminal = over or name not in seen
                    assert found.terminated[t, agent] == terminal
                    assert found.truncated[t, agent] == (t == length and not terminal)
