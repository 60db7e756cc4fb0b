import types

import numpy as np
import pytest
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.hmat import rewards, teacher_experience
from tf_teach.hmat.scores import episodes_to_target, summarize

FEATURES = tf.range(1.0, 5.0)[None, :, None, None]
ACTION, REWARD = tf.zeros([1, 3, 1, 1]), tf.constant([[1.0, 2.0, 99.0]])
PLAYED = tf.constant([[True, True, False]])


def flat(trajectory):
    return Trajectory(*(np.ravel(x).tolist() for x in trajectory))


def test_the_teacher_goes_on_for_as_long_as_any_agent_does():
    discount = tf.constant([[[0.0, 1.0], [0.0, 0.0], [0.0, 0.0]]])
    advised = types.SimpleNamespace(played=PLAYED, discount=discount)
    steps = flat(teacher_experience.along_episode(advised, FEATURES, ACTION, REWARD))
    assert (steps.reward, steps.discount, steps.active) == ([1, 2, 0], [1, 0, 0], [1, 1, 0])


@pytest.mark.parametrize("goes_on", [1.0, 0.0])
def test_the_papers_next_observation_is_the_same_decision_after_the_update(goes_on):
    before, discount = FEATURES[:, :-1], goes_on + 0 * REWARD
    steps = flat(
        teacher_experience.across_update(PLAYED, before, before + 10, ACTION, REWARD, discount)
    )
    assert steps.observation[:4] == [1, 11, 2, 12]
    assert steps.active == [1, 0, 1, 0, 0, 0]
    assert (steps.reward[:4], steps.discount[:4]) == ([1, 0, 2, 0], [goes_on, 0, goes_on, 0])


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        (rewards.RolloutReturn(), -9),
        (rewards.PairedGain(), 3),
        (rewards.ValueEstimationGain(threshold=2), [[0, 1]]),
        (rewards.EpisodeReward(offset=10), [[8, 4]]),
    ],
)
def test_each_reward_by_hand(reward, expected):
    evidence = rewards.Evidence(
        advised=types.SimpleNamespace(reward=tf.constant([[[-1.0, -3.0], [-5.0, -7.0]]])),
        returns_after=tf.constant(-9.0),
        returns_before=lambda: tf.constant(-12.0),
        student_values=lambda: tf.constant([[[0.0, 3.0], [2.0, 3.0]]]),
    )
    np.testing.assert_array_equal(reward(evidence), expected)


def test_the_target_is_reached_by_a_five_point_mean_not_by_a_lucky_point():
    episodes, curve = 3 * np.arange(8), np.array([0, 9, 0, 0, 0, 5, 5, 20])
    assert episodes_to_target(episodes, curve, 5) == 21
    assert episodes_to_target(episodes, curve, 7) == np.inf
    scores = summarize(episodes, np.stack([curve, 0 * curve, 0 * curve + 1]), 5)
    assert scores == {"auc": 1, "episodes_to_target": None}
