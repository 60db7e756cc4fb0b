"""Tiny discrete tasks whose answers are known, and a quick way to train on them."""

import gin
import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment, TeamSpec
from tf_teach.lala.experiment import Lala
from tf_teach.replay.in_process import InProcessReplay
from tf_teach.runs.run import Run


class Loners(BatchedEnvironment):
    """Three agents with their own rewards and constant observations, and no notion of success.

    The time limit truncates "stayer" and "debtor", whose third action is masked but would pay
    well. "leaver" terminates at once, and what it gets after that is a decoy.
    """

    spec = TeamSpec(("stayer", "leaver", "debtor"), observation_size=2, action_size=3, max_steps=2)
    REWARDS = np.float32([[1, 0, 10], [0, 0, 1], [-2, -1, 10]])
    MASK = np.array([[True, True, False], [True, True, True], [True, True, False]])
    VALUES = np.float32([[2, 1, np.nan], [0, 0, 1], [-3, -2, np.nan]])  # For γ = 0.5.
    OBSERVATION = np.float32([[1, 1], [1, 0], [1, 1]])

    def __init__(self, compilable=True):
        self.compilable = compilable

    def reset(self, seed, batch_size):
        return tf.zeros([batch_size]), self._time_step(tf.zeros([batch_size, 3]), False)

    def step(self, steps, action):
        if self.compilable:
            reward = tf.reduce_sum(tf.one_hot(action, 3) * self.REWARDS, axis=-1)
        else:
            reward = tf.numpy_function(lambda a: self.REWARDS[range(3), a], [action], tf.float32)
        leaver = np.array([False, True, False])
        decoy = 100 * steps[:, None] * leaver
        return steps + 1, self._time_step(tf.reshape(reward, action.shape) + decoy, leaver)

    def _time_step(self, reward, terminated):
        observation = tf.broadcast_to(self.OBSERVATION, [reward.shape[0], 3, 2])
        return self.time_step(observation, reward, terminated, action_mask=self.MASK)


class Chairs(BatchedEnvironment):
    """Four agents succeed by taking four chairs. Nothing is rewarded, so only advice can teach."""

    spec = TeamSpec(tuple("abcd"), observation_size=1, action_size=4, max_steps=1)

    def reset(self, seed, batch_size):
        return tf.zeros([batch_size, 4], tf.int32), self.time_step(tf.ones([batch_size, 4, 1]))

    def step(self, state, action):
        return action, self.time_step(tf.ones([*action.shape, 1]), terminated=True)

    def success(self, state):
        return tf.reduce_all(tf.reduce_sum(tf.one_hot(state, 4), axis=1) == 1, axis=1)


SMALL = """
include 'gin_configs/parts/plain_q.gin'
Lala.episodes = 240
Lala.updates_per_cycle = 16
Lala.window = 1
Lala.curve_episodes = 2
Lala.curve_spacing = 10.0
Lala.final_episodes = 2
QTeam.gamma = 0.5
QTeam.tau = 0.1
QTeam.epsilon = 0.5
QTeam.learning_rate = 0.01
FlatQNetwork.widths = (16,)
FlatDualGcn.widths = (16,)
EquivariantDualGcn.rounds = 2
Discriminators.set_size = 4
"""


def build(environment, *bindings, **arguments):
    gin.clear_config()
    try:
        gin.parse_config([SMALL, *bindings])
        return Lala(environment, **arguments)
    finally:
        gin.clear_config()


def open_run(experiment, folder, seed=0):
    folder.mkdir(exist_ok=True)
    return Run(folder, seed, InProcessReplay(), experiment.tables())


def train(experiment, folder, seed=0):
    with open_run(experiment, folder, seed) as run:
        experiment.train(run)
        run.checkpoint()
        return experiment.summarize(run)
