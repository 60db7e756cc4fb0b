import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from environments.trajectory import Trajectory
from tests.probe_tasks import Wander
from tf_teach.agents.collector import Collector
from tf_teach.agents.experience import Experience, credit_idle_agents, cut
from tf_teach.agents.learner import ReplaySettings
from tf_teach.policies.exploration import UniformPolicy


def one_agent(active, reward, discount, played=None):
    """Observation t is t."""
    column = np.array([active, reward, discount], np.float32)[:, None, :, None]
    observation = np.arange(len(active) + 1, dtype=np.float32)[None, :, None, None]
    played = np.array([played or [1] * len(active)]) > 0
    return Trajectory(
        observation, observation[:, 1:], *column[1:], column[0] > 0, played, 0 * column[0]
    )


def test_an_action_is_credited_with_all_that_happens_until_the_agent_acts_again():
    paused = credit_idle_agents(one_agent([1, 0, 0, 1, 0], [1, 2, 4, 8, 16], [1, 1, 1, 1, 0]))
    assert paused.reward.ravel().tolist() == [7, 0, 0, 24, 0]
    assert paused.discount.ravel().tolist() == [1, 0, 0, 0, 0]
    assert paused.observation.ravel()[[0, 1, 3]].tolist() == [0, 3, 3]


def test_a_reward_is_never_credited_to_an_earlier_episode():
    joins_late = one_agent([1, 0, 0, 1], [1, 0, 2, 4], [1, 0, 1, 1], played=[1, 0, 1, 1])
    credited = credit_idle_agents(joins_late)
    assert credited.reward.ravel().tolist() == [1, 0, 0, 4]
    assert (credited.discount[0, 0, 0], credited.observation[0, 1, 0, 0]) == (1, 1)


@given(st.integers(1, 12), st.integers(1, 5))
def test_windows_hold_each_step_once_between_its_two_observations(length, slots):
    windows = cut(one_agent([1] * length, range(length), [1] * length), slots)
    assert windows.played.shape == (-(-length // slots), slots)
    for field, offset in [
        (windows.reward, 0),
        (windows.observation[:, :-1], 0),
        (windows.observation[:, 1:], 1),
    ]:
        assert field[windows.played].ravel().tolist() == list(range(offset, length + offset))


@pytest.mark.parametrize(
    ("steps", "settings", "items"),
    [
        (10, {}, 10_000),
        (10_000, {}, 5000),
        (1000, {"episodes": 7}, 70),
        (1000, {"steps": 2000}, 20),
        (10, {"steps": 2000, "window": 4}, 500),
    ],
)
def test_capacity_follows_the_steps_asked_for_and_an_item_keeps_its_dtypes(steps, settings, items):
    task = Wander(steps, discrete=True)
    policy = UniformPolicy(task.spec)
    experience = Experience(
        "x", policy, ReplaySettings(**settings), Collector(task, policy, 2, 100)
    )
    assert experience.capacity == items
    assert (experience.layout.action.dtype, experience.layout.action_mask.dtype) == (
        tf.int32,
        tf.bool,
    )
    assert experience.layout.observation.shape[0] == experience.layout.action.shape[0] + 1
