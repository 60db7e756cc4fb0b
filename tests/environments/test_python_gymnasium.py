"""Gymnasium environments as teams, and episodes with no `max_steps`."""

import contextlib
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from environments import python_trial
from environments.from_pettingzoo import MAX_STEPS, PettingZoo, episode_seeds
from environments.spaces import BadEnvironmentError
from tests.environments import playing
from tests.scripted_task import BOX, Scripted
from tf_teach.runs import cache
from tf_teach.runs.dependencies.walk import Walk

FORAGING = "lbforaging:Foraging-8x8-2p-2f-coop-v3"


class Pair(gymnasium.Env):
    """Both agents observe the step number. `outcome(t)` gives the reward and the two flags."""

    observation_space = spaces.Tuple([BOX, BOX])
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)])

    def __init__(self, outcome=lambda t: (1.0, t == 3, False), info=None):
        self.outcome, self.info = outcome, info or {}

    def reset(self, seed=None, options=None):
        self.t = 0
        return [[0], [0]], self.info

    def step(self, action):
        assert self.action_space.contains(action)
        self.t += 1
        return np.full((2, 1), self.t), *self.outcome(self.t), self.info


class SharedClock(Pair):
    clock = 0
    t = property(lambda _: SharedClock.clock, lambda _, t: setattr(SharedClock, "clock", t))


def play_pair(**arguments):
    return playing.play(PettingZoo(Pair, 4, arguments), 1, 1)


@pytest.mark.parametrize("number", [2, 2.0, np.float32(2), np.array(2.0)])
def test_one_reward_and_one_flag_are_for_everyone(number):
    episode = play_pair(outcome=lambda t: (number, np.bool_(t == 2), False))
    assert episode.reward[0].T.tolist() == [[2, 2, 0, 0]] * 2
    assert episode.discount[0].T.tolist() == [[1, 0, 0, 0]] * 2


def test_with_lists_each_agent_has_its_own_reward_end_and_mask():
    masks = {"action_mask": ([0, 1], [1, 1, 0])}
    episode = play_pair(outcome=lambda t: ([t, -t], [True, False], t == 3), info=masks)
    assert episode.reward[0].T.tolist() == [[1, 2, 3, 0], [-1, -2, -3, 0]]
    assert episode.active[0].T.tolist() == [[1, 0, 0, 0], [1, 1, 1, 0]]
    assert episode.discount[0, :3, 1].tolist() == [1, 1, 1]
    assert episode.action_mask[0, 0].tolist() == [[0, 1, 0], [1, 1, 0]]


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: Pair(lambda t: ([1, 2, 3], True, False)), r"reward is \[1, 2, 3\].*2 agents"),
        (lambda: Pair(lambda t: (1, {"a": True}, False)), r"terminated is \{'a': True\}"),
        (lambda: Pair(lambda t: (1, True)), r"must return five.*4 values"),
        (type("Blind", (Pair,), {"observation_space": BOX}), r"Tuple of the same length"),
    ],
)
def test_a_team_that_breaks_the_form_is_told_how(factory, message):
    with pytest.raises(BadEnvironmentError, match=message):
        PettingZoo(factory, 4)


def test_an_ordinary_environment_is_a_team_of_one_with_its_own_time_limit():
    environment = PettingZoo("CartPole-v1", arguments={"max_episode_steps": 5})
    assert (environment.spec.agents, environment.spec.max_steps) == (("agent_0",), 5)
    episode, plain = playing.play(environment, 1, 1), gymnasium.make("CartPole-v1")
    seen = [plain.reset(seed=episode_seeds(playing.KEY, 1)[0])[0]]
    seen += [plain.step(1)[0] for _ in range(5)]
    np.testing.assert_array_equal(episode.observation[0, :, 0], seen)
    assert episode.discount.all()


@pytest.mark.parametrize("factory", [FORAGING, lambda: gymnasium.make(FORAGING)])
def test_foraging_builds_with_no_warning(factory):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        environment = PettingZoo(factory)
    assert not raised
    assert environment.spec.agents == ("agent_0", "agent_1")
    assert (environment.spec.max_steps, environment.typical_steps) == (MAX_STEPS, 50)
    assert environment.max_batch_size is None


def test_foraging_plays_as_in_a_plain_loop():
    episodes = playing.play(PettingZoo(FORAGING, 50, processes=1), 2, choice=3)
    for seen, seed in zip(episodes.observation, episode_seeds(playing.KEY, 2), strict=True):
        plain = gymnasium.make(FORAGING, disable_env_checker=True)
        expected = [plain.reset(seed=seed)[0], *(plain.step((3, 3))[0] for _ in range(50))]
        np.testing.assert_array_equal(seen, expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("CartPol-v1", "no such Gymnasium id.*Did you mean 'CartPole-v1'"),
        ("CartPole", "Did you mean 'CartPole-v"),
        (FORAGING.replace("coop", "cop"), f"Did you mean '{FORAGING}'"),
        ("Labyrinth-v0", "'my_module:Labyrinth-v0'"),
        ("absent:Labyrinth-v0", "No module named 'absent'"),
    ],
)
def test_a_mistyped_id_says_what_is_wrong(name, message):
    with pytest.raises(ValueError, match=message):
        PettingZoo(name)


@pytest.mark.filterwarnings("error::UserWarning")
def test_copies_that_share_state_play_in_workers_which_never_registered_the_id(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Shared-v0", SharedClock)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with contextlib.closing(PettingZoo(spec.id, 4)) as environment:
        assert environment.max_batch_size
        assert playing.play(environment).observation[:, :4, 0, 0].tolist() == [[0, 1, 2, 3]] * 2


def test_the_cache_key_tells_ids_apart(tmp_path):
    names = FORAGING, FORAGING, FORAGING.replace("8x8", "9x9")
    first, same, other = (cache.entry(tmp_path, PettingZoo(name)) for name in names)
    assert first == same != other


@pytest.mark.parametrize("takes_mode", [False, True])
def test_a_film_of_a_long_episode_skips_steps_and_keeps_the_last(takes_mode):
    class Drawn(Pair):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

        def __init__(self, render_mode=None):
            super().__init__(lambda t: (0, t == 301, False))
            if takes_mode:
                self.render = lambda mode="human": mode == "rgb_array" and Drawn.render(self)

        def render(self):
            return np.full((1, 1, 3), self.t)

    frames = PettingZoo(Drawn).film(playing.KEY, np.zeros((301, 2), int))
    assert [frame[0, 0, 0] for frame in frames] == [*range(0, 301, 2), 301]


@pytest.mark.parametrize(
    ("length", "max_steps", "typical"),
    [(3, None, 3), (3, 50, 3), (9, 4, 4), (250, None, 250), (250, 900, 250), (500, 900, 900)],
)
def test_typical_steps_is_measured_up_to_a_point(monkeypatch, length, max_steps, typical):
    monkeypatch.setattr(python_trial, "_STEPS_TO_MEASURE", 300)
    environment = PettingZoo(Scripted, max_steps, {"limit": length, "leaves": (999, 999)})
    assert environment.typical_steps == typical
    assert environment.spec.max_steps == (max_steps or MAX_STEPS)


def test_an_endless_episode_needs_max_steps(monkeypatch):
    monkeypatch.setattr(python_trial, "_ENDLESS_STEPS", 300)
    with pytest.raises(BadEnvironmentError, match=r"after 300 steps\. Give max_steps"):
        PettingZoo(Pair, arguments={"outcome": lambda t: (0, False, False)})


def test_a_time_limit_that_a_wrapper_may_overrule_is_not_trusted():
    class Overruled(gymnasium.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:3], False, {}

    environment = PettingZoo(lambda: Overruled(gymnasium.wrappers.TimeLimit(Pair(), 2)))
    assert (environment.spec.max_steps, environment.typical_steps) == (MAX_STEPS, 3)


def test_a_run_depends_on_the_code_behind_an_id(monkeypatch):
    def digests(creator):
        monkeypatch.setitem(
            gymnasium.registry, "Own-v0", gymnasium.envs.registration.EnvSpec("Own-v0", creator)
        )
        return Walk({"factory": "Own-v0"}).digests()

    assert digests(Pair) == digests(Pair) != digests(SharedClock)
