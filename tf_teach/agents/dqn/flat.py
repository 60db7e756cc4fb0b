"""The default Q-network, which suits any task."""

from __future__ import annotations

from collections.abc import Sequence

import gin
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.dqn.networks import QNetwork, View, apply_layers, mlp
from tf_teach.agents.inputs import Comparisons
from tf_teach.agents.normalizers import Normalizer, Rows
from tf_teach.config import checks


@gin.configurable(denylist=["spec"])
class FlatQNetwork(QNetwork):
    """An MLP on the observation.

    Args:
        widths: Its hidden layers.
        knows_identity: Whether it also gets the agent's number. Without it, agents with equal
            observations must act alike.
        normalize_observations: Standardises them by running statistics.
        comparisons: Adds `Comparisons` of a short observation's numbers to the inputs.
        memory: The size of a recurrent memory, such as 32, for tasks that hide things; 0 for none.
    """

    def __init__(
        self,
        spec: TeamSpec,
        widths: Sequence[int] = (128, 128),
        knows_identity: bool = True,
        normalize_observations: bool = True,
        comparisons: bool = True,
        memory: int = 0,
    ) -> None:
        name = "FlatQNetwork"
        checks.widths(name, widths=widths)
        checks.flag(name, knows_identity=knows_identity, comparisons=comparisons)
        checks.flag(name, normalize_observations=normalize_observations)
        checks.whole(name, memory=memory)
        super().__init__(spec, memory)
        self._knows_identity, self._mlp = knows_identity, mlp(widths, spec.action_size)
        size = spec.num_agents if knows_identity else 1, spec.observation_size
        self._normalizer = Normalizer(*size) if normalize_observations else None
        self._comparisons = Comparisons.if_affordable(*size) if comparisons else None
        # These join the first layer through kernels of their own, so that it keeps its shape.
        first, self._mlp[0].activation = self._mlp[0].units, None
        if self._comparisons:
            self._from_comparisons = tf.keras.layers.Dense(first, use_bias=False)
        if self.memory:
            self._from_memory = tf.keras.layers.Dense(first, use_bias=False)
            inputs = spec.observation_size + spec.num_agents * knows_identity
            self.memory.step(tf.zeros([1, memory]), tf.zeros([1, inputs]))  # Builds it.

    def own_values(self, view: View) -> tf.Tensor:
        return self._values(view, self._inputs(view))

    def memory_inputs(self, views: View) -> tf.Tensor:
        inputs = self._inputs(views.as_rows())
        return tf.reshape(inputs, [-1, *views.observation.shape[1:-1], inputs.shape[-1]])

    def observe(self, sample: Trajectory) -> None:
        for statistics in (self._normalizer, self._comparisons):
            if statistics:
                statistics.observe(sample.observation[:, :-1], sample.active)

    def _inputs(self, view: View, *others: tf.Tensor) -> tf.Tensor:
        identity = [view.identity] if self._knows_identity else []
        return tf.concat([self._standardized(view, view.observation), *others, *identity], axis=-1)

    def _standardized(self, view: View, observation: tf.Tensor) -> tf.Tensor:
        if not self._normalizer:
            return observation
        return self._normalizer.standardize(observation, self._rows(view))

    def _values(self, view: View, inputs: tf.Tensor) -> tf.Tensor:
        first, *rest = self._mlp
        x = first(inputs)
        if self._comparisons:
            x += self._from_comparisons(
                self._comparisons.compare(view.observation, self._rows(view))
            )
        if self.memory:
            x += self._from_memory(view.memory)
        return apply_layers(rest, tf.nn.relu(x) if rest else x)

    def _rows(self, view: View) -> Rows:
        """Each view's own agent's statistics."""
        if not self._knows_identity:
            return lambda weight: weight[0]
        return lambda weight: tf.gather(weight[:, 0], tf.argmax(view.identity, axis=-1))
