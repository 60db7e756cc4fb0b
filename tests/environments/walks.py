"""Environments whose copies have something in common. This module must not import TensorFlow."""

import ctypes
import random
import sys

import gin
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

STEPS = 4
BONUS = 0.0
WORLD = {}
NOISE = np.random.default_rng(0)


class Walk(ParallelEnv):
    """Starts where its seed says, moves by the first agent's action, and pays its position."""

    possible_agents = ("ann", "bob")

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (1,))

    def action_space(self, agent):
        return spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        self.begin(seed)
        return dict.fromkeys(self.agents, np.zeros(1)), {}

    def step(self, actions):
        self.steps += 1
        move = float(actions["ann"][0])
        reward = self.move(move) + (BONUS if move == 1 else 0)  # Random play never earns it.
        acted, over = self.agents, self.steps == STEPS
        self.agents = [] if over else acted
        values = (np.array([self.steps]), reward, False, over, {})
        return tuple(dict.fromkeys(acted, value) for value in values)

    def begin(self, seed):
        self.position = seed % 1000

    def move(self, distance):
        self.position += distance
        return self.position


class InModule(Walk):
    position = property(lambda _: WORLD["x"], lambda _, value: WORLD.update(x=value))


class InC(Walk):
    """Draws from the C library's generator, which no Python variable shows."""

    def begin(self, seed):
        ctypes.CDLL(None).srand(seed + 2)

    def move(self, distance):
        return ctypes.CDLL(None).rand() % 1000


class RarelyInClass(Walk):
    """Only a move of exactly 1, which random play never makes, touches what is shared."""

    coins = []  # noqa: RUF012

    def begin(self, seed):
        self.coins.clear()

    def move(self, distance):
        if distance == 1 and self.steps > 1:
            self.coins.append(self.steps)
        return len(self.coins)


class SetInConstructor(Walk):
    size = 1

    def __init__(self, size):
        SetInConstructor.size = size

    def move(self, distance):
        return self.size


class OnePerProcess(Walk):
    def __init__(self):
        if getattr(sys, "simulator_is_open", False):
            raise OSError("The simulator is already open.")
        sys.simulator_is_open = True

    def close(self):
        del sys.simulator_is_open


class GlobalNoise(Walk):
    def move(self, distance):
        return np.random.normal() + random.gauss(0, 1) + np.random.random()


class ModuleNoise(Walk):
    def move(self, distance):
        return NOISE.random()


class IgnoresSeed(Walk):
    def __init__(self, seed=None):
        self.noise = np.random.default_rng(seed)

    def move(self, distance):
        return self.noise.random()


@gin.configurable
def wage(amount=0.0):
    return amount


@gin.configurable
class Configured(Walk):
    def __init__(self, pay=lambda: 0.0):
        self.pay = pay

    def move(self, distance):
        return self.pay()
