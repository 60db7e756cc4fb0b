import itertools

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from environments.interface import BatchedEnvironment, TeamSpec
from environments.rollout import Position, play_to_end, unroll

LIMIT, COPIES, SLOTS = 5, 3, 4


class Fuse(BatchedEnvironment):
    """Each episode draws its length, observes it and the time, and pays the action."""

    spec = TeamSpec(("a",), 2, 0, LIMIT).with_unit_actions(1)

    def reset(self, seed, batch_size):
        length = tf.floor(tf.random.stateless_uniform([batch_size, 1], seed, 1, 8))
        state = tf.stack([length, 0 * length], axis=-1)
        return state, self.time_step(state)

    def step(self, state, action):
        state += [0, 1]
        return state, self.time_step(state, action[..., 0], state[..., 1] >= state[..., 0])


def counting(time_step, state, t):
    """Its action is how many steps it remembers, this one included."""
    return state + 1, state + 1, ()


def start(seed):
    return Position.at_start(Fuse().reset(seed, COPIES), tf.zeros([COPIES, 1, 1]))


@tf.function(jit_compile=True)
def three_unrolls(seed):
    def body(last, index):
        return unroll(Fuse(), counting, last.position, SLOTS, seed + index)

    first = unroll(Fuse(), counting, start(seed), SLOTS, seed + 1)
    second = body(first, 2)
    return first, second, body(second, 3)


@given(st.integers(0, 10**6))
def test_unrolls_with_resets_hold_whole_episodes_in_order_and_one_empty_slot_between(seed):
    parts = tf.nest.map_structure(np.asarray, three_unrolls(tf.constant([seed, 0])))
    for earlier, later in itertools.pairwise(parts):
        np.testing.assert_array_equal(
            earlier.trajectory.observation[:, -1], later.trajectory.observation[:, 0]
        )
    for copy in range(COPIES):
        time = 0
        for part, slot in ((part, slot) for part in parts for slot in range(SLOTS)):
            played = tf.nest.map_structure(lambda x, at=(copy, slot): x[at], part.trajectory)
            length, after = played.observation[0, 0], part.trajectory.observation[copy, slot + 1, 0]
            end = min(length, LIMIT)
            assert played.observation[0, 1] == time
            assert played.played == played.active[0] == (time < end)
            time = time + 1 if time < end else 0
            assert (played.reward[0], after[1]) == (time, time)
            assert played.discount[0] == (0 < time < length)  # The time limit bootstraps.
            assert part.finished[copy, slot] == (time == end)
            assert not time or part.returns[copy, slot, 0] == time * (time + 1) / 2


def test_playing_to_the_end_keeps_each_episodes_own_last_state_length_and_return():
    end = tf.function(lambda: play_to_end(Fuse(), counting, start(tf.constant([3, 0]))))()
    length = np.minimum(end.state[:, 0, 0], LIMIT)
    assert len(set(length)) > 1
    np.testing.assert_array_equal([end.steps, end.state[:, 0, 1]], [length, length])
    np.testing.assert_array_equal(end.returns[:, 0], length * (length + 1) / 2)
