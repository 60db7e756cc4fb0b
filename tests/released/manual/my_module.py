"""The module that smallest.gin names."""

from mpe2 import simple_spread_v4


def parallel_env(size):
    return simple_spread_v4.parallel_env(max_cycles=size, continuous_actions=True)
