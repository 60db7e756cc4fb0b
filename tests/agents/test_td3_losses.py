import numpy as np
import pytest
import tensorflow as tf

from environments.trajectory import Trajectory
from tf_teach.agents.td3 import losses


def test_the_target_action_clips_its_noise_and_then_itself():
    action = losses.smoothed_action(tf.constant([0.0, 0.9, -0.2]), [2.0, 0.3, -0.1], clip=0.5)
    np.testing.assert_allclose(action, [0.5, 1.0, -0.3])


def test_critic_loss_by_hand():
    values = tf.Variable([[[1.0], [2.0], [50.0]], [[3.0], [0.0], [60.0]]])
    next_values = tf.Variable([[[4.0], [9.0], [70.0]], [[2.0], [8.0], [80.0]]])
    reward, discount, weight = [[1.0], [3.0], [7.0]], [[0.5], [0.0], [1.0]], [[1.0], [1.0], [0.0]]
    with tf.GradientTape() as tape:
        loss = losses.critic_loss(values, next_values, reward, discount, weight)
    # The targets are 1 + 0.5 × 2 = 2 and 3; the third row is padding.
    assert float(loss) == pytest.approx((1 + 1 + 1 + 9) / 3)
    assert tape.gradient(loss, next_values) is None


def test_policy_loss_by_hand():
    values, weight = tf.constant([[1.0, 10.0], [3.0, 99.0]]), [[1.0, 1.0], [1.0, 0.0]]
    assert float(losses.policy_loss(values, weight)) == pytest.approx(-(2 + 5))


def test_squared_distance_by_hand():
    x = tf.constant([[[1.0, 2.0], [9.0, 9.0]], [[0.0, 3.0], [2.0, 0.0]]])
    loss = losses.squared_distance(x, 1.0, tf.constant([[1.0, 0.0], [1.0, 1.0]]))
    assert float(loss) == pytest.approx((0 + 1 + 1 + 4) / 4 + (1 + 1) / 4)


@pytest.mark.parametrize("last_discount", [0.0, 1.0])
def test_two_step_returns_stop_at_the_end_of_an_episode_and_of_the_unroll(last_discount):
    """An episode of three steps, the slot between episodes, then two steps of the next."""
    reward, discount = tf.constant([[1.0, 2, 4, 0, 64, 32], [1, 1, last_discount, 0, 1, 1]])[
        :, None, :, None
    ]
    played = tf.constant([[1, 1, 1, 0, 1, 1]]) > 0
    trajectory = Trajectory((), (), reward, discount, (), played, ())
    total, discount, later = (
        x.numpy()[played.numpy()].ravel().tolist()
        for x in losses.n_step_returns(trajectory, 0.5, 2)
    )
    assert total == [1 + 1, 2 + 2, 4, 64 + 16, 32]
    assert discount == [0.5, 0.5 * last_discount, last_discount, 0.5, 1]
    assert later == [2, 3, 3, 6, 6]
