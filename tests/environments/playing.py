"""Plays a PettingZoo environment through the adapter, and in a plain loop to compare with."""

import random

import numpy as np
import tensorflow as tf

from environments import python_faults
from environments.from_pettingzoo import episode_seeds
from environments.rollout import rollout

KEY = np.array([1, -2], np.int32)


def play(environment, count=2, choice=0):
    """A batch of whole episodes, as NumPy arrays, in which every action is `choice`."""
    spec = environment.spec
    shape = [count, spec.num_agents, *([] if spec.discrete else [spec.action_size])]
    action = tf.fill(shape, choice if spec.discrete else float(choice))

    @tf.function(autograph=False)
    def episodes():
        start = environment.reset(tf.constant(KEY), count)
        return rollout(environment, lambda step, carry, t: (action, carry, ()), start)

    with python_faults.restored():
        return tf.nest.map_structure(lambda x: x.numpy(), episodes())


def plain_rewards(factory, seed, action=1.0):
    """[T, N] rewards of one episode, played as PettingZoo's manual does it."""
    environment, rewards = factory(), []
    random.seed(seed)
    np.random.seed(seed)
    environment.reset(seed=seed)
    while environment.agents:
        paid = environment.step(dict.fromkeys(environment.agents, np.float32([action])))[1]
        rewards.append([paid[agent] for agent in environment.possible_agents])
    return np.float32(rewards)


def plain_batch(factory, count):
    """[B, T, N] rewards that `play(..., count, 1)` should give."""
    return np.array([plain_rewards(factory, seed) for seed in episode_seeds(KEY, count)])
