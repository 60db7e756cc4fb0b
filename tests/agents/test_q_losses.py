import math

import numpy as np
import pytest
import tensorflow as tf

from tf_teach.agents.dqn import losses


def test_the_learner_picks_the_allowed_action_and_the_target_values_it():
    values, allowed = tf.constant([[1.0, 9.0, 3.0]]), tf.constant([[True, False, True]])
    assert losses.chosen_values(values, tf.constant([2])).numpy().tolist() == [3]
    assert losses.best_values(values, allowed, values).numpy().tolist() == [3]
    assert losses.best_values(values, allowed, [[5.0, 7.0, 4.0]]).numpy().tolist() == [1]


@pytest.mark.parametrize(
    ("decay", "discount", "active", "expected"),
    [
        (0.0, [0.5, 0.5, 0.5], [1, 1, 1], [6, 12, 24]),
        (1.0, [0.5, 0.5, 0.5], [1, 1, 1], [8, 14, 24]),
        (0.5, [0.5, 0.5, 0.5], [1, 1, 1], [6.75, 13, 24]),
        (1.0, [0.0, 0.5, 0.5], [1, 1, 1], [1, 14, 24]),  # A termination.
        (1.0, [0.5, 0.0, 0.5], [1, 0, 1], [6, 2, 24]),  # A time limit, and then an empty slot.
    ],
)
def test_lambda_returns_by_hand(decay, discount, active, expected):
    reward, after = [1, 2, 4], [10, 20, 40]
    reward, discount, after, active = (
        np.float32(x)[None, :, None] for x in (reward, discount, after, active)
    )
    returns = losses.lambda_returns(reward, discount, after, active > 0, decay)
    assert returns.numpy().ravel().tolist() == expected


def test_an_error_is_shared_with_active_allies_alone():
    allies = np.float32([[1, 1, 1, 0]] * 3 + [[0, 0, 0, 1]])
    errors = losses.team_errors([1.0, 3.0, 99.0, -5.0], [True, True, False, True], allies)
    assert errors.numpy()[[0, 1, 3]].tolist() == [2, 2, -5]


def test_information_is_ln_2_for_a_clear_signal_and_0_for_a_habit():
    signal, habit = [[30.0, 0], [0, 30], [30, 0]], [[30.0, 0], [30, 0], [0, 30]]
    logits = np.float32([signal, habit]).transpose(1, 0, 2)[None]
    active = np.array([[[True] * 2, [True] * 2, [False] * 2]])
    assert float(losses.action_information(logits, active)) == pytest.approx(math.log(2) / 2)
