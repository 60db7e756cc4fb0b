import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, TeamSpec


@gin.configurable
class Drift(BatchedEnvironment):
    """Two agents steer a number each towards zero."""

    def __init__(self):
        bound = np.full((2, 1), 0.2, np.float32)
        self.spec = TeamSpec(("a", "b"), 1, 1, max_steps=10, action_low=-bound, action_high=bound)

    def reset(self, seed, batch_size):
        state = tf.random.stateless_uniform([batch_size, 2, 1], seed, -1, 1)
        return state, self.time_step(state)

    def step(self, state, action):
        state += action
        return state, self.time_step(state, reward=-tf.abs(state[..., 0]))
