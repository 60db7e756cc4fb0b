import types

import numpy as np
import pytest
import tensorflow as tf

from tests.hmat.teams import PEER, consult, small_team
from tf_teach.hmat import rules

# Four decisions, two pairs that are alike.
VIEW = types.SimpleNamespace(
    teacher_importance=tf.constant([[0.0] * 2, [1.0] * 2, [1.0] * 2, [1.0] * 2]),
    student_importance=tf.constant([[1.0] * 2, [1.0] * 2, [0.0] * 2, [1.0] * 2]),
    proposal=tf.zeros([4, 2, 2]),
    student_goal=tf.constant([1.0, 0.1, 1.0, 1.0])[:, None, None] * tf.ones([4, 2, 2]),
    observation=tf.zeros([4, 2, 2]),
    elapsed=0.5,
)
CHANCE = tf.constant([0.1, 0.4, 0.6, 0.9])[:, None, None] * tf.ones([4, 2, 4])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (rules.NoAdvice(), [0, 0, 0, 0]),
        (rules.AlwaysAdvise(), [1, 1, 1, 1]),
        (rules.EarlyAdvising(budget=3), [1, 1, 1, 1]),
        (rules.RandomAdvising(probability=0.3), [1, 0, 0, 0]),
        (rules.ImportanceAdvising(threshold=0.5), [0, 1, 1, 1]),
        (rules.MistakeCorrecting(threshold=0.5, tolerance=0.2), [0, 0, 1, 1]),
        (rules.AskImportant(threshold=0.5), [1, 1, 0, 1]),
        (rules.AskImportantCorrectImportant(ask_threshold=0.5, threshold=0.5), [0, 0, 0, 1]),
    ],
)
def test_when_each_rule_advises(rule, expected):
    advice = rule.advise(VIEW, CHANCE)
    assert advice.advise[:, 0].numpy().tolist() == expected
    assert advice.goal is VIEW.proposal


@pytest.mark.parametrize(("reverse", "expected"), [(False, [0, 1]), (True, [1, 0])])
def test_the_second_half_of_an_episode_is_the_second_teachers(reverse, expected):
    rule = rules.TakeTurns(reverse=reverse)
    rule.build(small_team(PEER, PEER))
    assert rule.when(VIEW, CHANCE)[0].numpy().tolist() == expected


def test_ad_hoc_td_asks_less_once_a_state_is_familiar():
    rule = rules.AdHocTd(ask=0.5, give=1.5, prior_visits=4)
    rule.build(small_team(PEER, PEER))
    # Unvisited: it always asks, and is answered with probability 1 - 2.5^-2 = 0.84 if it matters.
    assert rule.when(VIEW, CHANCE)[:, 0].numpy().tolist() == [0, 1, 1, 0]
    visits = types.SimpleNamespace(observation=tf.zeros([1, 5, 2, 2]), active=tf.ones([1, 4, 2]))
    rule.after_episodes(visits)
    # After four visits it asks with probability 1.5^-2 = 0.44.
    assert rule.when(VIEW, CHANCE)[:, 0].numpy().tolist() == [0, 1, 0, 0]


def test_importance_is_zero_for_a_critic_that_ignores_the_students_goal():
    team = small_team(PEER, PEER)
    kernel = team.taught.variables["critic_1/mlp/kernel_0"]
    kernel[0, 6:].assign(tf.zeros([2, 8]))  # Agent 0's view of agent 1.
    importance = consult(team, np.ones([1, 2, 2], np.float32)).teacher_importance[0]
    np.testing.assert_allclose(importance[0], 0, atol=1e-6)
    assert importance[1] > 1e-3
