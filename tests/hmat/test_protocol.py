import numpy as np
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from environments.from_pettingzoo import PettingZoo
from tests.hmat.teams import EXPERT, NOVICE, PEER, SEED, small_team
from tests.scripted_task import Scripted
from tf_teach.agents.collector import Collector
from tf_teach.hmat import protocol
from tf_teach.hmat.advisor import Advice, Advisor


def test_who_follows_which_goal():
    team = small_team(EXPERT, PEER, NOVICE)  # Pairs: 0 to 1, 0 to 2, 1 to 2.
    advise = tf.constant([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 0, 1]]) > 0
    advice = Advice(advise, tf.tile([[[1.0], [2.0], [12.0]]], [4, 1, 1]))
    own, example = tf.fill([4, 3, 1], -1.0), tf.fill([4, 3, 1], 7.0)
    goal, guided = protocol.follow(team, advice, own, example)
    assert goal[..., 0].numpy().tolist() == [[-1, -1, -1], [-1, 7, 12], [7, 7, 2], [7, 1, 12]]
    np.testing.assert_array_equal(guided, goal[..., 0] != -1)
    goal, guided = protocol.follow(team, advice, own, None)
    assert goal[..., 0].numpy().tolist() == [[-1, -1, -1], [-1, -1, 12], [-1, -1, 2], [-1, 1, 12]]
    np.testing.assert_array_equal(guided, goal[..., 0] != -1)


@given(st.lists(st.booleans(), min_size=6, max_size=6), st.integers(0, 7))
def test_a_budget_is_spent_exactly_and_never_exceeded(wanted, left):
    wanted = np.reshape(wanted, (3, 2))
    allowed = protocol.within_budget(tf.constant(wanted), left).numpy()
    assert allowed.sum() == min(left, wanted.sum())
    assert not (allowed & ~wanted).any()


class Reckless(Advisor):
    def advise(self, view, chance):
        return Advice(chance[..., 0] < 0.5, 50 * (chance[..., 2:] - 0.5))


def test_explored_and_advised_actions_keep_to_uneven_bounds_and_skip_agents_that_left():
    uneven = spaces.Box(np.array([0.1, -5.0]), np.array([0.3, -4.0]), dtype=np.float64)
    log = []
    arguments = {"acts": (spaces.Box(2, 3, (1,)), uneven), "leaves": (2, 9), "log": log}
    team = small_team(PEER, PEER, task=PettingZoo(Scripted, 3, arguments))
    policy = protocol.AdvisedPolicy(team, Reckless(), tf.zeros(3), None, lead_by_example=True)
    collector = Collector(team.environment, policy, 8, None)
    play = tf.function(
        lambda: collector.unroll(policy, SEED, policy.noise(SEED, [3, 8], 45.0, 0.3))
    )
    advise = play()[0].extras.advice.advise.numpy()
    # The task asserts that each action is in its space; these show that the edges were reached.
    bob = np.array([actions["bob"] for actions in log])
    np.testing.assert_allclose(
        [bob.min(axis=0), bob.max(axis=0)], [[0.1, -5], [0.3, -4]], atol=1e-6
    )
    assert advise[:, :2].any()
    assert not advise[:, 2].any()
