import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from environments.trajectory import Trajectory
from tests.probe_tasks import SEED
from tf_teach.agents.windows import draw


def unrolls(reward):
    """One agent, whose observations and actions count from 1 along each unroll."""
    count, length = reward.shape
    numbers = np.tile(np.arange(1.0, length + 2)[:, None], (count, 1, 1))
    played = np.ones((count, length), bool)
    each = played[..., None]
    return Trajectory(numbers, numbers[:, :-1], reward[..., None], each, each, played, each)


@given(st.integers(1, 6), st.integers(1, 9))
def test_windows_are_consecutive_and_every_step_is_drawn_as_often(slots, length):
    windows = draw(unrolls(np.zeros((2, length))), slots, 6000, 0.5, SEED)
    action, seen = windows.action[windows.active], windows.observation
    assert (seen[:, :-1][windows.active] == action).all()
    assert (seen[:, 1:][windows.active] == action + 1).all()
    counts = np.bincount(action.astype(int))[1:]
    np.testing.assert_allclose(counts, [counts.mean()] * length, rtol=0.15)


@pytest.mark.parametrize("slots", [1, None])
def test_rare_rewards_get_their_share_and_a_second_stage_half_of_it(slots):
    reward = np.full((4000, 3), -1.0)
    reward[:20, 0], reward[0, 2] = 0, 5
    best = draw(unrolls(reward), slots, 4000, 0.4, SEED).reward.max(axis=(1, 2))
    assert [np.mean(best == x) for x in (0, 5)] == pytest.approx([0.2, 0.2], abs=0.03)


def test_common_rewards_are_drawn_fairly():
    reward = np.random.default_rng(0).normal(size=(50, 40))
    windows = draw(unrolls(reward), 5, 4000, 0.9, SEED)
    assert windows.reward[windows.active].mean() == pytest.approx(reward.mean(), abs=0.03)
