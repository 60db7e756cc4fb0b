"""Tiny continuous tasks whose values and best actions are known."""

import dataclasses

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, TeamSpec

SEED = np.array([1, 2], np.int32)


@gin.configurable
class Mirror(BatchedEnvironment):
    """Each agent sees a number, and the team is paid for each one's action being near its own."""

    def __init__(self, agents=2, steps=4, low=-1.0, high=1.0):
        bounds = [np.full((agents, 2), x, np.float32) for x in (low, high)]
        self.spec = TeamSpec(tuple(f"a{i}" for i in range(agents)), 2, 2, steps, *bounds)

    def reset(self, seed, batch_size):
        shown = tf.random.stateless_uniform([batch_size, self.spec.num_agents, 2], seed, -0.7, 0.7)
        return shown, self.time_step(shown)

    def step(self, state, action):
        reward = -tf.reduce_sum(tf.square(action - state), axis=[1, 2])[:, None]
        return -state, self.time_step(-state, reward)


class Constant(BatchedEnvironment):
    """Agent i is paid i + 1 for one step, which ends in a termination or in a time limit."""

    def __init__(self, terminates):
        bound = np.ones((2, 1), np.float32)
        self.spec, self._terminates = TeamSpec(("a", "b"), 1, 1, 1, -bound, bound), terminates

    def reset(self, seed, batch_size):
        seen = tf.ones([batch_size, 2, 1])
        return seen, self.time_step(seen)

    def step(self, state, action):
        return state, self.time_step(state, [[1.0, 2.0]], terminated=self._terminates)


class Hidden(BatchedEnvironment):
    """Both agents are paid, once, a number that only the global state shows."""

    spec = dataclasses.replace(Constant(True).spec, state_size=1)

    def reset(self, seed, batch_size):
        secret = tf.random.stateless_uniform([batch_size, 1], seed, -1, 1)
        return secret, self.time_step(tf.ones([batch_size, 2, 1]), global_state=secret)

    def step(self, secret, action):
        return secret, self.time_step(tf.ones_like(action), secret, True, global_state=secret)


@gin.configurable
class Wander(BatchedEnvironment):
    """Agents steer a number each towards zero, against noise, for a long time."""

    def __init__(self, steps=1000, agents=3, discrete=False):
        self.spec = TeamSpec(tuple(f"a{i}" for i in range(agents)), 1, 3, steps)
        self.spec = self.spec if discrete else self.spec.with_unit_actions(1)

    def reset(self, seed, batch_size):
        x = tf.random.stateless_uniform([batch_size, self.spec.num_agents, 1], seed, -1, 1)
        return (x, tf.zeros([batch_size, 1, 1])), self.time_step(x)

    def step(self, state, action):
        x, t = state
        push = tf.cast(action, tf.float32)[..., None] - 1 if self.spec.discrete else action
        x = tf.clip_by_value(x + 0.2 * push + 0.1 * tf.sin(t), -1, 1)
        return (x, t + 1), self.time_step(x, -tf.abs(x[..., 0]))
