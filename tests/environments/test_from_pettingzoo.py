import contextlib
import sys
import traceback

import gym
import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec

from environments.from_pettingzoo import PettingZoo
from environments.spaces import BadEnvironmentError
from tests.environments import playing
from tests.scripted_task import BOX, Scripted


def adapt(max_steps=5, **arguments):
    return PettingZoo(Scripted, max_steps, arguments, processes=1)


def variant(**members):
    return type("Variant", (Scripted,), members)


def stepping(change):
    """A task whose `step` returns `change(observations, rewards, ...)`."""
    return variant(step=lambda self, actions: change(*Scripted.step(self, actions)))


def play(environment, choice=0):
    return tf.nest.map_structure(lambda x: x[1], playing.play(environment, 2, choice))


def test_a_time_limit_bootstraps_a_termination_does_not_and_the_last_step_survives():
    episode = play(adapt(leaves=(9, 2)))
    assert episode.active.T.tolist() == [[1, 1, 1, 0, 0], [1, 1, 0, 0, 0]]
    assert episode.discount.T.tolist() == [[1, 1, 1, 0, 0], [1, 0, 0, 0, 0]]
    assert episode.reward.T.tolist() == [[1, 2, 3, 0, 0], [2, 4, 0, 0, 0]]
    assert episode.observation[:4, :, 0].T.tolist() == [[0, 1, 2, 3], [0, 1, 2, 2]]


def test_a_termination_on_the_last_step_is_a_termination():
    assert play(adapt(leaves=(3, 9))).discount[2].tolist() == [0, 1]


def test_max_steps_truncates_an_environment_with_no_limit_of_its_own():
    episode = play(adapt(max_steps=2, limit=99))
    assert episode.discount.tolist() == [[1, 1], [1, 1]]


def test_nested_integer_and_unequal_observations_are_flattened_and_padded():
    nested = spaces.Dict(
        kind=spaces.Discrete(3, start=1),
        pair=spaces.Tuple([spaces.Box(0, 9, (2,), np.int64), spaces.MultiBinary(1)]),
    )

    def observe(agent, t):
        value = {"pair": (np.array([t, 7]), np.array([1], np.int8)), "kind": 2}
        return value if agent == "ann" else np.array([0.5])

    seen = play(adapt(seen=(nested, BOX), observe=observe)).observation[1]
    assert seen.tolist() == [[0, 1, 0, 1, 7, 1], [0.5, 0, 0, 0, 0, 0]]
    assert seen[0].tolist() == spaces.flatten(nested, observe("ann", 1)).tolist()


def test_a_small_grid_is_flattened():
    grid = np.arange(4096).reshape(32, 32, 4)
    seen = [spaces.Box(0, 255, grid.shape)] * 2
    episode = play(adapt(seen=seen, observe=lambda agent, t: grid))
    assert episode.observation[0, 0].tolist() == list(range(4096))


def test_masks_and_smaller_action_spaces_limit_the_choices():
    masked = spaces.Dict(action_mask=spaces.MultiBinary(3), observation=BOX)

    def observe(agent, t):
        allowed = np.array([t % 2, 1, 0], np.int8)
        return {"action_mask": allowed, "observation": [t]} if agent == "ann" else [t]

    log = []
    acts = (spaces.Discrete(3), spaces.Discrete(2, start=5))
    environment = adapt(seen=(masked, BOX), acts=acts, observe=observe, log=log)
    episode = play(environment, choice=1)
    assert environment.spec.first_choice == (0, 5)
    assert episode.action_mask[:2].tolist() == [[[0, 1, 0], [1, 1, 0]], [[1, 1, 0], [1, 1, 0]]]
    assert log[-1] == {"ann": 1, "bob": 6}
    assert type(log[-1]["ann"]) is type(acts[0].sample())


def test_a_mask_may_come_with_an_observation_whose_space_leaves_it_out():
    def observe(agent, t):
        return {"observation": (t, 1), "action_mask": [0, 1]}

    seen, acts = [spaces.MultiDiscrete([4, 2])] * 2, [spaces.Discrete(2)] * 2
    episode = play(adapt(seen=seen, acts=acts, observe=observe), choice=1)
    assert episode.observation[2, 0].tolist() == [0, 0, 1, 0, 0, 1]
    assert episode.action_mask[2, 0].tolist() == [False, True]


def test_observations_outside_their_space_are_used():
    seen = (spaces.Box(1, 2, (1,)), spaces.Discrete(2))
    with pytest.warns(UserWarning, match=r"outside Discrete\(2\)"):
        episode = play(adapt(seen=seen, observe=lambda agent, t: t))
    assert episode.observation[:4, 0, 0].tolist() == [0, 1, 2, 3]
    assert episode.observation[:4, 1].tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]


def test_an_agent_that_leaves_with_no_flag_has_terminated():
    task = stepping(lambda seen, paid, *_: (seen, paid, {}, {}, {}))
    episode = play(PettingZoo(task, 5, {"leaves": (9, 2)}))
    assert episode.discount[:3].T.tolist() == [[1, 1, 0], [1, 0, 0]]


def test_the_global_state_is_passed_on_and_follows_a_restart():
    task = variant(state=lambda self: {"hidden": [10 * self._t], "time": self._t})
    environment = PettingZoo(task, 5)
    state, _ = environment.reset(playing.KEY, 2)
    state, after = environment.step(state, tf.zeros([2, 2, 1]))
    _, restarted = environment.restart(state, after, playing.KEY, tf.constant([True, False]))
    assert environment.spec.state_size == 2
    assert restarted.global_state.numpy().tolist() == [[0, 0], [10, 1]]
    without = PettingZoo(task, 5, global_state=False)
    assert without.reset(playing.KEY, 2)[1].global_state == ()
    assert without.cache_key != environment.cache_key


@pytest.mark.parametrize(
    "state",
    [
        Scripted.state,
        {"not": "a method"},
        lambda self: [self._t, self._t],
        lambda self: np.full((40, 40, 3), 0.5),
        lambda self: np.full((65, 64), 9, np.uint8),
        lambda self: np.full(100_001, 0.5),
        lambda self: [0.5] * (1 + self._t),
        lambda self: [1 / len(self.agents)],
        lambda self: None,
    ],
)
def test_a_state_that_is_broken_an_image_too_large_or_nothing_new_is_left_out(state):
    assert PettingZoo(variant(state=state), 5).spec.state_size == 0


def test_the_cache_key_follows_what_the_environment_does():
    scale = [1]
    arguments = {"observe": lambda agent, t: [scale[0] * t]}
    first, same = adapt(**arguments).cache_key, adapt(**arguments).cache_key
    scale[0] = 2
    assert first == same != adapt(**arguments).cache_key


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"acts": (BOX, spaces.Box(0, np.inf, (1,)))}, r"bob's action space Box.*unbounded"),
        ({"acts": (spaces.MultiDiscrete([25, 41]), BOX)}, r"ann's action.*over 1,024 combin"),
        ({"acts": (spaces.MultiBinary(64), BOX)}, r"ann's action.*64 parts have over 1,024"),
        ({"acts": (spaces.Tuple([BOX]), BOX)}, r"ann's action space Tuple.*must be Discrete"),
        ({"acts": (BOX, spaces.Discrete(2))}, r"bob's action space Discrete\(2\) can't be mixed"),
        (
            {"seen": (BOX, spaces.Box(0, 255, (84, 84, 3)))},
            r"bob's.*21,168 numbers.*limit is 4,096",
        ),
        ({"seen": (spaces.Text(4), BOX)}, r"ann's observation space Text"),
        ({"acts": (BOX, spaces.Box(0, np.finfo("f").max, (1,)))}, r"bob's action.*unbounded"),
        ({"acts": (spaces.Box(-1e9, 0, (1,)), BOX)}, r"ann's action.*unbounded"),
        ({"seen": (BOX, gym.spaces.Box(0, 1, (1,)))}, r"bob's obs.*Use gymnasium.spaces"),
        (
            {"observe": lambda a, t: [np.nan if (a, t) == ("bob", 2) else 0]},
            r"bob's observation is nan at index 0",
        ),
        ({"observe": lambda a, t: [0, 0]}, r"ann's observation \[0, 0\].*Box"),
    ],
)
def test_refuses_before_training_and_names_the_agent_and_space(arguments, message):
    with pytest.raises(BadEnvironmentError, match=message):
        adapt(**arguments)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (variant(reset=lambda x, seed: Scripted.reset(x)[0]), r"\(observations, infos\).*one dict"),
        (variant(reset=lambda x: Scripted.reset(x)), r"reset must take a seed"),
        (variant(action_space=BOX), r"action_space must be a method"),
        (stepping(lambda *parts: parts[:4]), r"must return five.*4 values"),
        (stepping(lambda seen, _, *x: (seen, 1.0, *x)), r"rewards as a dict by agent"),
        (stepping(lambda seen, _, *x: (seen, {"bob": [1, 2]}, *x)), r"bob's reward is \[1, 2\]"),
        (stepping(lambda seen, _, *x: (seen, {"bob": -np.inf}, *x)), r"bob's reward is -inf"),
        (stepping(lambda seen, _, *x: (seen, {0: 1}, *x)), r"0 was paid.*possible_agents"),
        (stepping(lambda *_: sys.exit(3)), r"exited with 3"),
        (gymnasium.Env, r"must set observation_space and action_space"),
        (gym.Env, r"must return a gymnasium.Env, or a pettingzoo.ParallelEnv"),
    ],
)
def test_an_older_or_near_miss_interface_is_told_what_to_change(factory, message):
    with pytest.raises(BadEnvironmentError, match=message):
        PettingZoo(factory, 5)


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_refuses_turn_based_play():
    with pytest.raises(BadEnvironmentError, match=r"Turn-based.*ann.*Box"):
        PettingZoo(lambda: parallel_to_aec(Scripted()), 5)


def test_a_fault_in_the_middle_of_a_rollout_keeps_its_type_and_message():
    value = [0.0]
    environment = adapt(observe=lambda agent, t: value)
    value[0] = np.inf
    with pytest.raises(BadEnvironmentError, match="ann's observation"):
        play(environment)


def test_an_exception_in_the_middle_of_a_rollout_shows_its_line():
    divisor = [1]
    environment = adapt(observe=lambda agent, t: [t // divisor[0]])
    divisor[0] = 0
    with pytest.raises(ZeroDivisionError) as raised:
        play(environment)
    assert "t // divisor[0]" in traceback.extract_tb(raised.tb)[-1].line


def spread(processes):
    factory = "mpe2.simple_spread_v4:parallel_env"
    return contextlib.closing(PettingZoo(factory, 4, {"N": 2}, processes))


def test_mpe_plays_alike_in_any_number_of_processes_and_its_state_adds_nothing():
    with spread(1) as alone, spread(2) as shared:
        np.testing.assert_array_equal(play(alone, 2).observation, play(shared, 2).observation)
        assert (alone.spec.state_size, alone.max_batch_size) == (0, None)


def test_a_film_shows_the_episode_and_an_environment_that_cannot_render_gives_none():
    seed, actions = np.array([1, 2], np.int32), np.full((3, 2), 2)
    with spread(1) as environment:
        frames = environment.film(seed, actions)
    assert len(frames) == 4
    assert frames[0].shape[2] == 3
    assert np.any(frames[0] != frames[-1])
    takes_no_mode = variant(metadata={"render_modes": ["rgb_array"]})
    for environment in (adapt(), PettingZoo(takes_no_mode, 5)):
        assert environment.film(seed, np.zeros((3, 2, 1))) == []
