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


class Rescaled(BatchedEnvironment):
    """A task in other units, which can change with no new compiling. It adds a constant number."""

    def __init__(self, task):
        self._task, self.units = task, tf.Variable([1.0, 1.0, 0.0])
        self.spec = dataclasses.replace(task.spec, observation_size=task.spec.observation_size + 1)

    def reset(self, seed, batch_size):
        return self._converted(*self._task.reset(seed, batch_size))

    def step(self, state, action):
        return self._converted(*self._task.step(state, action))

    def _converted(self, state, step):
        pay, scale, offset = tf.unstack(self.units)
        seen = tf.concat([step.observation, tf.ones_like(step.observation[..., :1])], axis=-1)
        return state, step._replace(observation=scale * seen + offset, reward=pay * step.reward)


class Cue(BatchedEnvironment):
    """Each agent sees -1 or 1 at the start. Ten steps later it is paid 1 for acting on it."""

    def __init__(self, discrete):
        spec = TeamSpec(("a", "b"), observation_size=2, action_size=2, max_steps=11)
        self.spec = spec if discrete else spec.with_unit_actions(1)

    def reset(self, seed, batch_size):
        cue = tf.sign(tf.random.stateless_normal([batch_size, 2], seed))
        return (cue, 0 * cue), self.time_step(tf.stack([cue, 0 * cue], axis=-1))

    def step(self, state, action):
        cue, t = state
        answer = 2 * tf.cast(action, tf.float32) - 1 if self.spec.discrete else action[..., 0]
        seen = tf.stack([0 * cue, tf.cast(t == 9, tf.float32)], axis=-1)
        return (cue, t + 1), self.time_step(seen, tf.where(t == 10, cue * answer, 0.0), t == 10)


class Game(BatchedEnvironment):
    """One step of a matrix game. `payoffs[a][b]` are both agents' rewards."""

    spec = TeamSpec(("a", "b"), observation_size=1, action_size=2, max_steps=1)

    def __init__(self):
        self.payoffs = tf.Variable(tf.zeros([2, 2, 2]))

    def reset(self, seed, batch_size):
        return (), self.time_step(tf.ones([batch_size, 2, 1]))

    def step(self, state, action):
        seen = tf.ones([*action.shape, 1])
        reward = tf.gather_nd(self.payoffs.read_value(), action)
        return (), self.time_step(seen, reward, terminated=True)


class TwoStep(BatchedEnvironment):
    """The first agent picks a game. One pays 7 whatever they do; the other pays up to 8, but only
    a value that is not a sum over agents shows that. After Rashid et al. 2018.
    """

    spec = TeamSpec(("a", "b"), observation_size=3, action_size=2, max_steps=2, state_size=3)
    PAYOFFS = np.float32([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def reset(self, seed, batch_size):
        return self._at(tf.zeros([batch_size], tf.int32), 0.0, False)

    def step(self, game, action):
        reward = tf.gather_nd(self.PAYOFFS, tf.concat([game[:, None], action], axis=1))
        return self._at(1 + action[:, 0], reward[:, None], game[:, None] > 0)

    def _at(self, game, reward, terminated):
        state = tf.one_hot(game, 3)
        seen = tf.stack([state, state], axis=1)
        return game, self.time_step(seen, reward, terminated, global_state=state)
