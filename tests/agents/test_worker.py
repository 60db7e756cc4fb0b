import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from environments.box_push import BoxPush
from environments.from_pettingzoo import PettingZoo
from tests.scripted_task import Scripted
from tf_teach.agents.hierarchy.environment import HierarchicalEnvironment
from tf_teach.agents.hierarchy.subgoals import Subgoals
from tf_teach.agents.hierarchy.worker import Hierarchy, Worker, to_units
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.trainer import Schedule
from tf_teach.config import loading
from tf_teach.errors import ConfigError


def test_the_shipped_worker_steers_like_a_controller_that_keeps_direction(open_run):
    loading.load(["hmat_one_box.gin"])
    worker = Worker(BoxPush(), Hierarchy())
    with open_run(worker.trainer.tables()) as run:
        worker.pretrain(run)
    angles = np.linspace(0, 2 * np.pi, 60, dtype=np.float32)
    goal = np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, None]
    yardstick = goal / np.abs(goal).max(axis=-1, keepdims=True)
    action = worker.act(tf.zeros([60, 1, 12]), goal)
    assert np.abs(action - yardstick).mean() < 0.06


def test_a_decision_sums_its_steps_and_keeps_an_early_leavers_last_observation():
    task = PettingZoo(Scripted, 5, {"leaves": (9, 2), "limit": 99})
    worker = Worker(task, Hierarchy(Subgoals([0], [9], [0]), 3, Td3(), Schedule()))
    managed = HierarchicalEnvironment(task, worker)
    state, _ = managed.reset(tf.constant([0, 0]), 1)
    state, first = managed.step(state, tf.zeros([1, 2, 1]))
    _, second = managed.step(state, tf.zeros([1, 2, 1]))
    assert managed.spec.max_steps == 2
    assert first.reward.numpy().tolist() == [[1 + 2 + 3, 2 + 4]]
    assert first.observation.numpy().ravel().tolist() == [3, 2]
    assert first.terminated.numpy().tolist() == [[False, True]]
    assert second.reward.numpy().tolist() == [[4 + 5, 0]]
    assert second.observation.numpy().ravel().tolist() == [5, 2]
    assert (second.truncated[0, 0], second.terminated[0, 0]) == (True, False)


def test_a_rotated_body_turns_only_its_own_goals():
    goal = HierarchicalEnvironment(BoxPush(), rotations=[0, 90]).goal(
        tf.constant([[[0.5, 0.2], [0.5, 0.2]]])
    )
    np.testing.assert_allclose(goal, [[[0.5, 0.2], [-0.2, 0.5]]], atol=1e-6)


@given(st.floats(-1e4, 1e4), st.floats(0, 1e4), st.floats(-1, 1))
def test_rescaled_actions_never_leave_their_bounds(low, width, action):
    low, high = np.float32([low]), np.float32([low + width])
    assert low <= to_units(tf.constant([action]), low, high).numpy() <= high


def test_a_subgoal_map_that_does_not_fit_is_refused():
    with pytest.raises(ConfigError, match="indexes"):
        Subgoals([0], [1], [12]).check(12)
    with pytest.raises(ConfigError, match="gives 2 numbers, not 1"):
        Subgoals([0], [1], lambda observation: observation[..., :2]).check(12)
