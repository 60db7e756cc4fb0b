"""A new learner is one class, which HMAT teaches as it is: see own_learner.gin."""

from typing import Any

import gin
import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec, TimeStep
from environments.trajectory import Trajectory
from tf_teach.agents.learner import Learner
from tf_teach.agents.optimizer import Adam
from tf_teach.agents.weights import Initializers, named
from tf_teach.policies.exploration import GaussianPolicy, among
from tf_teach.policies.policy import Policy, PolicyStep, Variables


class SharedMlp(Policy):
    def __init__(self, spec: TeamSpec) -> None:
        layers = [
            tf.keras.layers.Dense(64, "relu"),
            tf.keras.layers.Dense(spec.action_size, "tanh"),
        ]
        self.network = tf.keras.Sequential([tf.keras.Input([None, spec.observation_size]), *layers])
        super().__init__(spec, named(self.network))

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        return PolicyStep(self.network(time_step.observation))


@gin.configurable
class WeightedRegression(Learner):
    """Regresses on the actions that paid better than usual, and on advice."""

    def __init__(self, spec: TeamSpec, learners: tuple[int, ...]) -> None:
        self._initializers, self._learns = Initializers(), among(learners, spec.num_agents)[:, 0]
        with self._initializers.recording():
            self.policy = self._mlp = SharedMlp(spec)
        self.collect_policy = GaussianPolicy(self.policy, 0.3, learners)
        self._adam = Adam(self.policy.variables, learning_rate=0.01)

    @property
    def variables(self) -> Variables:
        return self.policy.variables | self._adam.state

    def restart(self, seed: np.ndarray) -> None:
        self._initializers.redraw(seed)
        self._adam.restart()

    def update(self, trajectory: Trajectory, seed: np.ndarray, rate: float = 1.0) -> dict:
        better = trajectory.reward > np.quantile(trajectory.reward[trajectory.active], 0.8)
        weight = np.float32(better + 10 * trajectory.imitate) * trajectory.active * self._learns
        self._adam.scale_rate(rate)
        for _ in range(self.updates):
            loss = self._step(trajectory.observation[:, :-1], trajectory.action, weight)
        return {"loss": float(loss)}

    @tf.function(jit_compile=True, autograph=False)
    def _step(self, observation: tf.Tensor, action: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            error = tf.reduce_sum(tf.square(self._mlp.network(observation) - action), axis=-1)
            loss = tf.reduce_mean(weight * error)
        self._adam.step(loss, tape)
        return loss
